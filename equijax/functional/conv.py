"""The equivariant convolution. A filter is a dense layer's weight from (offsets ⊗ input) to output."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp

from equijax.algebra.basis import Basis
from equijax.algebra.images import ImageRep, require_plane
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.errors import InputError, require_choice
from equijax.functional._compute.convolution import Method, arrange, convolve, fastest_method
from equijax.functional._compute.products import add_bias
from equijax.functional._compute.windows import Padding, Size, Window
from equijax.functional.dense import Dense
from equijax.functional.initializers import Initializer, KernelInit, named_initializer
from equijax.functional.layer import Layer, Numerics, Parameter, Params, complete_docstring, hashable

ConvMethod = Literal["auto", Method]


@complete_docstring
@dataclass(unsafe_hash=True)
class Conv(Layer, Numerics):
    """A convolution that is equivariant for all values of its parameters.

    It maps (..., rows, columns, rep_in.dim) to (..., new rows, new columns, rep_out.dim). A kernel, stride, padding
    or image size that would break the symmetry is refused, with sizes that work.

    Args:
        rep_in: How the group acts on the channels of the input.
        rep_out: How the group acts on the channels of the output.
        plane: How the group moves a (row, column) offset from the image's centre.
        kernel_size: The filter's size, as one number or (rows, columns).
        strides: The step between windows, as one number or (rows, columns).
        padding: `SAME`, `VALID`, `CIRCULAR` or numbers of zeros, as in `flax.linen.Conv`.
        use_bias: Whether to add a bias.
        space: The space of weights, as in `Dense`.
        kernel_init: The filter's initialiser, as in `Dense`.
        bias_init: A Flax initialiser.
        method: How to compute it. `auto` picks `native`, `patches` or `banded` for the shapes and the device.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.functional.Conv(rep, rep, plane, kernel_size=3, padding="VALID")
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.forward(layer.init_params(jax.random.key(0)), x).shape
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

    def validate(self) -> None:
        self.kernel_size, self.strides, self.padding = hashable((self.kernel_size, self.strides, self.padding))
        require_plane(self.plane, self.rep_in)
        require_choice("method", self.method, get_args(ConvMethod))
        self.filter()

    def window(self) -> Window:
        """The filter's size, strides and padding, checked against the symmetry."""
        return Window.checked(self.plane, self.kernel_size, self.strides, self.padding)

    def filter(self) -> Dense:
        """The dense layer from a flattened patch of the input to one pixel of the output."""
        size, init = self.window().size, self.kernel_init
        patch = ImageRep(self.plane, self.rep_in, size).flat
        init = init if callable(init) else named_initializer(init, self.rep_in.dim, self.rep_out.dim)
        return Dense(patch, self.rep_out, self.use_bias, self.space, init, self.bias_init, param_dtype=self.param_dtype)

    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the layer's output.

        Args:
            shape: The (rows, columns) of the input.

        Returns:
            The `ImageRep` of the output, whose `shape` is the output's (rows, columns).

        Example:
            >>> import equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])
            >>> ej.functional.Conv(rep, rep, plane, strides=2).image_out((9, 9)).shape
            (5, 5)
        """
        return ImageRep(self.plane, self.rep_out, self.window().output_shape(shape))

    def bases(self) -> tuple[Basis, Basis]:
        """The basis of the filter and the basis of the bias."""
        return self.filter().bases()

    def parameters(self) -> dict[str, Parameter]:
        return self.filter().parameters()

    def plain_params(self, params: Params) -> dict[str, Any]:
        plain = self.filter().plain_params(params)
        return plain | {"kernel": plain["kernel"].reshape(*self.window().size, self.rep_in.dim, -1)}

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        return self.apply_weights(self.weights(params, x), x)

    def method_for(self, x: jax.Array) -> str:
        require_images(self.rep_in, x.shape)
        return f"{self._method(x)} for {x.shape[-2]} columns"

    def weights(self, params: Params, x: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        require_images(self.rep_in, x.shape)
        window, ([matrix], bias) = self.window(), self.filter().expanded(params, self.computed_in(x, params))
        return arrange(matrix.reshape(*window.size, self.rep_in.dim, -1), window, x.shape, self._method(x)), bias

    def apply_weights(self, weights: tuple[jax.Array, list[jax.Array]], x: jax.Array) -> jax.Array:
        (kernel, bias), precision = weights, self.precision_for(self.rep_in.group)
        return add_bias(convolve(x.astype(kernel.dtype), kernel, self.window(), self._method(x), precision), bias)

    def _method(self, x: Any) -> Method:
        return fastest_method(self.window(), x.shape, self.rep_out.dim) if self.method == "auto" else self.method


def require_images(channels: Rep, shape: tuple[int, ...]) -> None:
    """Refuse an array shape that is not (..., rows, columns, channels.dim)."""
    if len(shape) < 3 or shape[-1] != channels.dim:
        hint = " Add the channel axis with x[..., None]." if channels.dim == 1 else ""
        raise InputError(f"Expected images of shape (..., rows, columns, {channels.dim}), got shape {shape}.{hint}")
