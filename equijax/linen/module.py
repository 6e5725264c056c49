"""What equijax's Linen modules have in common."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.functional.dense import Affine
from equijax.functional.initializers import init_as_kernel_init
from equijax.functional.layer import Layer
from equijax.support.names import EXPANDED


class Module(nn.Module):
    """A Linen module that takes `init=` for its `kernel_init`."""

    def __init_subclass__(cls, **options: Any) -> None:
        # A field called `init` would hide Flax's `init` method, so only the constructor knows the name.
        super().__init_subclass__(**options)
        construct: Callable[..., None] = cls.__init__

        @functools.wraps(construct)
        def __init__(self: nn.Module, *args: Any, **kwargs: Any) -> None:
            construct(self, *args, **init_as_kernel_init(kwargs))

        cls.__init__ = __init__  # type: ignore[method-assign]


class Shell(Module, Layer):
    """Owns the parameters of the functional layer that it is mixed with."""

    def __post_init__(self) -> None:
        self.validate()
        super().__post_init__()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return self.forward(self.own_params(), x)

    @nn.nowrap
    def own_params(self) -> dict[str, jax.Array]:
        params = {}
        for name, parameter in self.parameters().items():
            stored: Any = self.get_variable("params", name)
            # Flax would check the shape by tracing the initialiser again, in every call.
            fits = getattr(stored, "shape", None) == (parameter.size,)
            params[name] = stored if fits else self.param(name, parameter.draw)
        return params


class AffineShell(Shell, Affine):
    """Reuses its expanded weights where the caller passes the `EXPANDED` collection back in."""

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.transform(jnp.asarray(x))

    @nn.compact
    def transform(self, x: Any) -> Any:
        """The layer on an array, or a dense one on planes too. The output has the layout of the input."""
        method = self.method_for(x)
        if self.has_variable(EXPANDED, method):
            return self.multiply(self.get_variable(EXPANDED, method), x)
        weights = self.weights(self.own_params(), x)
        # Only when asked for by name: under `mutable=True` the caller would keep weights that go stale.
        if self.is_mutable_collection(EXPANDED) and not self.is_mutable_collection("any other"):
            self.put_variable(EXPANDED, method, weights)
        return self.multiply(weights, x)
