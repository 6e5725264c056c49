"""From a distribution's sample to the action that the environment gets."""

import math
from dataclasses import dataclass

import distrax
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from equijax.spaces import ActionSpace, Discrete


@dataclass(frozen=True)
class ActionMap:
    """Clips a sample to a Box, or with `squash` passes it through tanh. A discrete sample is the action."""

    space: ActionSpace
    squash: bool = False

    def __call__(self, sample: jax.Array) -> jax.Array:
        space = self.space
        if isinstance(space, Discrete):
            return sample
        if self.squash:
            sample = per_axis(space.center, sample) + per_axis(space.radius, sample) * jnp.tanh(sample)
        action = jnp.clip(sample, per_axis(space.low, sample), per_axis(space.high, sample))
        return action.reshape(*sample.shape[:-1], *space.shape)

    def flatten(self, sample: jax.Array, batch_ndim: int) -> jax.Array:
        """A sample with the one trailing axis that this map takes. A user's network may give it the Box's shape."""
        return (
            sample if isinstance(self.space, Discrete) else sample.reshape(*sample.shape[:batch_ndim], self.space.dim)
        )

    def log_prob(self, distribution: distrax.Distribution, sample: jax.Array) -> jax.Array:
        """The log-probability of the action that `sample` gives: of the sample itself, if it is only clipped."""
        return distribution.log_prob(sample) - self._log_stretch(sample)

    def act(self, distribution: distrax.Distribution, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """An action inside the bounds, and its log-probability. A Gaussian's is reparameterised."""
        if isinstance(self.space, Discrete):
            sample = distribution.sample(seed=key)
            return sample, distribution.log_prob(sample)
        # From the noise, not from the sample, in which a tiny deviation is lost to rounding.
        sample, log_prob = distribution.sample_and_log_prob(seed=key)
        sample = self.flatten(sample, log_prob.ndim)
        return self(sample), log_prob - self._log_stretch(sample)

    def _log_stretch(self, sample: jax.Array) -> jax.Array | float:
        if isinstance(self.space, Discrete) or not self.squash:
            return 0.0
        # log(1 − tanh²), in a form that stays finite where tanh rounds to 1.
        slopes = 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample))
        return slopes.sum(axis=-1) + float(np.log(self.space.radius).sum())


def per_axis(constants: ArrayLike, like: jax.Array) -> jax.Array:
    """One constant for each position on the last axis of an array, in that array's shape and dtype."""
    return jnp.broadcast_to(jnp.asarray(np.asarray(constants), like.dtype), like.shape)
