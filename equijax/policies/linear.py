"""A policy's dense layer: Flax's own where there is no symmetry, and otherwise one built on a basis."""

from typing import Any

import flax.linen as nn
import jax

from equijax.algebra.representations import Rep
from equijax.functional._compute.fourier_layout import Features
from equijax.functional._compute.products import matmul
from equijax.functional.initializers import named_initializer
from equijax.linen import Dense
from equijax.policies.config import Weights
from equijax.support.names import InitName

FREE = "_free"
"""Ends the name of a relaxed layer's free part, which starts with the name of its equivariant part."""


def dense(name: str, rep_in: Rep, rep_out: Rep, x: Any, space: Weights, init: InitName, gain: float = 1.0) -> Features:
    """Create and apply a layer inside a compact method. `gain` multiplies its first weights."""
    kernel_init = named_initializer(init, rep_in.dim, rep_out.dim, gain)
    if rep_in.group.order == 1:
        layer = nn.Dense(rep_out.dim, kernel_init=kernel_init, dot_general=_dot_general, name=name)
        return layer(x)
    if space == "relaxed":
        free = nn.Dense(rep_out.dim, kernel_init=nn.initializers.zeros, dot_general=_dot_general, name=name + FREE)
        return Dense(rep_in, rep_out, kernel_init=kernel_init, name=name)(x) + free(x)
    return Dense(rep_in, rep_out, space=space, kernel_init=kernel_init, name=name).transform(x)


def _dot_general(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return matmul(x, kernel)
