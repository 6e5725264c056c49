"""Whether the Fourier path is faster than the full matrix. Costs are in multiply-adds of a forward pass.

The constants were fitted, forward and backward, on a CPU. benchmarks/dense.py shows how well they choose.
"""

import math
from typing import Any

import numpy as np

from equijax.algebra.basis import Basis
from equijax.algebra.representations import Rep
from equijax.functional._compute.fourier import bands
from equijax.functional._compute.fourier_layout import MAX_UNROLLED
from equijax.support.compiling import for_accelerator

MAX_BLOCK = 256
"""The transform of a larger block would take long to build, and its many bands long to compile."""

_MAX_SKEW = 4
"""The transform amplifies rounding errors by about the square of this."""

_EXPANDING_A_WEIGHT = 8
_SORTING_A_FEATURE = 60
_SHARE_LEFT_IN_PLANES = 0.4
_ACCELERATOR_FACTOR = 16
"""An accelerator multiplies so fast that all else costs more, by about the ratio of their flops per byte."""


def count_rows(leading_shape: tuple[Any, ...]) -> int:
    """A batch's size. A symbolic axis, as under `jax.export`, counts as a typical one."""
    return math.prod(size if isinstance(size, int) else 64 for size in leading_shape)


def fourier_obstacle(basis: Basis) -> str | None:
    """Why the Fourier path cannot serve this basis, if it cannot."""
    blocks = [part.block for rep in (basis.rep_in, basis.rep_out) for part in rep.parts]
    if basis.space != "equivariant":
        return f"weights in the {basis.space} space have no bands"
    if max(block.dim for block in blocks) > MAX_BLOCK:
        return f"a block has more than {MAX_BLOCK} features"
    return "the matrices are far from orthogonal" if max(block.skew for block in blocks) > _MAX_SKEW else None


def fourier_pays(basis: Basis, rows: int, in_planes: bool = False) -> bool:
    """Whether the Fourier path is faster for that many rows.

    `in_planes` says that the features come and go in the Fourier layout.
    """
    reps = (basis.rep_in, basis.rep_out)
    largest = max(part.block.dim for rep in reps for part in rep.parts)
    if largest == 1 or fourier_obstacle(basis):
        return False
    full = basis.rep_in.dim * basis.rep_out.dim
    factor = _ACCELERATOR_FACTOR if for_accelerator() else 1.0
    factor *= _SHARE_LEFT_IN_PLANES if in_planes and largest <= MAX_UNROLLED else 1
    transforms = factor * rows * sum(_transforming(rep) for rep in reps)
    if transforms >= (rows + _EXPANDING_A_WEIGHT) * full:  # spares building the bands
        return False
    common = bands(basis)
    widths_in, widths_out = (
        sum(side.sizes * part.channels for side, part in zip(sides, rep.parts, strict=True))
        for sides, rep in zip((common.inputs, common.outputs), reps, strict=True)
    )
    banded = int(np.dot(widths_in, widths_out))
    launches = len(common.inputs) * len(common.outputs) * len(common.inputs[0].sizes)
    per_launch = 10_000 * largest if largest <= MAX_UNROLLED else 160_000
    cost = transforms + factor * launches * per_launch + (rows + _EXPANDING_A_WEIGHT + largest) * banded
    return cost < (rows + _EXPANDING_A_WEIGHT) * full


def _transforming(rep: Rep) -> int:
    """The cost of transforming one row of features to or from the Fourier bands."""
    each = [7 * block.dim if block.dim <= MAX_UNROLLED else 40 + block.dim for block, _ in rep.parts]
    sorting = _SORTING_A_FEATURE * rep.dim if (np.diff(rep.feature_order) < 0).any() else 0
    return sorting + sum(cost * part.features.size for cost, part in zip(each, rep.parts, strict=True))
