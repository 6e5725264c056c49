"""Three ways to convolve, with equal results. XLA's own is slow on a CPU for small images, above all under vmap."""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp

from equijax.functional._compute import chex
from equijax.functional._compute.costs import count_rows
from equijax.functional._compute.windows import Axis, Window
from equijax.support.compiling import for_accelerator

Method = Literal["native", "patches", "banded"]

_FEW_CHANNELS = 8
_MOST_PATCH_ENTRIES = 8192
_WIDE_KERNEL = 5
_BATCH_FOR_BANDED = 32


def fastest_method(window: Window, shape: tuple[int, ...], channels_out: int) -> Method:
    """For images (..., rows, columns, channels). benchmarks/convolution.py measures them."""
    if for_accelerator():
        return "native"
    (rows, columns, channels), (height, width) = shape[-3:], window.size
    patch, pixels_out = height * width * channels, math.prod(window.output_shape((rows, columns)))
    if channels < _FEW_CHANNELS and patch <= 4 * channels_out and patch * pixels_out <= _MOST_PATCH_ENTRIES:
        return "patches"
    if width >= _WIDE_KERNEL and max(rows, columns) <= 2 * width and not any(window.margins((rows, columns))[1]):
        # Here XLA's backward pass mostly multiplies zeros. A banded matrix takes a batch to repay its building.
        return "banded" if count_rows(shape[:-3]) >= _BATCH_FOR_BANDED else "patches"
    return "native"


def arrange(kernel: jax.Array, window: Window, shape: tuple[int, ...], method: Method) -> jax.Array:
    """A kernel (rows, columns, in, out) as what `convolve` multiplies images of that shape by."""
    chex.assert_shape(kernel, (*window.size, shape[-1], None))
    if method == "native":
        return kernel
    if method == "banded":  # one matrix takes whole rows of the image to a whole row of the output
        axis, spare = window.axes[1], shape[-2] + sum(window.margins(shape[-3:-1])[1]) - window.size[1]
        shifts = range(0, spare + 1, axis.stride)
        kernel = jnp.concatenate([jnp.pad(kernel, [(0, 0), (n, spare - n), (0, 0), (0, 0)]) for n in shifts], axis=-1)
    return kernel.reshape(-1, kernel.shape[-1])


def convolve(images: jax.Array, arranged: jax.Array, window: Window, method: Method, precision: Any) -> jax.Array:
    """From (..., rows, columns, in) to (..., new rows, new columns, out)."""
    leading, shape = images.shape[:-3], images.shape[-3:-1]
    x, margins = jax.lax.collapse(images[None], 0, -3), window.margins(shape)
    if window.circular or method != "native":
        x, margins = pad(x, window), [(0, 0)] * 2
    if method == "native":
        layouts = ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, arranged, window.strides, margins, None, None, layouts, precision=precision)
        return y.reshape(*leading, *y.shape[1:])
    x = _side_by_side(x, window.axes[1], 2) if method == "patches" else jax.lax.collapse(x, 2)
    y = jnp.matmul(_side_by_side(x, window.axes[0], 1), arranged, precision=precision)
    if method == "banded":
        columns = window.output_shape(shape)[1]
        y = y.reshape(*y.shape[:-1], columns, y.shape[-1] // columns)
    return y.reshape(*leading, *y.shape[1:])


def pad(images: jax.Array, window: Window, fill: float = 0.0) -> jax.Array:
    """(..., rows, columns, channels) with the window's margins."""
    widths = [*[(0, 0)] * (images.ndim - 3), *window.margins(images.shape[-3:-1]), (0, 0)]
    return jnp.pad(images, widths, "wrap") if window.circular else jnp.pad(images, widths, constant_values=fill)


def _side_by_side(x: jax.Array, axis: Axis, number: int) -> jax.Array:
    """For each place of the window along one axis, all that it covers, joined on the last axis."""
    span = x.shape[number] - axis.size + 1
    return jnp.concatenate([jax.lax.slice_in_dim(x, n, n + span, axis.stride, number) for n in range(axis.size)], -1)
