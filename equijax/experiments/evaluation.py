"""Evaluating a saved policy, and recording one of its episodes."""

import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.core import unfreeze

from equijax.envs.animation import Episode, gif_of
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.experiments.identity import saved_config
from equijax.experiments.setup import environment_of
from equijax.ppo.evaluation import CUT_NOTICE, play_episodes
from equijax.ppo.network import Agent
from equijax.ppo.rollout import Collector
from equijax.runs.env_record import record_of_env, require_same_env
from equijax.runs.loading import load_policy
from equijax.runs.network_record import space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.spaces import describe_space
from equijax.support.files import require_free, write_picture
from equijax.support.pytrees import first_row

_EPISODES_AT_ONCE = 256
_MOST_RECORDED_STEPS = 1000


def watch(folder: Path, seed: int | None, episodes: int, greedy: bool, gif: Path | None, draw: bool) -> None:
    """Print the returns of fresh episodes, and write a GIF of one if the environment can be drawn."""
    if draw and gif:
        require_free(gif)
    run = RunFolder(folder)
    config, policy = saved_config(run), load_policy(folder, seed)
    seed = config.seed if seed is None else seed
    env = environment_of(config)
    spec = observation_spec(env)
    require_same_env(folder, run.task().environment, record_of_env(env, spec))
    # A folder may have no record of its environment, but the network's spaces must still fit.
    trained_space = space_from_record(run.network_record()["action_space"])
    if (space := describe_space(env.action_space)) != trained_space:
        raise InputError(f"{config.env} now has the actions {space}, and the policy {trained_space}. Undo the change.")
    if spec.shape != unfreeze(policy.obs_shape):
        raise InputError(
            f"{config.env} now observes shape {spec.shape}, and the policy {policy.obs_shape}. Undo the change."
        )
    collector = Collector(env, Agent(policy.network, policy.actions), greedy)

    size = min(episodes, _EPISODES_AT_ONCE)
    play = jax.jit(lambda variables, key: play_episodes(collector, variables, key, size))
    keys = jax.random.split(jax.random.key(0), -(-episodes // size))
    played = [play(policy.variables, key) for key in keys]
    returns = np.concatenate([batch.returns for batch in played])[:episodes]
    if any(batch.cut.any() for batch in played):
        print(CUT_NOTICE, file=sys.stderr)
    spread = f" ± {returns.std(ddof=1) / np.sqrt(episodes):.2g} (standard error)" if episodes > 1 else ""
    print(f"{config.env}, seed {seed}, {'greedy' if greedy else 'sampled'} actions, {episodes} episodes")
    print(f"Mean return {returns.mean():.5g}{spread}, from {returns.min():.5g} to {returns.max():.5g}")
    if not draw:
        return
    content = gif_of(env, lambda: record(collector, policy.variables, jax.random.key(1)))
    if content is None:
        print(f"No GIF: gymnax cannot draw {config.env}, and its observations make no picture.")
        return
    gif = gif or run.episode_file(seed, greedy)
    write_picture(gif, content)
    print(f"Episode: {gif}")


def record(collector: Collector, variables: Any, key: jax.Array) -> Episode:
    """Play one episode, or the start of a very long one. The collector carries the policy's memory through it."""
    position, unroll = jax.jit(collector.reset, static_argnums=1)(key, 1), jax.jit(collector.unroll, static_argnums=3)
    obs, states, rewards = [first_row(position.obs)], [], [0.0]
    for number in range(_MOST_RECORDED_STEPS):
        states.append(position.env_state)
        position, step = unroll(variables, position, jax.random.fold_in(key, number), 1)
        step = jax.device_get(step)
        obs.append(jax.tree.map(lambda x: x[0, 0], step.next_obs))
        rewards.append(step.reward.item())
        if step.done.item():
            break
    frames = jax.tree.map(lambda *arrays: np.array(arrays), *obs)
    return Episode(frames, lambda n: first_row(states[n]), np.cumsum(rewards))
