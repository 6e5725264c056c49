"""What equijax's NNX modules have in common."""

import dataclasses
import inspect
from typing import Any

import jax
from flax import nnx
from jax.typing import ArrayLike

from equijax.errors import InputError
from equijax.functional.layer import Layer


class ConstructorSignature:
    """A `__signature__` that shows `help` and `inspect` the arguments of `__init__`, which NNX's metaclass hides."""

    def __get__(self, instance: object, owner: Any) -> inspect.Signature | None:
        if instance is not None:
            return None  # an instance's signature is that of `__call__`, which `nnx.Sequential` reads
        signature = inspect.signature(owner.__init__)
        return signature.replace(parameters=list(signature.parameters.values())[1:])


class LayerModule(nnx.Module):
    """An NNX module that keeps the parameters of a functional layer, and calls that layer.

    The layer is static, so its basis gets no gradient and is not copied under vmap. Its options can be read and set
    as attributes of the module, which is what `set_attributes` needs.
    """

    __signature__ = ConstructorSignature()

    def __init__(self, layer: Layer, rngs: nnx.Rngs | None) -> None:
        self.layer = layer
        for name, parameter in layer.parameters().items():
            if rngs is None or not hasattr(rngs, "params"):
                raise InputError(
                    f"{type(self).__name__} has parameters, so it needs rngs=nnx.Rngs(seed), got {rngs!r}."
                )
            setattr(self, name, nnx.Param(parameter.draw(rngs.params())))

    def __call__(self, x: ArrayLike) -> jax.Array:
        """Apply the layer. The class's docstring gives the shapes."""
        return self.layer.forward(self.own_params(), x)

    def own_params(self) -> dict[str, jax.Array]:
        """The layer's parameters as plain arrays."""
        return {name: getattr(self, name)[...] for name in self.layer.parameters()}

    def __getattr__(self, name: str) -> Any:
        if not self._is_option(name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.layer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_option(name):
            name, value = "layer", dataclasses.replace(self.layer, **{name: value})  # type: ignore[type-var]
        super().__setattr__(name, value)

    def _is_option(self, name: str) -> bool:
        return "layer" in vars(self) and name in vars(self.layer)
