"""What all layers have in common: they hold options, and take their parameters as an argument."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from equijax.algebra.groups import Group
from equijax.errors import InputError

Params = Mapping[str, jax.Array]


class Parameter(NamedTuple):
    """One vector of learned numbers."""

    size: int
    draw: Callable[[jax.Array], jax.Array]
    """From a key to its first value."""


class Layer:
    """A layer's options, checked and hashable. It has no state, so it can be a static argument or field."""

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        """Refuse options that would break the symmetry, and make the others hashable."""

    def parameters(self) -> dict[str, Parameter]:
        """What the layer learns, by name."""
        return {}

    def init_params(self, key: jax.Array) -> dict[str, jax.Array]:
        """A fresh dict of parameters for `forward`."""
        named = enumerate(self.parameters().items())
        return {name: parameter.draw(jax.random.fold_in(key, number)) for number, (name, parameter) in named}

    def forward(self, params: Params, x: Any) -> Any:
        """The layer's output. A pure function."""
        raise NotImplementedError

    def plain_params(self, params: Params) -> dict[str, Any]:
        """The parameters with which Flax's layer of the same name computes the same function."""
        return {}

    def require_params(self, params: Params) -> None:
        """Refuse parameters that belong to another layer. Indexing would clip them silently."""
        expected = {name: (parameter.size,) for name, parameter in self.parameters().items()}
        given = {name: getattr(value, "shape", None) for name, value in params.items()}
        if given != expected:
            raise InputError(
                f"This {type(self).__name__} takes parameters of shapes {expected}, got {given}. "
                "Use those that were made for it, and vmap over any leading axis."
            )


@dataclass(kw_only=True, unsafe_hash=True)
class Numerics:
    """Flax's options for number formats."""

    dtype: Any = None
    """Of the computation and the output. By default, what the input and the parameters promote to."""
    param_dtype: Any = jnp.float32
    precision: Any = None
    """Of matrix products, as in `jax.lax.dot`. By default the highest, unless JAX's own default has been set."""

    def precision_for(self, group: Group) -> Any:
        """The precision of the products in a layer of that group."""
        # Left to themselves, accelerators round the operands, which breaks the symmetry by up to 1 part in 200.
        unspecified = self.precision is None and jax.default_matmul_precision.value is None
        return "highest" if unspecified and group.order > 1 else self.precision

    def computed_in(self, x: Any, params: Params) -> Any:
        """The dtype of the computation, which is never an integer type."""
        return self.dtype or jnp.result_type(*jax.tree.leaves(x), *params.values(), 1.0)


def as_floats(x: Any) -> jax.Array:
    x = jnp.asarray(x)
    return x.astype(jnp.result_type(x, 1.0))


def widened(x: jax.Array) -> jax.Array:
    """At least float32, for sums: in half precision they stall or overflow."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def hashable(value: Any) -> Any:
    """Lists, nested or not, as tuples."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value
