"""Layers that are made of dense ones: a multilayer perceptron and a recurrent cell."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep, common_group, regular
from equijax.errors import InputError, require_integer
from equijax.functional.activation import Activation, Function
from equijax.functional.dense import Dense
from equijax.functional.initializers import Initializer
from equijax.functional.layer import Layer, Numerics, Parameter, Params
from equijax.support.names import InitName


def unit_variance(key: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
    """Unlike the closures that JAX's initialisers are, this can be pickled."""
    return jax.random.normal(key, shape, dtype) / shape[0] ** 0.5


class Composite(Layer, Numerics):
    """Its parameters are those of its dense layers, each under the name LAYER_kernel or LAYER_bias."""

    def dense_layers(self) -> dict[str, Dense]:
        raise NotImplementedError

    def parameters(self) -> dict[str, Parameter]:
        layers = self.dense_layers().items()
        return {f"{name}_{own}": parameter for name, layer in layers for own, parameter in layer.parameters().items()}

    def plain_params(self, params: Params) -> dict[str, Any]:
        return {name: layer.plain_params(own) for name, (layer, own) in self._with_params(params).items()}

    def _with_params(self, params: Params) -> dict[str, tuple[Dense, Params]]:
        self.require_params(params)
        layers = self.dense_layers().items()
        return {name: (layer, {own: params[f"{name}_{own}"] for own in layer.parameters()}) for name, layer in layers}

    def _dense(self, rep_in: Rep, rep_out: Rep, **options: Any) -> Dense:
        return Dense(
            rep_in, rep_out, dtype=self.dtype, param_dtype=self.param_dtype, precision=self.precision, **options
        )


@dataclass(unsafe_hash=True)
class MLP(Composite):
    """Dense layers with activations between them, from (..., rep_in.dim) to (..., rep_out.dim).

    Attributes:
        rep_in: How the group acts on the input.
        rep_out: How the group acts on the output.
        hidden: For each hidden layer a Rep, or a number of channels of the regular representation.
        activation: As `Activation`'s function, and checked likewise.
        use_bias: Whether the layers add a bias.
        kernel_init: As in `Dense`.
    """

    rep_in: Rep
    rep_out: Rep
    hidden: Sequence[int | Rep] = (32, 32)
    activation: Function = "relu"
    use_bias: bool = True
    kernel_init: InitName | Initializer = "he"

    def validate(self) -> None:
        common_group(self.rep_in, self.rep_out)
        if not isinstance(self.hidden, Iterable):
            raise InputError(f"hidden must be a list of widths or Reps, such as [32, 32], got {self.hidden!r}.")
        self.hidden = tuple(
            n if isinstance(n, Rep) else require_integer("Each width in hidden", n) for n in self.hidden
        )
        for layer in list(self.dense_layers().values())[:-1]:
            Activation(layer.rep_out, self.activation)

    def dense_layers(self) -> dict[str, Dense]:
        hidden = (n if isinstance(n, Rep) else n * regular(self.rep_in.group) for n in self.hidden)
        pairs = enumerate(itertools.pairwise([self.rep_in, *hidden, self.rep_out]))
        return {
            f"Dense_{n}": self._dense(*pair, use_bias=self.use_bias, kernel_init=self.kernel_init) for n, pair in pairs
        }

    def forward(self, params: Params, x: Any) -> jax.Array:
        for number, (layer, own) in enumerate(self._with_params(params).values()):
            x = layer.forward(own, Activation(layer.rep_in, self.activation).forward({}, x) if number else x)
        return x


@dataclass(unsafe_hash=True)
class GRUCell(Composite):
    """A gated recurrent unit, with the equations of `flax.nnx.GRUCell`. Its state starts at zero.

    From a state (..., rep_hidden.dim) and an input (..., rep_in.dim) to the next state.

    Attributes:
        rep_in: How the group acts on the input.
        rep_hidden: How the group acts on the state. The gates need it to only permute.
        kernel_init: As in `Dense`, for both kernels. The default keeps the variance.
    """

    rep_in: Rep
    rep_hidden: Rep
    kernel_init: InitName | Initializer = unit_variance

    def validate(self) -> None:
        common_group(self.rep_in, self.rep_hidden)
        if not self.rep_hidden.only_permutes:
            raise InputError(f"A GRU's gates would break the symmetry of {self.rep_hidden}. Use regular or cosets.")
        self.dense_layers()

    def dense_layers(self) -> dict[str, Dense]:
        gates = 3 * self.rep_hidden
        return {
            "dense_i": self._dense(self.rep_in, gates, kernel_init=self.kernel_init),
            "dense_h": self._dense(self.rep_hidden, gates, kernel_init=self.kernel_init, use_bias=False),
        }

    def initial_state(self, input_shape: tuple[int, ...]) -> jax.Array:
        """Zeros, for inputs of that shape."""
        return jnp.zeros(
            (*input_shape[:-1], self.rep_hidden.dim), self.dtype or jnp.promote_types(self.param_dtype, jnp.float32)
        )

    def forward(self, params: Params, x: tuple[Any, Any]) -> jax.Array:
        """`x` is (state, input)."""
        if not isinstance(x, tuple | list) or len(x) != 2:
            raise InputError("A GRUCell's x is the pair (state, input). The first state is initial_state(input.shape).")
        state, inputs = x
        (dense_i, own_i), (dense_h, own_h) = self._with_params(params).values()
        reset, keep, new = jnp.split(dense_i.forward(own_i, inputs), 3, axis=-1)
        reset_h, keep_h, new_h = jnp.split(dense_h.forward(own_h, state), 3, axis=-1)
        keep = jax.nn.sigmoid(keep + keep_h)
        return (1 - keep) * jnp.tanh(new + jax.nn.sigmoid(reset + reset_h) * new_h) + keep * state
