"""From a basis and its coefficients to the matrices that a layer multiplies by."""

from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis, Link
from equijax.algebra.fourier import vectors_in_bands
from equijax.algebra.symmetrizer import Orbits, written_out
from equijax.functional.planes import MAX_UNROLLED, combine, take


def expand(basis: Basis, coefficients: jax.Array) -> jax.Array:
    """(rep_in.dim, rep_out.dim): the transpose of Σ coefficients[i] * weight_basis[i]. A bias becomes one row."""
    columns = []
    for number, links in enumerate(basis.links):
        # Between blocks of about one vector register, a product is faster than looking up and interleaving.
        register_sized = len(links) == 1 and all(
            8 <= part.block.dim <= 16 for part in (basis.rep_in.parts[0], basis.rep_out.parts[number])
        )
        if all(isinstance(link.vectors, Orbits) for link in links) and not register_sized:
            columns.append(_look_up(basis, number, coefficients))
        else:
            rows = [_sum_vectors(link, coefficients) for link in links]
            columns.append(take(jnp.concatenate(rows), basis.rep_in.feature_order, axis=0))
    return take(jnp.concatenate(columns, axis=1), basis.rep_out.feature_order, axis=1)


def expand_bands(basis: Basis, coefficients: jax.Array) -> list[jax.Array]:
    """The diagonal blocks of that matrix in the Fourier basis, with features ordered by position, then channel."""
    columns = []
    for part_out, links in enumerate(basis.links):
        rows = [
            _sum_in_bands(link, vectors_in_bands(basis, part_out, part_in), coefficients)
            for part_in, link in enumerate(links)
        ]
        columns.append([jnp.concatenate(band) for band in zip(*rows, strict=True)])
    return [jnp.concatenate(band, axis=1) for band in zip(*columns, strict=True)]


def _sum_vectors(link: Link, coefficients: jax.Array) -> jax.Array:
    """One link's (in, out) kernel."""
    (rank, channels_in, channels_out), vectors = link.shape, written_out(link.vectors).swapaxes(1, 2)
    _, size_in, size_out = vectors.shape
    own = coefficients[link.start : link.stop].reshape(rank, channels_in * channels_out)
    blocks = jnp.matmul(own.T, jnp.asarray(vectors.reshape(rank, size_in * size_out), own.dtype), precision="highest")
    blocks = blocks.reshape(channels_in, channels_out, size_in, size_out)
    return blocks.swapaxes(1, 2).reshape(channels_in * size_in, channels_out * size_out)


def _sum_in_bands(link: Link, pieces: list[np.ndarray], coefficients: jax.Array) -> list[jax.Array]:
    """One link's (in, out) kernel in each band, given its (rank, size out, size in) vectors there."""
    (rank, channels_in, channels_out), kernels = link.shape, []
    own = coefficients[link.start : link.stop].reshape(link.shape)
    for vectors in pieces:
        _, size_out, size_in = vectors.shape
        shape = (size_in * channels_in, size_out * channels_out)
        if not vectors.size:
            kernels.append(jnp.zeros(shape, own.dtype))
        elif rank <= MAX_UNROLLED:
            kernels.append(jnp.block([[combine(entry, jnp.unstack(own)) for entry in row] for row in vectors.T]))
        else:
            summed = jnp.einsum("rba,rio->aibo", jnp.asarray(vectors, own.dtype), own, precision="highest")
            kernels.append(summed.reshape(shape))
    return kernels


def _look_up(basis: Basis, number: int, coefficients: jax.Array) -> jax.Array:
    """The columns of one output part, where each weight is one coefficient times a constant."""
    links, part = basis.links[number], basis.rep_out.parts[number]
    table = coefficients[links[0].start : links[-1].stop].reshape(-1, part.channels)
    if not len(table):
        return jnp.zeros((basis.rep_in.dim, part.features.size), coefficients.dtype)
    rows, values = _rows_and_values(basis, number)
    if not np.array_equal(rows.ravel(), np.arange(len(table))):
        table = table.at[rows.ravel()].get(mode="promise_in_bounds")
    weights = table.reshape(*rows.shape, part.channels) * jnp.asarray(values[..., None], table.dtype)
    return weights.swapaxes(1, 2).reshape(basis.rep_in.dim, -1)


@lru_cache(maxsize=256)
def _rows_and_values(basis: Basis, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Both (rep_in.dim, block dim): each weight's row in an output part's table of coefficients, and its factor."""
    links, (block, copies) = basis.links[number], basis.rep_out.parts[number]
    rows, values = np.zeros((basis.rep_in.dim, block.dim), np.int32), np.zeros((basis.rep_in.dim, block.dim))
    for link, (_, features) in zip(links, basis.rep_in.parts, strict=True):
        if isinstance(link.vectors, Orbits) and len(link.vectors):
            first = (link.start - links[0].start) // len(copies) + np.arange(len(features))
            rows[features] = first[:, None, None] + len(features) * link.vectors.numbers.T
            values[features] = link.vectors.values.T
    return rows, values
