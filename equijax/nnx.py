"""Equivariant layers for Flax NNX. Each takes the options of its namesake in `equijax.functional`, and `rngs`."""

import dataclasses
from typing import Any, ClassVar

import jax
from flax import nnx

from equijax import functional
from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.functional.initializers import init_as_kernel_init

__all__ = list(functional.__all__)


class Shell(nnx.Module):
    """Owns the parameters of a functional `layer`, whose options and properties it shows as its own.

    The layer is static, so its basis gets no gradient and is not copied under vmap.
    """

    pure: ClassVar[Any]

    def __init_subclass__(cls, pure: Any = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if pure:
            cls.pure, cls.__doc__ = pure, pure.__doc__

    def __init__(self, *args: Any, rngs: nnx.Rngs | None = None, **options: Any) -> None:
        self.layer = self.pure(*args, **init_as_kernel_init(options))
        for name, parameter in self.layer.parameters().items():
            if not hasattr(rngs, "params"):
                raise InputError(
                    f"{type(self).__name__} has parameters, so it needs rngs=nnx.Rngs(seed), got {rngs!r}."
                )
            setattr(self, name, nnx.Param(parameter.draw(rngs.params())))  # type: ignore[union-attr]

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.layer.forward(self.own_params(), x)

    def own_params(self) -> dict[str, jax.Array]:
        return {name: getattr(self, name)[...] for name in self.layer.parameters()}

    def __setattr__(self, name: str, value: Any) -> None:
        if "layer" in vars(self) and name in self.layer.__dataclass_fields__:
            name, value = "layer", dataclasses.replace(self.layer, **{name: value})
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "layer" not in vars(self):
            raise AttributeError(name)
        return getattr(self.layer, name)


class Dense(Shell, pure=functional.Dense): ...


class Conv(Shell, pure=functional.Conv): ...


class MLP(Shell, pure=functional.MLP): ...


class Activation(Shell, pure=functional.Activation): ...


class LayerNorm(Shell, pure=functional.LayerNorm): ...


class Pool(Shell, pure=functional.Pool): ...


class GlobalPool(Shell, pure=functional.GlobalPool): ...


class GroupPool(Shell, pure=functional.GroupPool): ...


class Flatten(Shell, pure=functional.Flatten): ...


class GRUCell(Shell, nnx.RNNCellBase, pure=functional.GRUCell):
    def __call__(self, carry: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:  # type: ignore[override]
        state = self.layer.forward(self.own_params(), (carry, inputs))
        return state, state

    def initialize_carry(self, input_shape: tuple[int, ...], rngs: Any = None, carry_init: Any = None) -> jax.Array:
        if carry_init is not None:
            raise InputError(
                "The state starts at zero, which is invariant. For another, pass initial_carry to the RNN."
            )
        return self.layer.initial_state(input_shape)

    @property
    def num_feature_axes(self) -> int:
        return 1


class Dropout(nnx.Dropout):
    __doc__ = functional.Dropout.__doc__

    def __init__(self, rep: Rep, rate: float, broadcast_dims: tuple[int, ...] = (), **options: Any) -> None:
        self.layer = functional.Dropout(rep, rate, broadcast_dims)
        super().__init__(rate, **options)

    def __call__(self, inputs: Any, **options: Any) -> jax.Array:
        drop = super().__call__
        return self.layer.masked(inputs, lambda ones: drop(ones, **options))
