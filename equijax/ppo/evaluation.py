"""The return of whole episodes."""

from typing import Any

import jax
import jax.numpy as jnp

from equijax.ppo.rollout import Simulator

_STEPS_BETWEEN_CHECKS = 25
_KEEP_EVERY = 6


def episode_returns(simulator: Simulator, variables: Any, key: jax.Array, episodes: int) -> tuple[jax.Array, jax.Array]:
    """Undiscounted returns from fresh resets, with sampled actions and frozen statistics.

    Returns them, (episodes,), and a batch of observations that the policy met late in them.
    """

    def play_on(carry: Any) -> Any:
        key, position, returns, running, _ = carry
        key, rollout_key = jax.random.split(key)
        position, steps = simulator.unroll(variables, position, rollout_key, _STEPS_BETWEEN_CHECKS)
        time = jnp.arange(_STEPS_BETWEEN_CHECKS)[:, None]
        last = jnp.where(steps.done, time, _STEPS_BETWEEN_CHECKS).min(axis=0, keepdims=True)
        # A policy that is not finite still picks actions, and must not be credited with their rewards.
        rewards = jnp.where(jnp.isfinite(steps.log_prob), steps.reward, jnp.nan)
        returns += jnp.where(running[None] & (time <= last), rewards, 0.0).sum(axis=0)
        return key, position, returns, running & (last[0] == _STEPS_BETWEEN_CHECKS), steps.obs[::_KEEP_EVERY]

    key, reset_key = jax.random.split(key)
    position = simulator.reset(reset_key, episodes)
    kept = jnp.stack([position.obs] * len(range(0, _STEPS_BETWEEN_CHECKS, _KEEP_EVERY)))
    start = (key, position, jnp.zeros(episodes, jnp.float32), jnp.ones(episodes, bool), kept)
    _, _, returns, _, kept = jax.lax.while_loop(lambda carry: carry[3].any(), play_on, start)
    return returns, jax.lax.collapse(kept, 0, 2)
