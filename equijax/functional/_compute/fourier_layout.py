"""Features laid out for the Fourier path: one array for each position within a block.

Sums across a block's positions are then sums of whole, contiguous arrays. Pointwise functions apply
to either layout, so a network can stay in this one from its first layer to its last.
"""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.representations import Rep

MAX_UNROLLED = 4
"""Sums of up to this many terms run faster written out than as a matrix product."""

FourierLayout = list[list[jax.Array] | jax.Array]
"""For each part of a representation, one (..., channels) per position in its block.

A block larger than `MAX_UNROLLED` stays in one piece, (..., channels, block dim).
"""

Features = jax.Array | FourierLayout


def to_planes(rep: Rep, x: jax.Array) -> FourierLayout:
    """Convert (..., rep.dim) to the Fourier layout, in which each array is called a plane."""
    return [list(jnp.unstack(own, axis=-1)) if own.shape[-1] <= MAX_UNROLLED else own for own in by_part(rep, x)]


def by_part(rep: Rep, x: jax.Array) -> list[jax.Array]:
    """Split (..., rep.dim) into one (..., channels, block dim) for each part."""
    return [take(x, part.features.ravel()).reshape(*x.shape[:-1], *part.features.shape) for part in rep.parts]


def to_array(rep: Rep, x: Features) -> jax.Array:
    """Convert features in either layout to (..., rep.dim)."""
    if not isinstance(x, list):
        return x
    parts = [jax.lax.collapse(jnp.stack(own, axis=-1) if isinstance(own, list) else own, -2) for own in x]
    return take(jnp.concatenate(parts, axis=-1), rep.feature_order)


def from_positions(rep: Rep, x: jax.Array) -> jax.Array:
    """Put (..., rep.dim) in order, from features that are sorted by part, then position in the block, then channel."""
    parts = jnp.split(x, np.cumsum([part.features.size for part in rep.parts])[:-1], axis=-1)
    pairs = zip(parts, rep.parts, strict=True)
    return to_array(rep, [own.reshape(*x.shape[:-1], *part.features.T.shape).swapaxes(-1, -2) for own, part in pairs])


def take(x: jax.Array, indices: np.ndarray, axis: int = -1) -> jax.Array:
    """Index one axis with constants, by a slice where they are consecutive."""
    if len(indices) and (np.diff(indices) == 1).all():
        return jax.lax.slice_in_dim(x, int(indices[0]), int(indices[-1]) + 1, axis=axis)
    return jnp.take(x, indices, axis=axis, mode="clip", unique_indices=len(np.unique(indices)) == len(indices))


def combine(weights: np.ndarray, arrays: Sequence[jax.Array]) -> jax.Array:
    """Σ weights[i] * arrays[i], written out so that XLA fuses it."""
    terms = [float(weight) * array for weight, array in zip(weights, arrays, strict=True) if weight]
    return functools.reduce(operator.add, terms) if terms else jnp.zeros_like(arrays[0])
