import io

import distrax
import flax.linen as nn
import jax
import numpy as np
import pytest
from PIL import Image

import equijax as ej
from equijax.envs.adapters import as_environment
from equijax.envs.animation import Episode, gif_of
from equijax.experiments.recording import record
from equijax.ppo.network import Agent, actions_of
from equijax.ppo.rollout import Collector


class MostlyRight(nn.Module):
    def __call__(self, obs):
        return distrax.Categorical(probs=np.tile([0.3, 0.3, 0.4], (len(obs), 1))), np.zeros(len(obs))


def play(name, greedy=False):
    env = as_environment(*ej.make_env(name, ["max_steps_in_episode=6"]))
    collector = Collector(env, Agent(MostlyRight(), actions_of(MostlyRight(), env.action_space)), greedy)
    return env, lambda: record(collector, {}, jax.random.key(0))


@pytest.mark.parametrize("name", ["PredatorPrey-v0", "Breakout-MinAtar", "FourRooms-misc"])
def test_an_episode_is_drawn_and_moves(name):
    with Image.open(io.BytesIO(gif_of(*play(name)))) as gif:
        first = np.array(gif.convert("L"))
        gif.seek(gif.n_frames - 1)
        assert first.std() > 10 and (np.array(gif.convert("L")) != first).any()


def test_greedy_actions_are_the_most_likely_ones():
    paddle = play("Catch-bsuite", greedy=True)[1]().obs[:, -1].argmax(axis=1)
    assert paddle.tolist() == [2, 3, 4, 4, 4, 4, 4]


def test_nothing_blank_is_written():
    assert gif_of(as_environment(*ej.make_env("Reacher-misc")), None) is None
    assert (
        gif_of(as_environment(*ej.make_env("Catch-bsuite")), lambda: Episode(np.zeros((3, 10, 5)), None, None)) is None
    )
