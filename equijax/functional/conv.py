"""The equivariant convolution. A filter is a dense layer's weight from (offsets ⊗ input) to output."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import jax

from equijax.algebra.basis import Basis
from equijax.algebra.images import ImageRep, require_plane
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.errors import InputError, require_choice
from equijax.functional._compute.convolution import Method, arrange, convolve, fastest_method
from equijax.functional._compute.products import add_bias
from equijax.functional._compute.windows import Padding, Window
from equijax.functional.dense import Affine, Dense
from equijax.functional.initializers import Initializer, named_initializer
from equijax.functional.layer import Parameter, Params, hashable
from equijax.support.names import InitName


@dataclass(unsafe_hash=True)
class Conv(Affine):
    """A convolution that is equivariant for all values of its parameters, or refuses its options or its input.

    Maps (..., rows, columns, rep_in.dim) to (..., new rows, new columns, rep_out.dim). Options that are not
    listed here are `Dense`'s.

    Attributes:
        rep_in: How the group acts on the channels of the input.
        rep_out: How the group acts on the channels of the output.
        plane: How the group moves a (row, column) offset from the image's centre.
        kernel_size: One number, or (rows, columns).
        strides: Likewise.
        padding: `SAME`, `VALID`, `CIRCULAR` or numbers of zeros, as in `flax.linen.Conv`.
        method: How to compute it. `auto` picks `native`, `patches` or `banded` for the shapes and the device.
    """

    rep_in: Rep
    rep_out: Rep
    plane: Rep
    kernel_size: int | tuple[int, int] = (3, 3)
    strides: int | tuple[int, int] = 1
    padding: Padding = "SAME"
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: InitName | Initializer = "he"
    bias_init: Initializer = jax.nn.initializers.zeros
    method: Method | Literal["auto"] = "auto"

    def validate(self) -> None:
        self.kernel_size, self.strides, self.padding = hashable((self.kernel_size, self.strides, self.padding))
        require_plane(self.plane, self.rep_in)
        require_choice("method", self.method, ("auto", *get_args(Method)))
        self.filter()

    def window(self) -> Window:
        return Window.checked(self.plane, self.kernel_size, self.strides, self.padding)

    def filter(self) -> Dense:
        """The dense layer from a flattened patch of the input to one pixel of the output."""
        size, init = self.window().size, self.kernel_init
        patch = ImageRep(self.plane, self.rep_in, size).flat
        init = init if callable(init) else named_initializer(init, self.rep_in.dim, self.rep_out.dim)
        return Dense(patch, self.rep_out, self.use_bias, self.space, init, self.bias_init, param_dtype=self.param_dtype)

    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the output, for an input of that many (rows, columns)."""
        return ImageRep(self.plane, self.rep_out, self.window().output_shape(shape))

    def bases(self) -> tuple[Basis, Basis]:
        """Of the filter and of the bias."""
        return self.filter().bases()

    def parameters(self) -> dict[str, Parameter]:
        return self.filter().parameters()

    def plain_params(self, params: Params) -> dict[str, Any]:
        plain = self.filter().plain_params(params)
        return plain | {"kernel": plain["kernel"].reshape(*self.window().size, self.rep_in.dim, -1)}

    def method_for(self, x: jax.Array) -> str:
        require_images(self.rep_in, x.shape)
        return f"{self._method(x)} for {x.shape[-2]} columns"

    def weights(self, params: Params, x: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        require_images(self.rep_in, x.shape)
        window, ([matrix], bias) = self.window(), self.filter().expanded(params, self.computed_in(x, params))
        return arrange(matrix.reshape(*window.size, self.rep_in.dim, -1), window, x.shape, self._method(x)), bias

    def multiply(self, weights: tuple[jax.Array, list[jax.Array]], x: jax.Array) -> jax.Array:
        (kernel, bias), precision = weights, self.precision_for(self.rep_in.group)
        return add_bias(convolve(x.astype(kernel.dtype), kernel, self.window(), self._method(x), precision), bias)

    def _method(self, x: Any) -> Method:
        return fastest_method(self.window(), x.shape, self.rep_out.dim) if self.method == "auto" else self.method


def require_images(channels: Rep, shape: tuple[int, ...]) -> None:
    """Refuse an array shape that is not (..., rows, columns, channels.dim)."""
    if len(shape) < 3 or shape[-1] != channels.dim:
        hint = " Add the channel axis with x[..., None]." * (channels.dim == 1)
        raise InputError(f"Expected images of shape (..., rows, columns, {channels.dim}), got shape {shape}.{hint}")
