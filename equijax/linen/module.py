"""What equijax's Linen modules have in common."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.basis import Basis
from equijax.errors import InputError
from equijax.flax_collections import EXPANDED
from equijax.functional.initializers import Initializer, initial_coefficients

Weights = TypeVar("Weights")


class Module(nn.Module):
    """A Linen module that takes `init=` for its `kernel_init`, and can reuse the weights that it derives."""

    def __init_subclass__(cls, **options: Any) -> None:
        # A field called `init` would hide Flax's `init` method, so only the constructor knows the name.
        super().__init_subclass__(**options)
        construct: Callable[..., None] = cls.__init__

        @functools.wraps(construct)
        def __init__(self: nn.Module, *args: Any, init: Any = None, **kwargs: Any) -> None:
            if init is not None:
                if "kernel_init" in kwargs:
                    raise InputError("init and kernel_init are two names for one option. Give only one.")
                kwargs["kernel_init"] = init
            construct(self, *args, **kwargs)

        cls.__init__ = __init__  # type: ignore[method-assign]

    @nn.nowrap
    def coefficients(self, name: str, basis: Basis, initializer: Initializer) -> jax.Array:
        """The parameter that holds a basis' coefficients. A basis of rank 0 has none."""
        if not basis.rank:
            return jnp.zeros(0)
        stored: Any = self.get_variable("params", name)
        # Flax would check the shape by tracing the initialiser again, in every call.
        if getattr(stored, "shape", None) == (basis.rank,):
            return stored
        return self.param(name, initial_coefficients, basis, initializer)

    @nn.nowrap
    def expanded(self, name: str, derive: Callable[[], Weights]) -> Weights:
        """`derive()`, or its earlier result where the caller passed the `EXPANDED` collection back in."""
        if self.has_variable(EXPANDED, name):
            return self.get_variable(EXPANDED, name)
        weights = derive()
        # Only when asked for by name: under `mutable=True` the caller would keep weights that go stale.
        if self.is_mutable_collection(EXPANDED) and not self.is_mutable_collection("any other"):
            self.put_variable(EXPANDED, name, weights)
        return weights
