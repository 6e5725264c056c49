"""Equivariant layers for Flax Linen. Each inherits its options and its mathematics from `equijax.functional`."""

from typing import Any

import flax.linen as nn
import jax

from equijax import functional
from equijax.linen.module import AffineShell, Shell

__all__ = list(functional.__all__)


class Dense(AffineShell, functional.Dense):
    __doc__ = functional.Dense.__doc__


class Conv(AffineShell, functional.Conv):
    __doc__ = functional.Conv.__doc__


class MLP(Shell, functional.MLP):
    __doc__ = functional.MLP.__doc__


class Activation(Shell, functional.Activation):
    __doc__ = functional.Activation.__doc__


class LayerNorm(Shell, functional.LayerNorm):
    __doc__ = functional.LayerNorm.__doc__


class Pool(Shell, functional.Pool):
    __doc__ = functional.Pool.__doc__


class GlobalPool(Shell, functional.GlobalPool):
    __doc__ = functional.GlobalPool.__doc__


class GroupPool(Shell, functional.GroupPool):
    __doc__ = functional.GroupPool.__doc__


class Flatten(Shell, functional.Flatten):
    __doc__ = functional.Flatten.__doc__


class Dropout(Shell, functional.Dropout):
    __doc__ = functional.Dropout.__doc__

    deterministic: bool | None = None
    rng_collection: str = "dropout"

    @nn.compact
    def __call__(self, x: jax.Array, deterministic: bool | None = None, rng: jax.Array | None = None) -> jax.Array:
        plain = nn.Dropout(self.rate, deterministic=self.deterministic, rng_collection=self.rng_collection)
        return self.masked(x, lambda ones: plain(ones, deterministic, rng))


class GRUCell(Shell, functional.GRUCell, nn.RNNCellBase):
    __doc__ = functional.GRUCell.__doc__

    @nn.compact
    def __call__(self, carry: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:  # type: ignore[override]
        state = self.forward(self.own_params(), (carry, inputs))
        return state, state

    @nn.nowrap
    def initialize_carry(self, rng: Any, input_shape: tuple[int, ...]) -> jax.Array:
        return self.initial_state(input_shape)

    @property
    def num_feature_axes(self) -> int:
        return 1

    @nn.nowrap
    def plain_params(self, params: Any) -> dict[str, Any]:
        """Linen's own cell has a layer for each gate, and one more bias."""
        joined, plain = super().plain_params(params), {}
        for side in "ih":
            for number, gate in enumerate("rzn"):
                layer = joined[f"dense_{side}"].items()
                plain[side + gate] = {name: jax.numpy.split(x, 3, axis=-1)[number] for name, x in layer}
        plain["hn"]["bias"] = jax.numpy.zeros_like(plain["in"]["bias"])
        return plain
