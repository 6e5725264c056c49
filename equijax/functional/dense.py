"""The equivariant dense layer."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp

from equijax.algebra.basis import Basis, layer_basis, layer_bias_basis
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.errors import InputError, require_bool, require_choice
from equijax.functional._compute.costs import count_rows, fourier_obstacle, fourier_pays
from equijax.functional._compute.fourier_layout import Features, from_positions, to_array, to_planes
from equijax.functional._compute.kernels import expand, expand_bands, expand_by_position
from equijax.functional._compute.products import add_bias, in_bands, matmul
from equijax.functional.initializers import Initializer, initial_coefficients, named_initializer
from equijax.functional.layer import Layer, Numerics, Parameter, Params
from equijax.support.names import InitName


class Affine(Layer, Numerics):
    """A layer that expands its coefficients to weights, and then multiplies. A loop can expand just once."""

    def method_for(self, x: Any) -> str:
        """The name of the fastest way to multiply this input. A wrong input is refused."""
        raise NotImplementedError

    def weights(self, params: Params, x: Any) -> Any:
        """What `multiply` needs for inputs with this method."""
        raise NotImplementedError

    def multiply(self, weights: Any, x: Any) -> Any:
        raise NotImplementedError

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        return self.multiply(self.weights(params, x), x)


@dataclass(unsafe_hash=True)
class Dense(Affine):
    """A dense layer that is equivariant for all values of its parameters.

    Maps (..., rep_in.dim) to (..., rep_out.dim). Its parameters `kernel` and `bias` are the coefficients
    of `weight_basis` and `bias_basis`. A space of rank 0 adds no parameter.

    Attributes:
        rep_in: How the group acts on the input.
        rep_out: How the group acts on the output.
        use_bias: Whether to add a bias.
        space: `equivariant`, or one of the ablations `nullspace` and `random`, which are not equivariant.
        kernel_init: `he`, `xavier` or a Flax initialiser. Linen and NNX also take it as `init`.
        bias_init: A Flax initialiser.
        method: How to multiply: by the `full` matrix, or band by band in the group's `fourier` basis. `auto`
            picks the faster for the shapes. The parameters are the same, and so is the output, up to rounding.
    """

    rep_in: Rep
    rep_out: Rep
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: InitName | Initializer = "he"
    bias_init: Initializer = jax.nn.initializers.zeros
    method: Literal["auto", "full", "fourier"] = "auto"

    def validate(self) -> None:
        require_bool("use_bias", self.use_bias)
        require_choice("method", self.method, ("auto", "full", "fourier"))
        if self.method == "fourier" and (obstacle := fourier_obstacle(self.bases()[0])):
            raise InputError(f'The Fourier path cannot serve this layer: {obstacle}. Use method="auto".')
        if not callable(self.bias_init):
            raise InputError(f"bias_init must be a Flax initialiser, such as zeros, got {self.bias_init!r}.")
        if not self.parameters():
            raise InputError(
                f"The only {self.space} map from {self.rep_in} to {self.rep_out} is zero, so this layer could "
                "never output anything else. Put a regular representation and an activation between the two."
            )

    def bases(self) -> tuple[Basis, Basis]:
        """Of the kernel and of the bias."""
        return layer_basis(self.rep_in, self.rep_out, self.space), layer_bias_basis(self.rep_out, self.space)

    def parameters(self) -> dict[str, Parameter]:
        (basis, bias_basis), init = self.bases(), self.kernel_init
        init = init if callable(init) else named_initializer(init, self.rep_in.dim, self.rep_out.dim)
        wanted = [("kernel", basis, init), *[("bias", bias_basis, self.bias_init)] * self.use_bias]
        return {
            name: Parameter(own.rank, partial(initial_coefficients, basis=own, initializer=how, dtype=self.param_dtype))
            for name, own, how in wanted
            if own.rank
        }

    def plain_params(self, params: Params) -> dict[str, Any]:
        [kernel], bias = self.expanded(params, jnp.result_type(*params.values(), jnp.float32))
        row = bias[0][0] if bias else jnp.zeros(self.rep_out.dim, kernel.dtype)
        return {"kernel": kernel, "bias": row} if self.use_bias else {"kernel": kernel}

    def method_for(self, x: Features) -> str:
        if isinstance(x, list):
            return "fourier"
        self.rep_in.require_features(x.shape)
        rows = count_rows(x.shape[:-1])
        if self.method == "fourier" or (self.method == "auto" and fourier_pays(self.bases()[0], rows)):
            return "fourier"
        # Either the kernel's columns or the output's must be put in order. Sort the smaller.
        return "by position" if rows <= self.rep_in.dim else "full"

    def weights(self, params: Params, x: Features) -> tuple[list[jax.Array], list[jax.Array]]:
        return self.expanded(params, self.computed_in(x, params), self.method_for(x))

    def expanded(self, params: Params, dtype: Any, method: str = "full") -> tuple[list[jax.Array], list[jax.Array]]:
        """The kernel's matrices and the bias's rows: one of each, or one per Fourier band."""
        self.require_params(params)

        def matrices(basis: Basis, coefficients: jax.Array) -> list[jax.Array]:
            exact = jnp.asarray(coefficients, jnp.promote_types(dtype, jnp.float32))
            if method == "fourier":
                return [matrix.astype(dtype) for matrix in expand_bands(basis, exact)]
            return [(expand if method == "full" else expand_by_position)(basis, exact).astype(dtype)]

        basis, bias_basis = self.bases()
        bias = matrices(bias_basis, params["bias"]) if "bias" in params else []
        return matrices(basis, params.get("kernel", jnp.zeros(0))), bias

    def multiply(self, weights: tuple[list[jax.Array], list[jax.Array]], x: Features) -> Features:
        (basis, bias_basis), (kernel, bias) = self.bases(), weights
        precision = self.precision_for(self.rep_in.group)
        x = jax.tree.map(lambda array: array.astype([*kernel, *bias][0].dtype), x)
        if isinstance(x, list):
            return in_bands(basis, kernel, bias_basis, bias, x, precision)
        if (method := self.method_for(x)) == "fourier":
            return to_array(self.rep_out, self.multiply(weights, to_planes(self.rep_in, x)))
        y = add_bias(matmul(x, kernel[0], precision), bias)
        return y if method == "full" else from_positions(self.rep_out, y)
