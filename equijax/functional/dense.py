"""The equivariant dense layer, and the base of the layers that are made of several."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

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
from equijax.functional.initializers import Initializer, KernelInit, initial_coefficients, named_initializer
from equijax.functional.layer import Layer, Numerics, Parameter, Params, complete_docstring
from equijax.support.compiling import for_accelerator

DenseMethod = Literal["auto", "full", "fourier"]

Weights = tuple[list[jax.Array], list[jax.Array]]
"""A kernel's matrices and a bias's rows: one of each, or one for each Fourier band. Without a bias there is no row."""


@complete_docstring
@dataclass(unsafe_hash=True)
class Dense(Layer, Numerics):
    """A dense layer that is equivariant for all values of its parameters.

    It maps (..., rep_in.dim) to (..., rep_out.dim). Its parameters `kernel` and `bias` are flat vectors: the
    coefficients of `weight_basis` and `bias_basis`. Where such a basis is empty, the parameter is left out.

    Args:
        rep_in: How the group acts on the input.
        rep_out: How the group acts on the output.
        use_bias: Whether to add a bias.
        space: `equivariant`, or one of the ablations `nullspace` and `random`, which are not equivariant.
        kernel_init: `he`, `xavier` or a Flax initialiser.
        bias_init: A Flax initialiser.
        method: How to multiply: by the `full` matrix, or by its diagonal blocks in the group's `fourier` basis.
            `auto` picks the faster for the shapes. The parameters are the same, and so is the output up to rounding.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.Dense(rep, rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.forward(layer.init_params(jax.random.key(0)), x).shape
        (5, 4)
    """

    rep_in: Rep
    rep_out: Rep
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: KernelInit = "he"
    bias_init: Initializer = jax.nn.initializers.zeros
    method: DenseMethod = "auto"

    def validate(self) -> None:
        require_bool("use_bias", self.use_bias)
        require_choice("method", self.method, get_args(DenseMethod))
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
        """The basis of the kernel and the basis of the bias."""
        return layer_basis(self.rep_in, self.rep_out, self.space), layer_bias_basis(self.rep_out, self.space)

    def parameters(self) -> dict[str, Parameter]:
        (basis, bias_basis), init = self.bases(), self.kernel_init
        init = init if callable(init) else named_initializer(init, self.rep_in.dim, self.rep_out.dim)
        wanted = [("kernel", basis, init)]
        if self.use_bias:
            wanted.append(("bias", bias_basis, self.bias_init))
        return {
            name: Parameter(own.rank, partial(initial_coefficients, basis=own, initializer=how, dtype=self.param_dtype))
            for name, own, how in wanted
            if own.rank
        }

    def plain_params(self, params: Params) -> dict[str, Any]:
        [kernel], bias = self.expanded(params, jnp.result_type(*params.values(), jnp.float32))
        row = bias[0][0] if bias else jnp.zeros(self.rep_out.dim, kernel.dtype)
        return {"kernel": kernel, "bias": row} if self.use_bias else {"kernel": kernel}

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        return self.apply_weights(self.weights(params, x), x)

    def method_for(self, x: Features) -> str:
        if isinstance(x, list):
            return "fourier"
        self.rep_in.require_features(x.shape)
        rows = count_rows(x.shape[:-1])
        if self.method == "fourier" or (self.method == "auto" and fourier_pays(self.bases()[0], rows)):
            return "fourier"
        # Either the kernel's columns or the output's must be put in order. Sort the smaller.
        return "by position" if rows <= self.rep_in.dim and not for_accelerator() else "full"

    def weights(self, params: Params, x: Features) -> Weights:
        return self.expanded(params, self.computed_in(x, params), self.method_for(x))

    def expanded(self, params: Params, dtype: Any, method: str = "full") -> Weights:
        """The weights that the coefficients in `params` stand for, laid out for that method."""
        self.require_params(params)

        def matrices(basis: Basis, coefficients: jax.Array) -> list[jax.Array]:
            exact = jnp.asarray(coefficients, jnp.promote_types(dtype, jnp.float32))
            if method == "fourier":
                return [matrix.astype(dtype) for matrix in expand_bands(basis, exact)]
            return [(expand if method == "full" else expand_by_position)(basis, exact).astype(dtype)]

        basis, bias_basis = self.bases()
        bias = matrices(bias_basis, params["bias"]) if "bias" in params else []
        if method != "fourier" and not for_accelerator():
            # Without this, XLA expands the bias anew for every row, and sums its gradient block by block.
            bias = jax.lax.optimization_barrier(bias)
        return matrices(basis, params.get("kernel", jnp.zeros(0))), bias

    def apply_weights(self, weights: Weights, x: Features) -> Any:
        (basis, bias_basis), (kernel, bias) = self.bases(), weights
        precision = self.precision_for(self.rep_in.group)
        dtype = (kernel or bias)[0].dtype
        x = jax.tree.map(lambda array: array.astype(dtype), x)
        if isinstance(x, list):
            return in_bands(basis, kernel, bias_basis, bias, x, precision)
        if (method := self.method_for(x)) == "fourier":
            return to_array(self.rep_out, self.apply_weights(weights, to_planes(self.rep_in, x)))
        y = add_bias(matmul(x, kernel[0], precision), bias)
        return y if method == "full" else from_positions(self.rep_out, y)


class Composite(Layer, Numerics):
    """A layer that is made of dense ones. Their parameters are its own, under the names LAYER_kernel and LAYER_bias."""

    def dense_layers(self) -> dict[str, Dense]:
        """The dense layers by name."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Parameter]:
        return {
            f"{layer_name}_{name}": parameter
            for layer_name, layer in self.dense_layers().items()
            for name, parameter in layer.parameters().items()
        }

    def plain_params(self, params: Params) -> dict[str, Any]:
        return {name: layer.plain_params(own) for name, (layer, own) in self._with_params(params).items()}

    def _with_params(self, params: Params) -> dict[str, tuple[Dense, Params]]:
        """Each dense layer by name, with its share of the parameters."""
        self.require_params(params)
        return {
            layer_name: (layer, {name: params[f"{layer_name}_{name}"] for name in layer.parameters()})
            for layer_name, layer in self.dense_layers().items()
        }

    def _dense(self, rep_in: Rep, rep_out: Rep, use_bias: bool, kernel_init: KernelInit, kind: type = Dense) -> Dense:
        numerics = {"dtype": self.dtype, "param_dtype": self.param_dtype, "precision": self.precision}
        return kind(rep_in, rep_out, use_bias, kernel_init=kernel_init, **numerics)
