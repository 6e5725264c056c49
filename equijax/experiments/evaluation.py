"""Evaluating a saved policy, and showing one of its episodes."""

import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.core import unfreeze

from equijax.envs.animation import CannotDraw, draw_without_display
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.experiments.identity import saved_config
from equijax.experiments.recording import record_gif
from equijax.experiments.setup import environment_of
from equijax.ppo.evaluation import CUT_NOTICE, Episodes, play_episodes
from equijax.ppo.host.acting import lone_actors
from equijax.ppo.host.monitoring import MonitoredBatch
from equijax.ppo.network import Agent
from equijax.ppo.rollout import Collector
from equijax.runs.env_record import record_of_env, require_same_env
from equijax.runs.loading import load_policy
from equijax.runs.network_record import space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.spaces import describe_space
from equijax.support.files import require_free, write_picture

_EPISODES_AT_ONCE = 256
_EPISODES_AT_ONCE_ON_HOST = 32


def watch(folder: Path, seed: int | None, episodes: int, greedy: bool, gif: Path | None, draw: bool) -> None:
    """Print the returns of fresh episodes, and write a GIF of one if the environment can be drawn."""
    if draw and gif:
        require_free(gif)
    if draw:
        draw_without_display()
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
    agent = Agent(policy.network, policy.actions)
    if isinstance(env, HostEnvironment):
        played = _play_on_host(env, agent, policy.variables, episodes, greedy, seed)
    else:
        played = _play_in_jit(Collector(env, agent, greedy), policy.variables, episodes)
    returns = np.concatenate([batch.returns.ravel() for batch in played])[:episodes]
    if any(batch.cut.any() for batch in played):
        print(CUT_NOTICE, file=sys.stderr)
    spread = f" ± {returns.std(ddof=1) / np.sqrt(episodes):.2g} (standard error)" if episodes > 1 else ""
    print(f"{config.env}, seed {seed}, {'greedy' if greedy else 'sampled'} actions, {episodes} episodes")
    print(f"Mean return {returns.mean():.5g}{spread}, from {returns.min():.5g} to {returns.max():.5g}")
    if not draw:
        return
    try:
        content = record_gif(env, agent, policy.variables, greedy)
    except CannotDraw as reason:
        print(f"No GIF: {reason}")
        return
    if content is None:
        drawer = "its simulator" if env.is_slow else "gymnax"
        print(f"No GIF: {drawer} cannot draw {config.env}, and its observations make no picture.")
        return
    gif = gif or run.episode_file(seed, greedy)
    write_picture(gif, content)
    print(f"Episode: {gif}")


def _play_in_jit(collector: Collector, variables: Any, episodes: int) -> list[Episodes]:
    size = min(episodes, _EPISODES_AT_ONCE)
    play = jax.jit(lambda variables, key: play_episodes(collector, variables, key, size))
    return [play(variables, key) for key in jax.random.split(jax.random.key(0), -(-episodes // size))]


def _play_on_host(
    env: HostEnvironment, agent: Agent, variables: Any, episodes: int, greedy: bool, seed: int
) -> list[Episodes]:
    size = min(episodes, _EPISODES_AT_ONCE_ON_HOST)
    actors, variables = lone_actors(agent, variables, env.first_obs, size, greedy)
    notify, played = partial(print, file=sys.stderr), []
    with contextlib.closing(MonitoredBatch(env.open(np.arange(size)), np.full(size, seed), notify)) as batch:
        for started in range(0, episodes, size):
            position = actors.reset(batch, np.arange(size)[None] < episodes - started)
            played.append(actors.play_episodes(position, variables, jax.random.key(started)[None]))
    return played
