"""From a basis and its coefficients to the matrices that a layer multiplies by."""

from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.arrays import require_size
from equijax.algebra.basis import Basis, Link
from equijax.algebra.symmetrizer import Orbits, written_out
from equijax.functional._compute import chex
from equijax.functional._compute.fourier import vectors_in_bands
from equijax.functional._compute.fourier_layout import MAX_UNROLLED, combine, from_positions, take
from equijax.support.compiling import for_accelerator

_SMALL_BLOCK = 8
"""Up to this size, summing all of a block's basis vectors costs an accelerator less than looking the weights up."""


def expand(basis: Basis, coefficients: jax.Array) -> jax.Array:
    """(rep_in.dim, rep_out.dim): the transpose of Σ coefficients[i] * weight_basis[i]. A bias becomes one row."""
    largest = max(part.block.dim for rep in (basis.rep_in, basis.rep_out) for part in rep.parts)
    if largest <= _SMALL_BLOCK and for_accelerator():
        return _weighted_sum(basis, coefficients)
    return from_positions(basis.rep_out, expand_by_position(basis, coefficients))


def expand_by_position(basis: Basis, coefficients: jax.Array) -> jax.Array:
    """That matrix with its columns in the order that `from_positions` takes, which costs least to build."""
    chex.assert_shape(coefficients, (basis.rank,))  # slicing would clip a wrong length silently
    columns = []
    for number, links in enumerate(basis.links):
        if all(isinstance(link.vectors, Orbits) for link in links):
            columns.append(_look_up(basis, number, coefficients))
        else:
            rows = [_sum_vectors(link, written_out(link.vectors), coefficients, "iabo") for link in links]
            columns.append(take(jnp.concatenate(rows), basis.rep_in.feature_order, axis=0))
    return jnp.concatenate(columns, axis=1)


def expand_bands(basis: Basis, coefficients: jax.Array) -> list[jax.Array]:
    """The diagonal blocks of that matrix in the Fourier basis, with features ordered by position, then channel."""
    chex.assert_shape(coefficients, (basis.rank,))  # slicing would clip a wrong length silently
    columns = []
    for part_out, links in enumerate(basis.links):
        rows = [
            [_sum_vectors(link, own, coefficients, "aibo") for own in vectors_in_bands(basis, part_out, part_in)]
            for part_in, link in enumerate(links)
        ]
        columns.append([jnp.concatenate(band) for band in zip(*rows, strict=True)])
    return [jnp.concatenate(band, axis=1) for band in zip(*columns, strict=True)]


def _weighted_sum(basis: Basis, coefficients: jax.Array) -> jax.Array:
    """`expand` as one fused sum. The gradient of a look-up is a scatter, which launches five kernels on a GPU."""
    chex.assert_shape(coefficients, (basis.rank,))

    def kernel(link: Link) -> jax.Array:
        vectors = jnp.asarray(written_out(link.vectors).swapaxes(1, 2), coefficients.dtype)
        own = coefficients[link.start : link.stop].reshape(link.shape)
        summed = (vectors[:, None, :, None, :] * own[:, :, None, :, None]).sum(axis=0)
        return jax.lax.collapse(jax.lax.collapse(summed, 2), 0, 2)

    whole = jnp.block([[kernel(link) for link in row] for row in zip(*basis.links, strict=True)])
    return take(take(whole, basis.rep_in.feature_order, axis=0), basis.rep_out.feature_order)


def _sum_vectors(link: Link, vectors: np.ndarray, coefficients: jax.Array, layout: str) -> jax.Array:
    """One link's (in, out) kernel. In `layout`, i and o are the channels, and a and b the positions in a block."""
    rank, channels_in, channels_out = link.shape
    _, size_out, size_in = vectors.shape
    shape = (size_in * channels_in, size_out * channels_out)
    own = coefficients[link.start : link.stop].reshape(link.shape)
    if not vectors.size:
        return jnp.zeros(shape, own.dtype)
    if layout == "aibo" and max(rank, size_in * size_out) <= MAX_UNROLLED:
        return jnp.block([[combine(entry, jnp.unstack(own)) for entry in row] for row in vectors.T])
    return jnp.einsum(f"rba,rio->{layout}", jnp.asarray(vectors, own.dtype), own, precision="highest").reshape(shape)


def _look_up(basis: Basis, number: int, coefficients: jax.Array) -> jax.Array:
    """The columns of one output part, where each weight is one coefficient times a constant."""
    links, part = basis.links[number], basis.rep_out.parts[number]
    table = coefficients[links[0].start : links[-1].stop].reshape(-1, part.channels)
    if not len(table):
        return jnp.zeros((basis.rep_in.dim, part.features.size), coefficients.dtype)
    rows, values = _rows_and_values(basis, number)
    # A vector's entries differ only in sign, so the small table is scaled, not the large result.
    sizes = np.zeros((len(table), 1))
    sizes[rows[values != 0], 0] = np.abs(values[values != 0])
    weights = table * jnp.asarray(sizes, table.dtype)
    if not np.array_equal(rows.ravel(), np.arange(len(table))):
        weights = weights.at[rows.ravel()].get(mode="promise_in_bounds")
    if (values <= 0).any():
        weights = weights * jnp.asarray(np.sign(values).reshape(-1, 1), table.dtype)
    return weights.reshape(basis.rep_in.dim, -1)


@lru_cache(maxsize=256)
def _rows_and_values(basis: Basis, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Both (rep_in.dim, block dim): each weight's row in an output part's table of coefficients, and its factor."""
    links, (block, copies) = basis.links[number], basis.rep_out.parts[number]
    remedy = "Use fewer features or channels, or a smaller group."
    require_size(
        "The weights from a layer's input to one block of its output", basis.rep_in.dim, block.dim, remedy=remedy
    )
    rows, values = np.zeros((basis.rep_in.dim, block.dim), np.int32), np.zeros((basis.rep_in.dim, block.dim))
    for link, (_, features) in zip(links, basis.rep_in.parts, strict=True):
        if isinstance(link.vectors, Orbits) and len(link.vectors):
            first = (link.start - links[0].start) // len(copies) + np.arange(len(features))
            rows[features] = first[:, None, None] + len(features) * link.vectors.numbers.T
            values[features] = link.vectors.values.T
    return rows, values
