"""An activation that refuses a representation whose symmetry it would break."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.representations import Rep, group_of
from equijax.errors import InputError, require_choice
from equijax.functional.layer import Layer, Params, as_floats

Function = str | Callable[[jax.Array], jax.Array]

_ODD = ("tanh", "soft_sign", "hard_tanh")
_NAMES = ("relu", "elu", "gelu", "silu", "leaky_relu", "softplus", "sigmoid", *_ODD)


@dataclass(unsafe_hash=True)
class Activation(Layer):
    """A nonlinearity on (..., rep.dim). One that would break the symmetry is refused when the layer is built.

    Any pointwise function suits features that are only permuted. An odd function also suits features that change
    sign. No pointwise function suits features that are rotated by other than right angles.

    Args:
        rep: How the group acts on the input and on the output.
        function: `relu`, `elu`, `gelu`, `silu`, `leaky_relu`, `softplus`, `sigmoid`, `tanh`, `soft_sign`,
            `hard_tanh`, or a function of arrays, which is checked on random inputs of many magnitudes.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.Activation(rep, "relu")
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.forward({}, x).shape
        (5, 4)
    """

    rep: Rep
    function: Function = "relu"

    def validate(self) -> None:
        group_of(self.rep)
        signed = all(block.steps for block, _ in self.rep.parts)
        if callable(self.function):
            keeps = _commutes(self.function, self.rep)
        else:
            require_choice("activation", self.function, _NAMES)
            keeps = self.rep.only_permutes or (signed and self.function in _ODD)
        if not keeps:
            odd = "an odd function such as tanh, or " if signed else ""
            remedy = "a pointwise function" if self.rep.only_permutes else f"{odd}copies of regular or cosets"
            name = getattr(self.function, "__name__", self.function)
            raise InputError(f"The activation {name} would break the symmetry of {self.rep}. Use {remedy}.")

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = as_floats(x)
        self.rep.require_features(x.shape)
        return (self.function if callable(self.function) else getattr(jax.nn, self.function))(x)


@lru_cache(maxsize=256)
def _commutes(function: Callable[[jax.Array], jax.Array], rep: Rep) -> bool:
    x = np.random.default_rng(0).standard_normal((64, rep.dim)) * np.geomspace(1e-2, 1e2, 64)[:, None]
    moved = np.concatenate([rep.act(g, x) for g in (0, *rep.group.generators)]).astype(np.float32)
    with jax.ensure_compile_time_eval():
        y = function(jnp.asarray(moved))
    if isinstance(y, jax.core.Tracer) or np.shape(y) != moved.shape:
        raise InputError("An activation must keep its input's shape, and use no traced value. Apply it yourself.")
    first, *others = np.split(np.asarray(y, float), len(moved) // len(x))
    with np.errstate(invalid="ignore"):
        slack = 1e-4 * np.abs(np.nan_to_num(first, posinf=0, neginf=0)).max(axis=1, keepdims=True) + 1e-6
        pairs = zip(rep.group.generators, others, strict=True)
        return all(np.isclose(other, rep.act(g, first), 0, slack, equal_nan=True).all() for g, other in pairs)
