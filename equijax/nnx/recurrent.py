"""The NNX recurrent cell."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from equijax import functional
from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.functional.initializers import KernelInit, accept_init, unit_variance
from equijax.functional.layer import documented_like
from equijax.nnx.module import LayerModule


@documented_like(functional.GRUCell)
class GRUCell(LayerModule, nnx.RNNCellBase):
    """`equijax.functional.GRUCell` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> cell, x = ej.nnx.GRUCell(rep, rep, rngs=nnx.Rngs(0)), jax.numpy.ones((5, 4))
        >>> carry, y = cell(cell.initialize_carry(x.shape), x)
        >>> y.shape
        (5, 4)
    """

    layer: functional.GRUCell

    @accept_init
    def __init__(
        self,
        rep_in: Rep,
        rep_hidden: Rep,
        kernel_init: KernelInit = unit_variance,
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        precision: Any = None,
        init: KernelInit | None = None,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        layer = functional.GRUCell(
            rep_in, rep_hidden, kernel_init, dtype=dtype, param_dtype=param_dtype, precision=precision
        )
        super().__init__(layer, rngs)

    def __call__(self, carry: ArrayLike, inputs: ArrayLike) -> tuple[jax.Array, jax.Array]:  # type: ignore[override]
        """Take one step from the state `carry` (..., rep_hidden.dim), with `inputs` (..., rep_in.dim).

        Returns:
            The next state twice: as the carry and as the output.
        """
        state = self.layer.forward(self.own_params(), (carry, inputs))
        return state, state

    def initialize_carry(self, input_shape: tuple[int, ...], rngs: Any = None, carry_init: Any = None) -> jax.Array:
        """The first state, zeros (..., rep_hidden.dim), for inputs of that shape. `rngs` is not used."""
        if carry_init is not None:
            raise InputError(
                "The state starts at zero, which is invariant. For another, pass initial_carry to the RNN."
            )
        return self.layer.initial_state(input_shape)

    @property
    def num_feature_axes(self) -> int:
        """The number of trailing axes that hold one step's input."""
        return 1
