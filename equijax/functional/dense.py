"""An equivariant affine map. On an array it is one matrix product; on planes, one per Fourier band."""

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis, Link
from equijax.algebra.fourier import Band, bands
from equijax.algebra.representations import Rep
from equijax.functional.planes import MAX_UNROLLED, Features, Planes, combine, take

_LEAST_PLANAR_PRODUCTS = 2**17


def expand(basis: Basis, coefficients: jax.Array, planar: bool = False) -> list[jax.Array]:
    """The matrices that `linear` multiplies by.

    For an array that is one (rep_in.dim, rep_out.dim), the transpose of Σ coefficients[i] * weight_basis[i].
    For planes it is the diagonal blocks of that matrix in the Fourier basis.
    A bias is expanded the same way, to a single row.
    """

    def assemble(vectors: list[list[np.ndarray]]) -> jax.Array:
        columns = [
            jnp.concatenate([_expand(*pair, coefficients, planar) for pair in zip(*column, strict=True)])
            for column in zip(basis.links, vectors, strict=True)
        ]
        return jnp.concatenate(columns, axis=1)

    if planar:
        return [assemble(band.vectors) for band in bands(basis)]
    kernel = assemble([[link.vectors for link in links] for links in basis.links])
    return [take(take(kernel, basis.rep_in.feature_order, axis=0), basis.rep_out.feature_order, axis=1)]


def linear(basis: Basis, kernel: list[jax.Array], bias_basis: Basis, bias: list[jax.Array], x: Features) -> Features:
    """Apply a kernel and a bias, both from `expand`, in the layout of `x`. An empty `bias` adds nothing."""
    if not isinstance(x, list):
        return _add_bias(matmul(x, kernel[0]), bias)
    outputs = []
    for band, matrix in zip(bands(basis), kernel, strict=True):
        inputs = [combine(row, planes) for rows, planes in zip(band.analysis, x, strict=True) for row in rows]
        y = matmul(jnp.concatenate(inputs, axis=-1), matrix)
        # Added before the transform back, a bias costs one pass over the batch, not one per plane.
        outputs.append((band, _add_bias(y, bias) if band.invariant else y))
    shape = x[0][0].shape[:-1]
    planes = _synthesize(basis.rep_out, outputs, shape)
    if not bias or any(band.invariant for band in bands(basis)):
        return planes
    rows = _synthesize(basis.rep_out, [(bands(bias_basis)[0], bias[0])], (1,))
    return jax.tree.map(lambda plane, row: _add_bias(plane, [row]), planes, rows)


def matmul(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`x @ kernel`. A few columns are multiplied one by one: that is faster, and their gradients fuse."""
    if kernel.shape[1] >= MAX_UNROLLED:
        return x @ kernel
    return jnp.concatenate([x @ column for column in jnp.split(kernel, kernel.shape[1], axis=1)], axis=-1)


def _add_bias(y: jax.Array, bias: list[jax.Array]) -> jax.Array:
    return y + jnp.broadcast_to(bias[0][0], y.shape) if bias else y


def _synthesize(rep: Rep, outputs: list[tuple[Band, jax.Array]], leading_shape: tuple[int, ...]) -> Planes:
    """Transform each band's output back to planes, and sum them."""
    pieces: list[list[jax.Array]] = [[] for _ in rep.parts]
    for band, y in outputs:
        owners = [number for number, synthesis in enumerate(band.synthesis) for _ in synthesis.T]
        ends = np.cumsum([rep.parts[owner].channels for owner in owners])
        for owner, piece in zip(owners, jnp.split(y, ends[:-1], axis=-1), strict=True):
            pieces[owner].append(piece)
    return [
        [combine(row, own) for row in np.hstack([band.synthesis[number] for band, _ in outputs])]
        if own
        else [jnp.zeros((*leading_shape, part.channels))] * part.block.dim
        for number, (part, own) in enumerate(zip(rep.parts, pieces, strict=True))
    ]


def _expand(link: Link, vectors: np.ndarray, coefficients: jax.Array, planar: bool) -> jax.Array:
    """One link's (in, out) kernel. Its features are ordered by position if `planar`, else by channel."""
    rank, channels_in, channels_out = link.shape
    _, size_out, size_in = vectors.shape
    shape = (size_in * channels_in, size_out * channels_out)
    if not vectors.size:
        return jnp.zeros(shape, coefficients.dtype)
    own = coefficients[link.start : link.stop].reshape(link.shape)
    if size_in == size_out == 1 and rank <= MAX_UNROLLED:
        return combine(vectors[:, 0, 0], jnp.unstack(own))
    layout = "aibo" if planar else "iaob"
    kernel = jnp.einsum(f"rba,rio->{layout}", jnp.asarray(vectors, own.dtype), own, precision="highest")
    return kernel.reshape(shape)


def planes_pay(basis: Basis, rows: int) -> bool:
    """Whether a network of layers like this one runs faster on planes, for a batch of that many rows."""
    blocks = [part.block.dim for rep in (basis.rep_in, basis.rep_out) for part in rep.parts]
    unrolls = basis.space == "equivariant" and 1 < max(blocks) <= MAX_UNROLLED
    return unrolls and rows * basis.rep_in.dim * basis.rep_out.dim >= _LEAST_PLANAR_PRODUCTS
