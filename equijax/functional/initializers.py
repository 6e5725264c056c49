"""Initial coefficients that give a layer's output the variance that the initialiser promises."""

import functools
import math
from collections.abc import Callable
from typing import Any, cast, get_args

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import Basis
from equijax.errors import InputError, require_choice
from equijax.support.names import InitName

Initializer = Callable[..., jax.Array]
"""As in Flax: `(key, shape, dtype) -> array`."""

KernelInit = InitName | Initializer


def unit_variance(key: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
    """A normal initialiser that keeps the input's variance. Unlike JAX's own, which are closures, it can be pickled."""
    return jax.random.normal(key, shape, dtype) / shape[0] ** 0.5


def named_initializer(name: InitName, dim_in: int, dim_out: int, gain: float = 1.0) -> Initializer:
    """A normal initialiser for a layer with that many features, equivariant or plain.

    Unit-variance inputs give outputs of variance 2 under `he`, and 2 dim_in / (dim_in + dim_out) under
    `xavier`. `gain` multiplies the weights.
    """
    require_choice("init", name, get_args(InitName))
    variance = 2.0 if name == "he" else 2 * dim_in / (dim_in + dim_out)
    return jax.nn.initializers.variance_scaling(variance * gain**2, "fan_in", "normal")


def initial_coefficients(key: jax.Array, basis: Basis, initializer: Initializer, dtype: Any = jnp.float32) -> jax.Array:
    """(basis.rank,): coefficients, drawn for each part of the output by itself.

    The initialiser sees the shape (coefficients per output channel, output channels). An orthonormal basis
    spreads each coefficient over a block's features, which the factor √(block dim) undoes.
    """
    pieces = []
    for number, (part, links) in enumerate(zip(basis.rep_out.parts, basis.links, strict=True)):
        if fan_in := (links[-1].stop - links[0].start) // part.channels:
            part_key = jax.random.fold_in(key, number) if number else key
            drawn = initializer(part_key, (fan_in, part.channels), dtype)
            if not isinstance(drawn, jax.Array | np.ndarray):
                raise InputError(
                    f"An initialiser must return an array, got a {type(drawn).__name__}. Coefficients have no axes to "
                    "partition: leave them replicated, and shard the batch or an ensemble."
                )
            pieces.append(drawn.ravel() * math.sqrt(part.block.dim))
    return jnp.concatenate(pieces)


def accept_init[Constructor: Callable[..., None]](constructor: Constructor) -> Constructor:
    """Make a constructor take `init=` as another name for `kernel_init=`, and refuse the two together."""

    @functools.wraps(constructor)
    def construct(*args: Any, init: KernelInit | None = None, **options: Any) -> None:
        if init is not None:
            if "kernel_init" in options:
                raise InputError("init and kernel_init are two names for one option. Give only one.")
            options["kernel_init"] = init
        constructor(*args, **options)

    return cast(Constructor, construct)
