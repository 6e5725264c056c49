"""What equijax's Linen modules have in common."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
from flax.linen.module import module_field
from jax.typing import ArrayLike

from equijax.functional.initializers import KernelInit, accept_init
from equijax.functional.layer import ExpandsWeights, Layer, Params
from equijax.support.names import EXPANDED


class Module(nn.Module):
    """A Linen module that takes `init=` as another name for its field `kernel_init`.

    A field called `init` would hide Flax's `init` method, so only the constructor knows that name.
    """

    if TYPE_CHECKING:
        _init: KernelInit | None = module_field(alias="init", kw_only=True, default=None)  # type: ignore[call-arg]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        constructor: Any = accept_init(cls.__init__)
        signature = inspect.signature(constructor)
        if "kernel_init" in signature.parameters and "init" not in signature.parameters:
            init = inspect.Parameter("init", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=KernelInit | None)
            parameters = sorted([*signature.parameters.values(), init], key=lambda parameter: parameter.kind)
            constructor.__signature__ = signature.replace(parameters=parameters)
        cls.__init__ = constructor  # type: ignore[method-assign]


class LayerModule(nn.Module):
    """A Linen module that keeps the parameters of a functional layer, and calls that layer."""

    @cached_property
    def layer(self) -> Layer:
        """The functional layer with this module's options."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        # Building the layer refuses bad options. It also turns lists into tuples, which makes the module hashable.
        for name, value in vars(self.layer).items():
            object.__setattr__(self, name, value)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: ArrayLike) -> jax.Array:
        """Apply the layer. The class's docstring gives the shapes."""
        return self.layer.forward(self.own_params(), x)

    @nn.nowrap
    def own_params(self) -> dict[str, jax.Array]:
        """The layer's parameters, which are created when the module is initialised."""
        params = {}
        for name, parameter in self.layer.parameters().items():
            stored: Any = self.get_variable("params", name)
            # Flax would check the shape by tracing the initialiser again, in every call.
            fits = getattr(stored, "shape", None) == (parameter.size,)
            params[name] = stored if fits else self.param(name, parameter.draw)
        return params

    @nn.nowrap
    def apply_expanded(self, layer: ExpandsWeights, x: Any) -> Any:
        """Apply the layer, with the weights in the `EXPANDED` collection if the caller has passed that back in."""
        weights = reused_weights(self, layer.method_for(x), lambda: layer.weights(self.own_params(), x))
        return layer.apply_weights(weights, x)

    @nn.nowrap
    def plain_params(self, params: Params) -> dict[str, Any]:
        """Convert the parameters to those of the ordinary Linen layer that computes the same function."""
        return self.layer.plain_params(params)


def reused_weights(module: nn.Module, name: str, expand: Callable[[], Any]) -> Any:
    """The weights under that name in the module's `EXPANDED` collection, or else those that `expand` computes."""
    if module.has_variable(EXPANDED, name):
        return module.get_variable(EXPANDED, name)
    weights = expand()
    # They are stored only when asked for by name: under `mutable=True` the caller would keep weights that go stale.
    if module.is_mutable_collection(EXPANDED) and not module.is_mutable_collection("any other"):
        module.put_variable(EXPANDED, name, weights)
    return weights
