"""A policy's dense layer: an ordinary one where there is no symmetry, and otherwise one built on a basis."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep
from equijax.functional._compute.fourier_layout import Features
from equijax.functional._compute.products import add_bias, matmul
from equijax.functional.initializers import Initializer, named_initializer
from equijax.linen import Dense
from equijax.linen.module import reused_weights
from equijax.policies.config import Weights
from equijax.support.names import InitName

FREE = "_free"
"""Ends the name of a relaxed layer's free part, which starts with the name of its equivariant part."""


def dense(
    name: str, rep_in: Rep, rep_out: Rep, x: Any, space: Weights, init: InitName, gain: float = 1.0, dtype: Any = None
) -> Features:
    """Create and apply a layer inside a compact method. `gain` multiplies its first weights."""
    kernel_init = named_initializer(init, rep_in.dim, rep_out.dim, gain)
    if rep_in.group.order == 1:
        return PlainDense(rep_out.dim, kernel_init, dtype, name=name)(x)
    if space == "relaxed":
        free = PlainDense(rep_out.dim, nn.initializers.zeros, dtype, name=name + FREE)
        return Dense(rep_in, rep_out, kernel_init=kernel_init, dtype=dtype, name=name)(x) + free(x)
    return Dense(rep_in, rep_out, space=space, kernel_init=kernel_init, dtype=dtype, name=name).transform(x)


class PlainDense(nn.Module):
    """Flax's `Dense`, with the same parameters. A loop can reuse their copies in a narrower `dtype`."""

    features: int
    kernel_init: Initializer
    dtype: Any = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features), jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.features,), jnp.float32)
        dtype = self.dtype or jnp.result_type(x, kernel)
        if kernel.dtype != dtype:
            kernel, bias = reused_weights(self, "cast", lambda: (kernel.astype(dtype), bias.astype(dtype)))
        return add_bias(matmul(x.astype(dtype), kernel), [bias[None]])
