"""The NNX layers that learn linear maps."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from equijax import functional
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.functional._compute.windows import Padding, Size
from equijax.functional.activation import Function
from equijax.functional.conv import ConvMethod
from equijax.functional.dense import DenseMethod
from equijax.functional.initializers import Initializer, KernelInit, accept_init
from equijax.functional.layer import documented_like
from equijax.nnx.module import LayerModule


@documented_like(functional.Dense)
class Dense(LayerModule):
    """`equijax.functional.Dense` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.Dense(rep, rep, rngs=nnx.Rngs(0))
        >>> x = jax.numpy.ones((5, 4))
        >>> layer(x).shape
        (5, 4)
    """

    layer: functional.Dense

    @accept_init
    def __init__(
        self,
        rep_in: Rep,
        rep_out: Rep,
        use_bias: bool = True,
        space: Space = "equivariant",
        kernel_init: KernelInit = "he",
        bias_init: Initializer = jax.nn.initializers.zeros,
        method: DenseMethod = "auto",
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        precision: Any = None,
        init: KernelInit | None = None,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        layer = functional.Dense(
            rep_in,
            rep_out,
            use_bias,
            space,
            kernel_init,
            bias_init,
            method,
            dtype=dtype,
            param_dtype=param_dtype,
            precision=precision,
        )
        super().__init__(layer, rngs)


@documented_like(functional.Conv)
class Conv(LayerModule):
    """`equijax.functional.Conv` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.nnx.Conv(rep, rep, plane, kernel_size=3, padding="VALID", rngs=nnx.Rngs(0))
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer(x).shape
        (4, 4, 4)
    """

    layer: functional.Conv

    @accept_init
    def __init__(
        self,
        rep_in: Rep,
        rep_out: Rep,
        plane: Rep,
        kernel_size: Size = (3, 3),
        strides: Size = 1,
        padding: Padding = "SAME",
        use_bias: bool = True,
        space: Space = "equivariant",
        kernel_init: KernelInit = "he",
        bias_init: Initializer = jax.nn.initializers.zeros,
        method: ConvMethod = "auto",
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        precision: Any = None,
        init: KernelInit | None = None,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        layer = functional.Conv(
            rep_in,
            rep_out,
            plane,
            kernel_size,
            strides,
            padding,
            use_bias,
            space,
            kernel_init,
            bias_init,
            method,
            dtype=dtype,
            param_dtype=param_dtype,
            precision=precision,
        )
        super().__init__(layer, rngs)

    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the output for an input of `shape` (rows, columns)."""
        return self.layer.image_out(shape)


@documented_like(functional.MLP)
class MLP(LayerModule):
    """`equijax.functional.MLP` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.MLP(rep, rep, hidden=(2,), rngs=nnx.Rngs(0))
        >>> x = jax.numpy.ones((5, 4))
        >>> layer(x).shape
        (5, 4)
    """

    layer: functional.MLP

    @accept_init
    def __init__(
        self,
        rep_in: Rep,
        rep_out: Rep,
        hidden: Sequence[int | Rep] = (32, 32),
        activation: Function = "relu",
        use_bias: bool = True,
        kernel_init: KernelInit = "he",
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        precision: Any = None,
        init: KernelInit | None = None,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        layer = functional.MLP(
            rep_in,
            rep_out,
            hidden,
            activation,
            use_bias,
            kernel_init,
            dtype=dtype,
            param_dtype=param_dtype,
            precision=precision,
        )
        super().__init__(layer, rngs)
