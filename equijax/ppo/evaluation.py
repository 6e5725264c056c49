"""The return of whole episodes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from equijax.ppo.rollout import Collector

MAX_EPISODE_STEPS = 100_000
CUT_NOTICE = (
    f"Some episodes had not ended after {MAX_EPISODE_STEPS:,} steps. Evaluation cut them there, and counts their "
    "rewards so far. Check that the environment adds 1 to state.time in each step, or lower max_steps_in_episode."
)
_STEPS_BETWEEN_CHECKS = 25
_KEEP_EVERY = 6


class Episodes(NamedTuple):
    """A batch of evaluation episodes."""

    returns: jax.Array
    """(episodes,): undiscounted."""
    obs: Any
    """(time, episodes, ...): some observations that the policy met late in them."""
    cut: jax.Array
    """(episodes,): whether each was still running after `MAX_EPISODE_STEPS`."""


def play_episodes(collector: Collector, variables: Any, key: jax.Array, episodes: int) -> Episodes:
    """Episodes from fresh resets, with sampled actions and frozen statistics."""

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
        kept = jax.tree.map(lambda x: x[::_KEEP_EVERY], steps.obs)
        return key, position, returns, running, kept, played + _STEPS_BETWEEN_CHECKS

    key, reset_key = jax.random.split(key)
    position = collector.reset(reset_key, episodes)
    kept = jax.tree.map(lambda x: jnp.stack([x] * len(range(0, _STEPS_BETWEEN_CHECKS, _KEEP_EVERY))), position.obs)
    start = (key, position, jnp.zeros(episodes, jnp.float32), jnp.ones(episodes, bool), kept, 0)
    _, _, returns, running, kept, _ = jax.lax.while_loop(unfinished, play_on, start)
    return Episodes(returns, kept, running)
