"""Whole episodes of saved policies, many seeds at once."""

import contextlib
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap
from equijax.envs.host.environment import HostEnvironment
from equijax.ppo.evaluation import CUT_NOTICE, play_episodes
from equijax.ppo.host.acting import saved_actors
from equijax.ppo.host.monitoring import MonitoredBatch
from equijax.ppo.network import Agent
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import Collector
from equijax.runner.sharding import SeedSharding
from equijax.spaces import Box, describe_space

_EPISODES_AT_ONCE = 256
_EPISODES_AT_ONCE_ON_HOST = 32
_SEEDS_AT_ONCE_ON_ACCELERATOR = 64
_EVALUATION = 2**31
"""Mixed into each seed's randomness, so that these episodes are none that its run has played."""


@dataclass(frozen=True)
class _WithinBounds(ActionMap):
    """A policy's own actions, clipped to bounds that a parameter has changed since its training."""

    bounds: Any = None

    def __call__(self, sample: jax.Array) -> jax.Array:
        low, high = (np.reshape(side, self.space.shape) for side in (self.bounds.low, self.bounds.high))
        return jnp.clip(super().__call__(sample), low, high)


def agent_in(env: Any, policy: Policy) -> Agent:
    """The policy's agent, whose actions stay inside this environment's bounds."""
    actions, space = policy.actions, describe_space(env.action_space)
    if isinstance(space, Box) and isinstance(actions, ActionMap) and actions.space != space:
        actions = _WithinBounds(actions.space, actions.squash, space)
    return Agent(policy.network, actions)


def returns_of(env: Any, policies: Policy, seeds: list[int], episodes: int, greedy: bool) -> np.ndarray:
    """(seeds, episodes), for policies with one row for each seed. A seed's number decides its random numbers."""
    play = _on_host if isinstance(env, HostEnvironment) else _in_jit
    returns, cut = play(env, agent_in(env, policies), policies.variables, np.array(seeds, np.uint32), episodes, greedy)
    if cut:
        print(CUT_NOTICE, file=sys.stderr)
    return returns[:, :episodes].astype(float)


def _keys_of(seed: Any, count: int) -> jax.Array:
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), _EVALUATION), count)


def _in_jit(env: Any, agent: Agent, variables: Any, seeds: np.ndarray, episodes: int, greedy: bool) -> Any:
    rounds = -(-episodes // _EPISODES_AT_ONCE)
    collector, size = Collector(env, agent, greedy), -(-episodes // rounds)

    def play(row: Any, number: jax.Array) -> Any:
        played = play_episodes(collector, row[1], _keys_of(row[0], rounds)[number], size)
        return played.returns, played.cut.any()

    sharding = SeedSharding(
        len(seeds), max_group=1 if jax.default_backend() == "cpu" else _SEEDS_AT_ONCE_ON_ACCELERATOR
    )
    compiled, chunks = sharding.jit(play), sharding.scatter((seeds, variables))
    played = [
        sharding.gather([compiled(sharding.placed(own), (np.int32(n),)) for own in chunks]) for n in range(rounds)
    ]
    returns, cut = zip(*played, strict=True)
    return np.concatenate(returns, axis=1), np.any(cut)


def _on_host(env: Any, agent: Agent, variables: Any, seeds: np.ndarray, episodes: int, greedy: bool) -> Any:
    size = min(episodes, max(1, _EPISODES_AT_ONCE_ON_HOST // len(seeds)))
    actors, starts = saved_actors(agent, variables, env, size, greedy), range(0, episodes, size)
    keys = jax.vmap(partial(_keys_of, count=len(starts)))(seeds)
    env_seeds = np.concatenate([np.random.SeedSequence([own, _EVALUATION]).generate_state(size) >> 1 for own in seeds])
    notify, played = partial(print, file=sys.stderr), []
    with contextlib.closing(MonitoredBatch(env.open(env_seeds), np.repeat(seeds, size), notify)) as batch:
        for number, started in enumerate(starts):
            position = actors.reset(batch, np.tile(np.arange(size) < episodes - started, (len(seeds), 1)))
            played.append(actors.play_episodes(position, variables, keys[:, number]))
    return np.concatenate([own.returns for own in played], axis=1), any(own.cut.any() for own in played)
