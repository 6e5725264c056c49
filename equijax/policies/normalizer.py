"""The observation normaliser: running means and variances of data together with all its transforms."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.blocks import Block
from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.functional._compute.fourier_layout import take
from equijax.support.names import STATISTICS

CLIP = 10.0
"""Standardised features are clipped to this many deviations, wherever that keeps the symmetry."""


class Moments(NamedTuple):
    samples: jax.Array
    mean: jax.Array
    variance: jax.Array


class Normalizer(nn.Module):
    """Standardises (..., features) by running moments, in a way that commutes with `rep`.

    It starts as the identity. Applied with `mutable=["statistics"]`, it first folds its input into the moments.
    """

    rep: Rep | None = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        features = x.shape[-1]
        shapes = {"samples": (), "mean": (features,), "variance": (features,)}
        stored = [self.variable(STATISTICS, name, jnp.zeros, shape, jnp.float32) for name, shape in shapes.items()]
        moments = Moments(*(variable.value for variable in stored))
        if moments.mean.shape != (features,):
            raise InputError(f"Expected observations with {len(moments.mean)} features, got shape {x.shape}.")
        if self.is_mutable_collection(STATISTICS) and not self.is_initializing():
            moments = merge_moments(moments, x.reshape(-1, features), self.rep)
            for variable, value in zip(stored, moments, strict=True):
                variable.value = value
        return standardize(moments, x, self.rep)


def merge_moments(old: Moments, batch: jax.Array, rep: Rep | None = None) -> Moments:
    """Fold a batch (samples, features) into the moments.

    With a `rep`, the mean is invariant and the features of a block share one variance, so that
    `standardize` is equivariant. For signed permutations these are the moments of all transformed samples.
    """
    samples = old.samples + len(batch)
    weight = len(batch) / samples
    batch_mean = batch.mean(axis=0)
    mean = _average_blocks(rep, old.mean + weight * (batch_mean - old.mean), over_group=True)
    old_spread = old.variance + (old.mean - mean) ** 2
    new_spread = ((batch - mean[None]) ** 2).mean(axis=0)
    return Moments(samples, mean, _average_blocks(rep, (1 - weight) * old_spread + weight * new_spread))


class Standardizer(NamedTuple):
    """Each (features,), for `clip((x - mean) * scale, -bound, bound)`."""

    mean: jax.Array
    scale: jax.Array
    bound: jax.Array


def standardizer(moments: Moments, rep: Rep | None = None) -> Standardizer:
    """A feature that has never varied is only centred."""
    # The floor is relative, so units do not matter, and a constant's rounding errors are not amplified.
    varies = moments.variance > 1e-12 * _average_blocks(rep, moments.mean**2) + 1e-30
    scale = jax.lax.rsqrt(jnp.where(varies, moments.variance, 1.0))
    limit = np.full(len(moments.mean), CLIP, np.float32)
    for block, features in rep.parts if rep else ():
        limit[features] = CLIP if block.steps else np.inf
    bound = jnp.where(varies, limit, jnp.inf)  # without a deviation, there is no unit to clip in
    return Standardizer(moments.mean, scale, bound)


def standardize(moments: Moments, x: jax.Array, rep: Rep | None = None) -> jax.Array:
    """Centre and scale (..., features)."""
    mean, scale, bound = (jnp.broadcast_to(row, x.shape) for row in standardizer(moments, rep))
    return jnp.clip((x - mean) * scale, -bound, bound)


def _average_blocks(rep: Rep | None, values: jax.Array, over_group: bool = False) -> jax.Array:
    """Average a (features,) vector within each block: over its positions, or over its transforms."""
    if rep is None:
        return values
    parts = []
    for block, features in rep.parts:
        copies = take(values, features.ravel()).reshape(features.shape)
        if over_group and not block.steps:
            average = jnp.asarray(block.matrices.mean(axis=0)[None], values.dtype)
            parts.append((copies[:, None] * average).sum(axis=-1).ravel())
        else:
            signs = jnp.asarray(_invariant_signs(block) if over_group else np.ones(block.dim), values.dtype)[None]
            parts.append((signs * (signs / block.dim * copies).sum(axis=-1, keepdims=True)).ravel())
    return take(jnp.concatenate(parts), rep.feature_order)


def _invariant_signs(block: Block) -> np.ndarray:
    """(dim,): for signed permutations, the one vector of ±1 that every element fixes, or zeros if there is none."""
    assert block.moves is not None
    return np.sign(np.bincount(block.moves.permutations[:, 0], block.moves.signs[:, 0], block.dim))
