"""The return of whole episodes."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from equijax.ppo.network import Agent
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import Collector
from equijax.ppo.update import Metrics, PolicyMeasure
from equijax.support.pytrees import merge_leading_axes, swap_leading_axes

MAX_EPISODE_STEPS = 100_000
CUT_NOTICE = (
    f"Some episodes had not ended after {MAX_EPISODE_STEPS:,} steps. Evaluation cut them there, and counts their "
    "rewards so far. Check that the environment has a time limit, and that each step counts towards it: a gymnax "
    "environment adds 1 to state.time. Or lower that limit."
)
_STEPS_BETWEEN_CHECKS = 25
KEEP_EVERY = 6
KEPT_STEPS = len(range(0, _STEPS_BETWEEN_CHECKS, KEEP_EVERY))
"""The monitors see this many observations of each episode, `KEEP_EVERY` steps apart."""


class Episodes(NamedTuple):
    """A batch of evaluation episodes."""

    returns: Any
    """(episodes,): undiscounted."""
    obs: Any
    """(time, episodes, ...): some observations that the policy met late in them."""
    cut: Any
    """(episodes,): whether each was still running after `MAX_EPISODE_STEPS`."""


def play_episodes(collector: Collector, variables: Any, key: jax.Array, episodes: int) -> Episodes:
    """Episodes from fresh resets, with sampled actions and frozen statistics."""
    collector = dataclasses.replace(collector, env=collector.env.for_one_episode())

    def unfinished(carry: Any) -> jax.Array:
        *_, running, _, played = carry
        return running.any() & (played < MAX_EPISODE_STEPS)

    def play_on(carry: Any) -> Any:
        key, position, returns, running, _, played = carry
        key, rollout_key = jax.random.split(key)
        position, steps = collector.unroll(variables, position, rollout_key, _STEPS_BETWEEN_CHECKS)
        time = jnp.arange(_STEPS_BETWEEN_CHECKS)[:, None]
        last = jnp.where(steps.done, time, _STEPS_BETWEEN_CHECKS).min(axis=0, keepdims=True)
        # A policy that is not finite still picks actions, and must not be credited with their rewards.
        rewards = jnp.where(jnp.isfinite(steps.log_prob), steps.reward, jnp.nan)
        returns += jnp.where(running[None] & (time <= last), rewards, 0.0).sum(axis=0)
        running &= last[0] == _STEPS_BETWEEN_CHECKS
        kept = jax.tree.map(lambda x: x[::KEEP_EVERY], steps.obs)
        return key, position, returns, running, kept, played + _STEPS_BETWEEN_CHECKS

    key, reset_key = jax.random.split(key)
    position = collector.reset(reset_key, episodes)
    kept = jax.tree.map(lambda x: jnp.stack([x] * KEPT_STEPS), position.obs)
    start = (key, position, jnp.zeros(episodes, jnp.float32), jnp.ones(episodes, bool), kept, 0)
    _, _, returns, running, kept, _ = jax.lax.while_loop(unfinished, play_on, start)
    return Episodes(returns, kept, running)


def monitored(monitors: Mapping[str, PolicyMeasure], policy: Policy, obs: Any) -> Metrics:
    """The monitors on (time, episodes) observations. A recurrent network sees each episode's as a sequence."""
    agent = Agent(policy.network, policy.actions)
    distributions: Callable[[Any], Any] = policy
    if agent.is_recurrent:
        obs = swap_leading_axes(obs)
        done = jnp.zeros(jax.tree.leaves(obs)[0].shape[:2], bool)

        def distributions(obs: Any) -> Any:
            return agent.on_sequences(policy.variables, obs, done).distribution

    return {name: monitor(distributions, merge_leading_axes(obs)) for name, monitor in monitors.items()}


def is_finite(variables: Any) -> jax.Array:
    return jnp.isfinite(jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(variables)])).all()
