"""From rewards and values to advantages."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from equijax.support.compiling import for_accelerator


def generalized_advantages(
    rewards: jax.Array,
    values: jax.Array,
    next_values: jax.Array,
    terminated: jax.Array,
    truncated: jax.Array,
    gamma: ArrayLike,
    gae_lambda: ArrayLike,
) -> jax.Array:
    """GAE over (time, ...) arrays. Add `values` to the result for the critic's targets.

    `next_values` are those of the observation that each step led to, before any reset. They count
    unless the episode terminated, so a time limit bootstraps. Either flag cuts the sum.
    """
    errors = rewards + gamma * jnp.where(terminated, 0.0, next_values) - values
    decays = jnp.where(terminated | truncated, 0.0, gamma * gae_lambda)
    return _discounted_sums(jnp.zeros_like(errors[0]), errors, decays, reverse=True)


class ReturnScale(NamedTuple):
    """The running root mean square of the discounted return.

    Unlike a deviation, it is 0 only while every reward has been 0, so it needs no epsilon with units.
    """

    returns: jax.Array
    """(envs,): each environment's discounted rewards so far in its episode."""
    mean_square: jax.Array
    rollouts: jax.Array

    @staticmethod
    def initial(num_envs: int) -> "ReturnScale":
        return ReturnScale(jnp.zeros(num_envs, jnp.float32), jnp.float32(0), jnp.int32(0))

    @property
    def scale(self) -> jax.Array:
        return jnp.where(self.mean_square == 0, 1.0, jnp.sqrt(self.mean_square))

    def update(self, rewards: jax.Array, done: jax.Array, gamma: ArrayLike) -> "ReturnScale":
        """Fold in a rollout of shape (time, envs)."""
        continues = jnp.concatenate([jnp.ones_like(done[:1]), ~done[:-1]])
        returns = _discounted_sums(self.returns, rewards, jnp.where(continues, gamma, 0.0))
        rollouts = self.rollouts + 1
        mean_square = self.mean_square + (jnp.mean(returns**2) - self.mean_square) / rollouts
        return ReturnScale(jnp.where(done[-1], 0.0, returns[-1]), mean_square, rollouts)


def explained_variance(values: jax.Array, targets: jax.Array) -> jax.Array:
    """1 for a perfect critic, 0 for a constant one, and 0 where the targets do not vary."""
    variance = targets.var()
    return jnp.where(variance == 0, 0.0, 1 - (targets - values).var() / variance)


def _discounted_sums(start: jax.Array, terms: jax.Array, decays: jax.Array, reverse: bool = False) -> jax.Array:
    decays = decays.astype(terms.dtype)
    if for_accelerator():  # a loop would launch kernels for every step

        def chain(first: tuple[jax.Array, ...], second: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
            return second[0] + second[1] * first[0], second[1] * first[1]

        sums, products = jax.lax.associative_scan(chain, (terms, decays), reverse=reverse)
        return sums + products * start[None]

    def add(total: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        total = step[0] + step[1] * total
        return total, total

    return jax.lax.scan(add, start, (terms, decays), reverse=reverse)[1]
