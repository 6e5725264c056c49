"""Equivariance checks, for your own code and for ours."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError


def equivariance_errors(
    function: Callable[[Any], Any], rep_in: Rep, rep_out: Rep, x: Any = None, *, seed: int = 0
) -> np.ndarray:
    """(order,): for each g, the largest |f(g·x) − g·f(x)|, relative to the largest |f| over all g·x.

    `x` has shape (..., rep_in.dim), and defaults to 32 standard normal rows drawn from `seed`.
    Products run at the highest precision, since a GPU's default would hide errors below 1e-3.
    """
    group = common_group(rep_in, rep_out)
    if x is None:
        x = jax.random.normal(jax.random.key(seed), (32, rep_in.dim))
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
    rep_in: Rep,
    rep_out: Rep,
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
