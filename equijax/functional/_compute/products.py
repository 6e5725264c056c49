"""A dense layer's affine map: one matrix product, or one for each band of the group's Fourier basis."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis
from equijax.algebra.representations import Rep
from equijax.functional._compute.fourier import Side, bands
from equijax.functional._compute.fourier_layout import MAX_UNROLLED, FourierLayout, combine
from equijax.support.compiling import for_accelerator


def matmul(x: jax.Array, kernel: jax.Array, precision: Any = None) -> jax.Array:
    """`x @ kernel`. A few columns are multiplied one by one: that is faster, and their gradients fuse."""
    if kernel.shape[1] >= MAX_UNROLLED:
        return jnp.matmul(x, kernel, precision=precision)
    if for_accelerator():
        return _narrow_product(x, kernel, precision)
    return _by_columns(x, kernel, precision)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _narrow_product(x: jax.Array, kernel: jax.Array, precision: Any) -> jax.Array:
    """Where no gradient is taken, as in a rollout, a GPU fuses this one sum with what follows it."""
    return (x[..., None] * jnp.broadcast_to(kernel, (*x.shape, kernel.shape[1]))).sum(axis=-2)


_narrow_product.defjvp(lambda precision, *pair: jax.jvp(partial(_by_columns, precision=precision), *pair))


def _by_columns(x: jax.Array, kernel: jax.Array, precision: Any) -> jax.Array:
    columns = jnp.split(kernel, kernel.shape[1], axis=1)
    return jnp.concatenate([jnp.matmul(x, column, precision=precision) for column in columns], axis=-1)


def add_bias(y: jax.Array, bias: list[jax.Array]) -> jax.Array:
    """Add the one row in `bias` to `y`. An empty list stands for no bias."""
    return y + jnp.broadcast_to(bias[0][0], y.shape) if bias else y


def in_bands(
    basis: Basis, kernel: list[jax.Array], bias_basis: Basis, bias: list[jax.Array], x: FourierLayout, precision: Any
) -> FourierLayout:
    """Apply a kernel and a bias, both from `expand_bands`."""
    common, first = bands(basis), x[0][0] if isinstance(x[0], list) else x[0][..., 0]
    inputs = zip(*(_analyze(*pair) for pair in zip(common.inputs, x, strict=True)), strict=True)
    outputs = [
        matmul(jnp.concatenate([piece for pieces in band for piece in pieces], axis=-1), matrix, precision)
        for band, matrix in zip(inputs, kernel, strict=True)
    ]
    if common.invariant is not None:  # added before the transform back, a bias costs one pass, not one per plane
        outputs[common.invariant] = add_bias(outputs[common.invariant], bias)
    planes = _synthesize(basis.rep_out, common.outputs, outputs, first)
    if not bias or common.invariant is not None:
        return planes
    rows = _synthesize(basis.rep_out, bands(bias_basis).outputs, bias, bias[0])
    return jax.tree.map(lambda plane, row: add_bias(plane, [row]), planes, rows)


def _analyze(side: Side, part: list[jax.Array] | jax.Array) -> list[list[jax.Array]]:
    """For each band, the part's features in it: pieces to join on the last axis."""
    if isinstance(part, list):
        return [[combine(row, part) for row in side.analysis[band]] for band in side.slices]
    spectrum = jnp.matmul(part, jnp.asarray(side.analysis.T, part.dtype), precision="highest")
    by_position = jax.lax.collapse(spectrum.swapaxes(-1, -2), -2)
    return [[piece] for piece in jax.lax.split(by_position, side.sizes * part.shape[-2], part.ndim - 2)]


def _synthesize(rep: Rep, sides: list[Side], outputs: list[jax.Array], like: jax.Array) -> FourierLayout:
    """Transform the bands' outputs back. The result has the leading axes and the dtype of `like`."""
    widths = np.array([side.sizes * part.channels for side, part in zip(sides, rep.parts, strict=True)])
    by_band = [jnp.split(y, ends[:-1], axis=-1) for y, ends in zip(outputs, widths.cumsum(axis=0).T, strict=True)]
    planes: FourierLayout = []
    for number, (side, part) in enumerate(zip(sides, rep.parts, strict=True)):
        pieces = [(band[number], size) for band, size in zip(by_band, side.sizes.tolist(), strict=True) if size]
        if not pieces:
            zeros = jnp.zeros((*like.shape[:-1], *part.features.shape), like.dtype)
            planes.append(list(jnp.unstack(zeros, axis=-1)) if part.block.dim <= MAX_UNROLLED else zeros)
        elif part.block.dim <= MAX_UNROLLED:
            spectrum = [plane for piece, size in pieces for plane in jnp.split(piece, size, axis=-1)]
            planes.append([combine(row, spectrum) for row in side.synthesis])
        else:
            joined = jnp.concatenate([piece for piece, _ in pieces], axis=-1)
            by_channel = joined.reshape(*joined.shape[:-1], side.sizes.sum(), part.channels).swapaxes(-1, -2)
            planes.append(jnp.matmul(by_channel, jnp.asarray(side.synthesis.T, like.dtype), precision="highest"))
    return planes
