"""The equivariant gated recurrent unit."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError
from equijax.functional.dense import Composite, Dense, Weights
from equijax.functional.initializers import KernelInit, unit_variance
from equijax.functional.layer import Params, complete_docstring


@complete_docstring
@dataclass(unsafe_hash=True)
class GRUCell(Composite):
    """A gated recurrent unit, with the equations of `flax.nnx.GRUCell`. Its state starts at zero.

    It maps a state (..., rep_hidden.dim) and an input (..., rep_in.dim) to the next state.

    Args:
        rep_in: How the group acts on the input.
        rep_hidden: How the group acts on the state. It must only permute features, as `regular` and `cosets` do,
            because the gates act on each feature by itself.
        kernel_init: The initialiser of both kernels, as in `Dense`. The default keeps the input's variance.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> cell, x = ej.functional.GRUCell(rep, rep), jax.numpy.ones((5, 4))
        >>> cell.forward(cell.init_params(jax.random.key(0)), (cell.initial_state(x.shape), x)).shape
        (5, 4)
    """

    rep_in: Rep
    rep_hidden: Rep
    kernel_init: KernelInit = unit_variance

    def validate(self) -> None:
        common_group(self.rep_in, self.rep_hidden)
        if not self.rep_hidden.only_permutes:
            raise InputError(f"A GRU's gates would break the symmetry of {self.rep_hidden}. Use regular or cosets.")
        self.dense_layers()

    def dense_layers(self) -> dict[str, Dense]:
        gates = 3 * self.rep_hidden
        return {
            "dense_i": self._dense(self.rep_in, gates, use_bias=True, kernel_init=self.kernel_init, kind=_Reused),
            "dense_h": self._dense(self.rep_hidden, gates, use_bias=False, kernel_init=self.kernel_init, kind=_Reused),
        }

    def initial_state(self, input_shape: tuple[int, ...]) -> jax.Array:
        """The state at the start of a sequence. It is zero, which no group element changes.

        Args:
            input_shape: The shape (..., rep_in.dim) of one step's input.

        Returns:
            Zeros of shape (..., rep_hidden.dim).

        Example:
            >>> import equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> ej.functional.GRUCell(rep, 3 * rep).initial_state((5, 4)).shape
            (5, 12)
        """
        dtype = self.dtype or jnp.promote_types(self.param_dtype, jnp.float32)
        return jnp.zeros((*input_shape[:-1], self.rep_hidden.dim), dtype)

    def forward(self, params: Params, x: tuple[Any, Any]) -> jax.Array:
        """Take one step.

        Args:
            params: The parameters, as from `init_params`.
            x: The pair of a state (..., rep_hidden.dim) and an input (..., rep_in.dim).

        Returns:
            The next state, (..., rep_hidden.dim).
        """
        if not isinstance(x, tuple | list) or len(x) != 2:
            raise InputError("A GRUCell's x is the pair (state, input). The first state is initial_state(input.shape).")
        x = jnp.asarray(x[0]), jnp.asarray(x[1])
        return self.apply_weights(self.weights(params, x), x)

    def method_for(self, x: tuple[jax.Array, jax.Array]) -> str:
        (state, inputs), (dense_i, dense_h) = x, self.dense_layers().values()
        return f"{dense_i.method_for(inputs)} and {dense_h.method_for(state)}"

    def weights(self, params: Params, x: tuple[jax.Array, jax.Array]) -> tuple[Weights, Weights]:
        state, inputs = x
        (dense_i, own_i), (dense_h, own_h) = self._with_params(params).values()
        return dense_i.weights(own_i, inputs), dense_h.weights(own_h, state)

    def apply_weights(self, weights: tuple[Weights, Weights], x: tuple[jax.Array, jax.Array]) -> jax.Array:
        (state, inputs), (dense_i, dense_h) = x, self.dense_layers().values()
        reset_i, keep_i, new_i = jnp.split(dense_i.apply_weights(weights[0], inputs), 3, axis=-1)
        reset_h, keep_h, new_h = jnp.split(dense_h.apply_weights(weights[1], state), 3, axis=-1)
        reset, keep = jax.nn.sigmoid(reset_i + reset_h), jax.nn.sigmoid(keep_i + keep_h)
        return (1 - keep) * jnp.tanh(new_i + reset * new_h) + keep * state


class _Reused(Dense):
    """A dense layer whose kernel serves every step of a sequence, so sorting it beats sorting each output."""

    def method_for(self, x: Any) -> str:
        method = super().method_for(x)
        return "full" if method == "by position" else method
