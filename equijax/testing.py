"""Equivariance checks, for your own code and for ours."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError


def equivariance_errors(
    function: Callable[[Any], Any], rep_in: Rep | ImageRep, rep_out: Rep | ImageRep, x: Any = None, *, seed: int = 0
) -> np.ndarray:
    """(order,): for each g, the largest |f(g·x) − g·f(x)|, relative to the largest |f| over all g·x.

    `x` defaults to 32 standard normal vectors or images, drawn from `seed`.
    Products run at the highest precision, since a GPU's default would hide errors below 1e-3.
    """
    group = common_group(channels_of(rep_in), channels_of(rep_out))
    if x is None:
        pixels = rep_in.shape if isinstance(rep_in, ImageRep) else ()
        x = jax.random.normal(jax.random.key(seed), (32, *pixels, channels_of(rep_in).dim))
    errors, size = [], np.finfo(float).tiny
    with jax.default_matmul_precision("highest"), np.errstate(invalid="ignore"):
        if not hasattr(y := function(x), "shape"):
            raise InputError(f"The function must return one array, got a {type(y).__name__}. Check each part in turn.")
        y = np.asarray(y, np.float64)
        for g in range(group.order):
            moved = np.asarray(function(rep_in.act(g, x)), np.float64)
            errors.append(np.abs(moved - rep_out.act(g, y)).max())
            size = max(size, np.abs(moved).max())
        return np.array(errors) / size


def assert_equivariant(
    function: Callable[[Any], Any],
    rep_in: Rep | ImageRep,
    rep_out: Rep | ImageRep,
    x: Any = None,
    *,
    tolerance: float = 1e-5,
    seed: int = 0,
) -> None:
    """Raise AssertionError unless `function` commutes with every element, by `equivariance_errors`.

    For invariance, return (..., 1) and pass `trivial(group)` as `rep_out`.
    """
    errors = equivariance_errors(function, rep_in, rep_out, x, seed=seed)
    if not np.isfinite(errors).all():
        raise AssertionError("Cannot confirm equivariance: the function's output is not finite.")
    if errors.max() > tolerance:
        raise AssertionError(
            f"Not equivariant: element {errors.argmax()} of {rep_in.group} gives a relative error of "
            f"{errors.max():.3g}, above the tolerance of {tolerance:g}."
        )
