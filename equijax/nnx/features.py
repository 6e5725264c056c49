"""The NNX layers that keep their input's shape and representation."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from equijax import functional
from equijax.algebra.representations import Rep
from equijax.functional.activation import Function
from equijax.functional.layer import documented_like
from equijax.nnx.module import ConstructorSignature, LayerModule


@documented_like(functional.Activation)
class Activation(LayerModule):
    """`equijax.functional.Activation` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.Activation(rep, "relu")
        >>> x = jax.numpy.ones((5, 4))
        >>> layer(x).shape
        (5, 4)
    """

    layer: functional.Activation

    def __init__(self, rep: Rep, function: Function = "relu", *, rngs: nnx.Rngs | None = None) -> None:
        super().__init__(functional.Activation(rep, function), rngs)


@documented_like(functional.LayerNorm)
class LayerNorm(LayerModule):
    """`equijax.functional.LayerNorm` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.LayerNorm(rep, rngs=nnx.Rngs(0))
        >>> x = jax.numpy.ones((5, 4))
        >>> layer(x).shape
        (5, 4)
    """

    layer: functional.LayerNorm

    def __init__(
        self,
        rep: Rep,
        epsilon: float = 1e-6,
        use_bias: bool = True,
        use_scale: bool = True,
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        precision: Any = None,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        layer = functional.LayerNorm(
            rep, epsilon, use_bias, use_scale, dtype=dtype, param_dtype=param_dtype, precision=precision
        )
        super().__init__(layer, rngs)


@documented_like(functional.Dropout)
class Dropout(nnx.Dropout):
    """`equijax.functional.Dropout` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> y = ej.nnx.Dropout(rep, 0.5, rngs=nnx.Rngs(0))(jax.numpy.ones((5, 4)))
        >>> bool((y[:, 0] == y[:, 1]).all())  # the two features of a block are dropped together
        True
    """

    __signature__ = ConstructorSignature()

    def __init__(
        self,
        rep: Rep,
        rate: float,
        broadcast_dims: Sequence[int] = (),
        *,
        deterministic: bool = False,
        rng_collection: str = "dropout",
        rngs: nnx.Rngs | nnx.RngStream | None = None,
    ) -> None:
        self.layer = functional.Dropout(rep, rate, broadcast_dims)
        super().__init__(rate, deterministic=deterministic, rng_collection=rng_collection, rngs=rngs)

    def __call__(
        self,
        inputs: ArrayLike,
        *,
        deterministic: bool | None = None,
        rngs: nnx.Rngs | nnx.RngStream | jax.Array | None = None,
    ) -> jax.Array:
        """Apply dropout to (..., rep.dim). `deterministic` and `rngs` are those of `flax.nnx.Dropout`."""
        drop = super().__call__
        return self.layer.masked(inputs, lambda ones: drop(ones, deterministic=deterministic, rngs=rngs))
