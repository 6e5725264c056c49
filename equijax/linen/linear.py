"""The Linen layers that learn linear maps."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from equijax import functional
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.functional._compute.windows import Padding, Size, Window
from equijax.functional.activation import Function
from equijax.functional.conv import ConvMethod
from equijax.functional.dense import DenseMethod
from equijax.functional.initializers import Initializer, KernelInit
from equijax.functional.layer import documented_like
from equijax.linen.module import LayerModule, Module


@documented_like(functional.Dense)
class Dense(LayerModule, Module):
    """`equijax.functional.Dense` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.Dense(rep, rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.apply(layer.init(jax.random.key(0), x), x).shape
        (5, 4)
    """

    rep_in: Rep
    rep_out: Rep
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: KernelInit = "he"
    bias_init: Initializer = jax.nn.initializers.zeros
    method: DenseMethod = "auto"
    _: KW_ONLY
    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    @cached_property
    def layer(self) -> functional.Dense:
        return functional.Dense(
            self.rep_in,
            self.rep_out,
            self.use_bias,
            self.space,
            self.kernel_init,
            self.bias_init,
            self.method,
            dtype=self.dtype,
            param_dtype=self.param_dtype,
            precision=self.precision,
        )

    def __call__(self, x: ArrayLike) -> jax.Array:
        """Map (..., rep_in.dim) to (..., rep_out.dim)."""
        return self.transform(jnp.asarray(x))

    @nn.compact
    def transform(self, x: Any) -> Any:
        """Apply the layer to an array, or to features in the Fourier layout. The output has the input's layout."""
        return self.apply_expanded(self.layer, x)


@documented_like(functional.Conv)
class Conv(LayerModule, Module):
    """`equijax.functional.Conv` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.linen.Conv(rep, rep, plane, kernel_size=3, padding="VALID")
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.apply(layer.init(jax.random.key(0), x), x).shape
        (4, 4, 4)
    """

    rep_in: Rep
    rep_out: Rep
    plane: Rep
    kernel_size: Size = (3, 3)
    strides: Size = 1
    padding: Padding = "SAME"
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: KernelInit = "he"
    bias_init: Initializer = jax.nn.initializers.zeros
    method: ConvMethod = "auto"
    _: KW_ONLY
    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    @cached_property
    def layer(self) -> functional.Conv:
        return functional.Conv(
            self.rep_in,
            self.rep_out,
            self.plane,
            self.kernel_size,
            self.strides,
            self.padding,
            self.use_bias,
            self.space,
            self.kernel_init,
            self.bias_init,
            self.method,
            dtype=self.dtype,
            param_dtype=self.param_dtype,
            precision=self.precision,
        )

    @nn.compact
    def __call__(self, x: ArrayLike) -> jax.Array:
        """Map (..., rows, columns, rep_in.dim) to (..., new rows, new columns, rep_out.dim)."""
        return self.apply_expanded(self.layer, jnp.asarray(x))

    @nn.nowrap
    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the output for an input of `shape` (rows, columns)."""
        return self.layer.image_out(shape)

    @nn.nowrap
    def window(self) -> Window:
        """The filter's size, strides and padding."""
        return self.layer.window()


@documented_like(functional.MLP)
class MLP(LayerModule, Module):
    """`equijax.functional.MLP` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.MLP(rep, rep, hidden=(2,))
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.apply(layer.init(jax.random.key(0), x), x).shape
        (5, 4)
    """

    rep_in: Rep
    rep_out: Rep
    hidden: Sequence[int | Rep] = (32, 32)
    activation: Function = "relu"
    use_bias: bool = True
    kernel_init: KernelInit = "he"
    _: KW_ONLY
    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    @cached_property
    def layer(self) -> functional.MLP:
        return functional.MLP(
            self.rep_in,
            self.rep_out,
            self.hidden,
            self.activation,
            self.use_bias,
            self.kernel_init,
            dtype=self.dtype,
            param_dtype=self.param_dtype,
            precision=self.precision,
        )
