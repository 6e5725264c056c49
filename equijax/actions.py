"""Distributions over actions, and the map from their samples to the actions that the environment gets."""

import math
from dataclasses import dataclass

import distrax
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from equijax.errors import InputError
from equijax.spaces import ActionSpace, Box, Discrete, MultiDiscrete


class MultiCategorical(distrax.Independent):
    """One categorical distribution for each component of a MultiDiscrete action. Samples are (..., components).

    `logits` and `probs` list the choices of all components, one component after another.
    """

    def __init__(self, logits: jax.Array, space: MultiDiscrete) -> None:
        choices = np.arange(max(space.nvec))
        exists = choices < np.array(space.nvec)[:, None]
        padded = jnp.where(exists, logits[..., (space.offsets[:, None] + choices) * exists], -jnp.inf)
        super().__init__(distrax.Categorical(logits=padded), 1)
        self.space = space

    @property
    def logits(self) -> jax.Array:
        return ActionMap(self.space).logits_of(self)

    @property
    def probs(self) -> jax.Array:
        return jnp.exp(self.logits)


def categorical_in(distribution: distrax.Distribution) -> distrax.Categorical | None:
    """The distribution if it is a Categorical, or the batch of them that it joins, and otherwise None."""
    inner = distribution.distribution if isinstance(distribution, distrax.Independent) else distribution
    return inner if type(inner) is distrax.Categorical else None


@dataclass(frozen=True)
class ActionMap:
    """Clips a sample to a Box, or with `squash` passes it through tanh. A discrete sample counts from 0."""

    space: ActionSpace
    squash: bool = False

    def __call__(self, sample: jax.Array) -> jax.Array:
        space = self.space
        if isinstance(space, Discrete):
            return sample + space.start if space.start else sample
        if isinstance(space, MultiDiscrete):
            action = sample + per_axis(space.start, sample)
        else:
            if self.squash:
                sample = per_axis(space.center, sample) + per_axis(space.radius, sample) * jnp.tanh(sample)
            action = jnp.clip(sample, per_axis(space.low, sample), per_axis(space.high, sample))
        return action.reshape(*sample.shape[:-1], *space.shape)

    def random(self, key: jax.Array) -> jax.Array:
        """One action, drawn uniformly. An unbounded axis spans 1 to either side of its centre."""
        space, draws = self.space, jax.random.uniform(key, (self.space.dim,), jnp.float32, -1, 1)
        if isinstance(space, Box):
            return ActionMap(space)(per_axis(space.center, draws) + per_axis(space.radius, draws) * draws)
        return self(self.categorical(draws).mode())

    def flatten(self, sample: jax.Array, batch_ndim: int) -> jax.Array:
        """A sample with the one trailing axis that this map takes. A user's network may give it the Box's shape."""
        return sample.reshape(*sample.shape[:batch_ndim], self.space.dim) if isinstance(self.space, Box) else sample

    def categorical(self, logits: jax.Array) -> distrax.Distribution:
        """The distribution over discrete actions that has these (..., space.dim) logits."""
        if isinstance(self.space, MultiDiscrete):
            return MultiCategorical(logits, self.space)
        return distrax.Categorical(logits=logits)

    def logits_of(self, distribution: distrax.Distribution) -> jax.Array:
        """(..., space.dim): the log-probabilities of a distribution over discrete actions."""
        space = self.space
        inner = distribution.distribution if isinstance(distribution, distrax.Independent) else distribution
        if isinstance(space, Box) or not isinstance(inner, distrax.Categorical):
            raise InputError(
                "An action_mask, symmetry_error and the mirror loss need discrete actions to come from a "
                f"distrax.Categorical, but the network gives a {type(inner).__name__} for a {type(space).__name__}."
            )
        if isinstance(space, Discrete):
            return inner.logits
        return inner.logits[..., space.components, np.arange(space.dim) - space.offsets[space.components]]

    def masked(self, distribution: distrax.Distribution, mask: ArrayLike) -> distrax.Distribution:
        """The distribution over the legal actions alone. Where none is legal, as after an episode's end, all are."""
        logits, legal = self.logits_of(distribution), jnp.asarray(mask).astype(bool)
        if legal.shape != logits.shape:
            raise InputError(f"action_mask needs shape {logits.shape}, one entry for each choice, got {legal.shape}.")
        if isinstance(self.space, MultiDiscrete):
            in_component = self.space.components == np.arange(len(self.space.nvec))[:, None]
            some_legal = (legal[..., None, :] & in_component).any(axis=-1)[..., self.space.components]
        else:
            some_legal = legal.any(axis=-1, keepdims=True)
        return self.categorical(jnp.where(legal | ~some_legal, logits, -jnp.inf))

    def log_prob(self, distribution: distrax.Distribution, sample: jax.Array) -> jax.Array:
        """The log-probability of the action that `sample` gives: of the sample itself, if it is only clipped."""
        return distribution.log_prob(sample) - self._log_stretch(sample)

    def act(self, distribution: distrax.Distribution, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """An action inside the bounds, and its log-probability. A Gaussian's is reparameterised."""
        if not isinstance(self.space, Box):
            sample = distribution.sample(seed=key)
            return self(sample), distribution.log_prob(sample)
        # From the noise, not from the sample, in which a tiny deviation is lost to rounding.
        sample, log_prob = distribution.sample_and_log_prob(seed=key)
        sample = self.flatten(sample, log_prob.ndim)
        return self(sample), log_prob - self._log_stretch(sample)

    def _log_stretch(self, sample: jax.Array) -> jax.Array | float:
        if not (isinstance(self.space, Box) and self.squash):
            return 0.0
        # log(1 − tanh²), in a form that stays finite where tanh rounds to 1.
        slopes = 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample))
        return slopes.sum(axis=-1) + float(np.log(self.space.radius).sum())


def per_axis(constants: ArrayLike, like: jax.Array) -> jax.Array:
    """One constant for each position on the last axis of an array, in that array's shape and dtype."""
    return jnp.broadcast_to(jnp.asarray(np.asarray(constants), like.dtype), like.shape)
