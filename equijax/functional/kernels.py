"""From a basis and its coefficients to the matrices that a layer multiplies by."""

from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis, Link
from equijax.algebra.fourier import bands
from equijax.algebra.symmetrizer import Orbits, written_out
from equijax.functional.planes import MAX_UNROLLED, combine, take


def expand(basis: Basis, coefficients: jax.Array) -> jax.Array:
    """(rep_in.dim, rep_out.dim): the transpose of Σ coefficients[i] * weight_basis[i]. A bias becomes one row."""
    columns = []
    for number, links in enumerate(basis.links):
        if all(isinstance(link.vectors, Orbits) for link in links):
            columns.append(_look_up(basis, number, coefficients))
        else:
            rows = [_sum_vectors(link, written_out(link.vectors), coefficients, "iaob") for link in links]
            columns.append(take(jnp.concatenate(rows), basis.rep_in.feature_order, axis=0))
    return take(jnp.concatenate(columns, axis=1), basis.rep_out.feature_order, axis=1)


def expand_bands(basis: Basis, coefficients: jax.Array) -> list[jax.Array]:
    """The diagonal blocks of that matrix in the Fourier basis, with features ordered by position, then channel."""

    def column(links: list[Link], vectors: list[np.ndarray]) -> jax.Array:
        return jnp.concatenate([_sum_vectors(*pair, coefficients, "aibo") for pair in zip(links, vectors, strict=True)])

    return [
        jnp.concatenate([column(*pair) for pair in zip(basis.links, band.vectors, strict=True)], axis=1)
        for band in bands(basis)
    ]


def _sum_vectors(link: Link, vectors: np.ndarray, coefficients: jax.Array, layout: str) -> jax.Array:
    """One link's (in, out) kernel. In `layout`, i and o are the channels, and a and b the positions in a block."""
    rank, channels_in, channels_out = link.shape
    _, size_out, size_in = vectors.shape
    shape = (size_in * channels_in, size_out * channels_out)
    if not vectors.size:
        return jnp.zeros(shape, coefficients.dtype)
    own = coefficients[link.start : link.stop].reshape(link.shape)
    if size_in == size_out == 1 and rank <= MAX_UNROLLED:
        return combine(vectors[:, 0, 0], jnp.unstack(own))
    kernel = jnp.einsum(f"rba,rio->{layout}", jnp.asarray(vectors, own.dtype), own, precision="highest")
    return kernel.reshape(shape)


def _look_up(basis: Basis, number: int, coefficients: jax.Array) -> jax.Array:
    """The columns of one output part, where each weight is one coefficient times a constant."""
    links, part = basis.links[number], basis.rep_out.parts[number]
    table = coefficients[links[0].start : links[-1].stop].reshape(-1, part.channels)
    if not len(table):
        return jnp.zeros((basis.rep_in.dim, part.features.size), coefficients.dtype)
    rows, values = _rows_and_values(basis, number)
    if (rows.ravel() != np.arange(len(table))).any() if rows.size == len(table) else True:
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
