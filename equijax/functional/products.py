"""A layer's affine map. On an array it is one matrix product; on planes, one per Fourier band."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis
from equijax.algebra.fourier import Band, bands
from equijax.algebra.representations import Rep
from equijax.functional.planes import MAX_UNROLLED, Features, Planes, combine

_LEAST_PLANAR_PRODUCTS = 2**17


def linear(
    basis: Basis, kernel: list[jax.Array], bias_basis: Basis, bias: list[jax.Array], x: Features, precision: Any
) -> Features:
    """Apply a kernel and a bias, both from `expand`, in the layout of `x`. An empty `bias` adds nothing."""
    if not isinstance(x, list):
        return _add_bias(matmul(x, kernel[0], precision), bias)
    outputs = []
    for band, matrix in zip(bands(basis), kernel, strict=True):
        inputs = [combine(row, planes) for rows, planes in zip(band.analysis, x, strict=True) for row in rows]
        y = matmul(jnp.concatenate(inputs, axis=-1), matrix, precision)
        # Added before the transform back, a bias costs one pass over the batch, not one per plane.
        outputs.append((band, _add_bias(y, bias) if band.invariant else y))
    shape = x[0][0].shape[:-1]
    planes = _synthesize(basis.rep_out, outputs, shape)
    if not bias or any(band.invariant for band in bands(basis)):
        return planes
    rows = _synthesize(basis.rep_out, [(bands(bias_basis)[0], bias[0])], (1,))
    return jax.tree.map(lambda plane, row: _add_bias(plane, [row]), planes, rows)


def matmul(x: jax.Array, kernel: jax.Array, precision: Any = None) -> jax.Array:
    """`x @ kernel`. A few columns are multiplied one by one: that is faster, and their gradients fuse."""
    if kernel.shape[1] >= MAX_UNROLLED:
        return jnp.matmul(x, kernel, precision=precision)
    return jnp.concatenate(
        [jnp.matmul(x, column, precision=precision) for column in jnp.split(kernel, kernel.shape[1], axis=1)], axis=-1
    )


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


def planes_pay(basis: Basis, rows: int) -> bool:
    """Whether a network of layers like this one runs faster on planes, for a batch of that many rows."""
    blocks = [part.block.dim for rep in (basis.rep_in, basis.rep_out) for part in rep.parts]
    unrolls = basis.space == "equivariant" and 1 < max(blocks) <= MAX_UNROLLED
    return unrolls and rows * basis.rep_in.dim * basis.rep_out.dim >= _LEAST_PLANAR_PRODUCTS
