"""The Linen layers that keep their input's shape and representation."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from equijax import functional
from equijax.algebra.representations import Rep
from equijax.functional.activation import Function
from equijax.functional.layer import documented_like
from equijax.linen.module import LayerModule


@documented_like(functional.Activation)
class Activation(LayerModule):
    """`equijax.functional.Activation` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.Activation(rep, "relu")
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.apply({}, x).shape
        (5, 4)
    """

    rep: Rep
    function: Function = "relu"

    @cached_property
    def layer(self) -> functional.Activation:
        return functional.Activation(self.rep, self.function)


@documented_like(functional.LayerNorm)
class LayerNorm(LayerModule):
    """`equijax.functional.LayerNorm` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.LayerNorm(rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.apply(layer.init(jax.random.key(0), x), x).shape
        (5, 4)
    """

    rep: Rep
    epsilon: float = 1e-6
    use_bias: bool = True
    use_scale: bool = True
    _: KW_ONLY
    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    @cached_property
    def layer(self) -> functional.LayerNorm:
        return functional.LayerNorm(
            self.rep,
            self.epsilon,
            self.use_bias,
            self.use_scale,
            dtype=self.dtype,
            param_dtype=self.param_dtype,
            precision=self.precision,
        )


@documented_like(functional.Dropout)
class Dropout(LayerModule):
    """`equijax.functional.Dropout` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.Dropout(rep, 0.5, deterministic=False)
        >>> y = layer.apply({}, jax.numpy.ones((5, 4)), rngs={"dropout": jax.random.key(0)})
        >>> bool((y[:, 0] == y[:, 1]).all())  # the two features of a block are dropped together
        True
    """

    rep: Rep
    rate: float
    broadcast_dims: Sequence[int] = ()
    deterministic: bool | None = None
    rng_collection: str = "dropout"

    @cached_property
    def layer(self) -> functional.Dropout:
        return functional.Dropout(self.rep, self.rate, self.broadcast_dims)

    @nn.compact
    def __call__(self, x: ArrayLike, deterministic: bool | None = None, rng: jax.Array | None = None) -> jax.Array:
        """Apply dropout to (..., rep.dim). `deterministic` and `rng` are those of `flax.linen.Dropout`."""
        plain = nn.Dropout(self.rate, deterministic=self.deterministic, rng_collection=self.rng_collection)
        return self.layer.masked(x, lambda ones: plain(ones, deterministic, rng))
