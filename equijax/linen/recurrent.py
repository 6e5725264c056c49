"""The Linen recurrent cell."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from equijax import functional
from equijax.algebra.representations import Rep
from equijax.functional.initializers import KernelInit, unit_variance
from equijax.functional.layer import Params, documented_like
from equijax.linen.module import LayerModule, Module


@documented_like(functional.GRUCell)
class GRUCell(LayerModule, Module, nn.RNNCellBase):
    """`equijax.functional.GRUCell` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> cell, key, x = ej.linen.GRUCell(rep, rep), jax.random.key(0), jax.numpy.ones((5, 4))
        >>> carry = cell.initialize_carry(key, x.shape)
        >>> carry, y = cell.apply(cell.init(key, carry, x), carry, x)
        >>> y.shape
        (5, 4)
    """

    rep_in: Rep
    rep_hidden: Rep
    kernel_init: KernelInit = unit_variance
    _: KW_ONLY
    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    @cached_property
    def layer(self) -> functional.GRUCell:
        return functional.GRUCell(
            self.rep_in,
            self.rep_hidden,
            self.kernel_init,
            dtype=self.dtype,
            param_dtype=self.param_dtype,
            precision=self.precision,
        )

    @nn.compact
    def __call__(self, carry: ArrayLike, inputs: ArrayLike) -> tuple[jax.Array, jax.Array]:  # type: ignore[override]
        """Take one step from the state `carry` (..., rep_hidden.dim), with `inputs` (..., rep_in.dim).

        Returns:
            The next state twice: as the carry and as the output.
        """
        state = self.apply_expanded(self.layer, (jnp.asarray(carry), jnp.asarray(inputs)))
        return state, state

    @nn.nowrap
    def initialize_carry(self, rng: Any, input_shape: tuple[int, ...]) -> jax.Array:
        """The first state, zeros (..., rep_hidden.dim), for inputs of that shape. `rng` is not used."""
        return self.layer.initial_state(input_shape)

    @property
    def num_feature_axes(self) -> int:
        """The number of trailing axes that hold one step's input."""
        return 1

    @nn.nowrap
    def plain_params(self, params: Params) -> dict[str, Any]:
        """Convert the parameters to those of `flax.linen.GRUCell`, which has a layer per gate and one more bias."""
        joined, plain = self.layer.plain_params(params), {}
        for side in "ih":
            for number, gate in enumerate("rzn"):
                arrays = joined[f"dense_{side}"]
                plain[side + gate] = {name: jnp.split(array, 3, axis=-1)[number] for name, array in arrays.items()}
        plain["hn"]["bias"] = jnp.zeros_like(plain["in"]["bias"])
        return plain
