"""What all layers have in common: they hold options, and take their parameters as an argument."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from equijax.algebra.groups import Group
from equijax.errors import InputError

Params = Mapping[str, jax.Array]


_SHARED_ARGS = {
    "dtype": "The type of the computation and the output. By default, what the input and parameters promote to.",
    "param_dtype": "The type of the parameters.",
    "precision": "The precision of matrix products. By default the highest, unless JAX's own default has been set.",
    "init": "Another name for `kernel_init`.",
    "rngs": "The random streams, as in `nnx.Rngs(0)`. A layer needs them if it has parameters or draws masks.",
    "deterministic": "Whether to drop nothing, as in Flax's `Dropout`.",
    "rng_collection": "The name of the random stream that the masks are drawn from.",
}
"""The descriptions of the arguments that several layers take."""


class Parameter(NamedTuple):
    """One vector of learned numbers."""

    size: int
    draw: Callable[[jax.Array], jax.Array]
    """Draws the initial value from a random key."""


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
        """Draw initial parameters.

        Args:
            key: A JAX random key.

        Returns:
            A dict of flat vectors for `forward`. It is empty if the layer learns nothing.

        Example:
            >>> import jax, equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> params = ej.functional.Dense(rep, rep).init_params(jax.random.key(0))
            >>> params["kernel"].shape, params["bias"].shape
            ((8,), (2,))
        """
        return {
            name: parameter.draw(jax.random.fold_in(key, number))
            for number, (name, parameter) in enumerate(self.parameters().items())
        }

    def forward(self, params: Params, x: Any) -> Any:
        """Apply the layer. This is a pure function.

        Args:
            params: The parameters, as from `init_params`.
            x: The input, with any leading axes. The layer's own docstring gives its shape.

        Returns:
            The output, with the same leading axes.

        Example:
            >>> import jax, equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> layer = ej.functional.Dense(rep, rep)
            >>> layer.forward(layer.init_params(jax.random.key(0)), jax.numpy.ones((5, 4))).shape
            (5, 4)
        """
        raise NotImplementedError

    def plain_params(self, params: Params) -> dict[str, Any]:
        """Convert the parameters to those of the ordinary Flax layer that computes the same function.

        Args:
            params: The parameters, as from `init_params`.

        Returns:
            A dict of arrays in Flax's shapes, such as a `kernel` (rep_in.dim, rep_out.dim) and a `bias` (rep_out.dim,).

        Example:
            >>> import jax, equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> layer = ej.functional.Dense(rep, rep)
            >>> layer.plain_params(layer.init_params(jax.random.key(0)))["kernel"].shape
            (4, 4)
        """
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


class ExpandsWeights(Protocol):
    """A layer whose `forward` has two steps, so that a loop can take the first one only once."""

    def method_for(self, x: Any) -> str:
        """The name of the fastest way to compute the layer for this input. A wrong input is refused."""

    def weights(self, params: Params, x: Any) -> Any:
        """Expand the parameters to weights, which serve all inputs that have the same method as `x`."""

    def apply_weights(self, weights: Any, x: Any) -> Any:
        """Compute the layer's output from expanded weights."""


@dataclass(kw_only=True, unsafe_hash=True)
class Numerics:
    """Flax's options for number formats."""

    dtype: Any = None
    param_dtype: Any = jnp.float32
    precision: Any = None

    def precision_for(self, group: Group) -> Any:
        """The precision of the products in a layer of that group."""
        # Left to themselves, accelerators round the operands, which breaks the symmetry by up to 1 part in 200.
        unspecified = self.precision is None and jax.default_matmul_precision.value is None
        return "highest" if unspecified and group.order > 1 else self.precision

    def computed_in(self, x: Any, params: Params) -> Any:
        """The dtype of the computation, which is never an integer type."""
        return self.dtype or jnp.result_type(*jax.tree.leaves(x), *params.values(), 1.0)


def complete_docstring[ModuleClass: type](cls: ModuleClass) -> ModuleClass:
    """Add the descriptions of a layer's shared arguments to its docstring, before the example."""
    description, example = _split_docstring(cls)
    for name in inspect.signature(cls).parameters:
        if name in _SHARED_ARGS and f"\n    {name}: " not in description:
            description += f"\n    {name}: {_SHARED_ARGS[name]}"
    cls.__doc__ = f"{description}\n\nExample:{example}"
    return cls


def documented_like[ModuleClass: type](layer: type[Layer]) -> Callable[[ModuleClass], ModuleClass]:
    """Give a Flax module and its methods the docstrings of its functional layer. The class keeps its own example."""

    def document(module: ModuleClass) -> ModuleClass:
        module.__doc__ = f"{_split_docstring(layer)[0]}\n\nExample:{_split_docstring(module)[1]}"
        for name, method in vars(layer).items():
            if inspect.isfunction(method) and method.__doc__ and name in vars(module):
                vars(module)[name].__doc__ = method.__doc__
        return complete_docstring(module)

    return document


def _split_docstring(cls: type) -> tuple[str, str]:
    description, _, example = inspect.cleandoc(cls.__doc__ or "").partition("\n\nExample:")
    return description, example


def as_floats(x: Any) -> jax.Array:
    """Convert to an array, and booleans or integers to floats."""
    x = jnp.asarray(x)
    return x.astype(jnp.result_type(x, 1.0))


def widened(x: jax.Array) -> jax.Array:
    """Convert to at least float32, because sums in half precision stall or overflow."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def hashable(value: Any) -> Any:
    """Convert lists and arrays, nested or not, to tuples, and leave anything else as it is."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value
