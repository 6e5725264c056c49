"""Dropout that keeps the symmetry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep, group_of
from equijax.errors import InputError, require_number
from equijax.functional._compute.fourier_layout import take
from equijax.functional.layer import Layer, Params, as_floats


@dataclass(unsafe_hash=True)
class Dropout(Layer):
    """Drops whole blocks of (..., rep.dim), so that it is equivariant for each key, and not only on average.

    A block is a set of features that the group moves among themselves, such as one copy of `regular`.
    On images each pixel has its own mask, which is equivariant only in distribution. `broadcast_dims=(-3, -2)`
    drops whole channels, which is exact.

    Args:
        rep: How the group acts on the input and on the output.
        rate: The probability that a block is dropped. The others are scaled by 1 / (1 − rate).
        broadcast_dims: The axes that share one mask.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> y = ej.functional.Dropout(rep, 0.5).forward({}, jax.numpy.ones((5, 4)), jax.random.key(0))
        >>> bool((y[:, 0] == y[:, 1]).all())  # the two features of a block are dropped together
        True
    """

    rep: Rep
    rate: float
    broadcast_dims: Sequence[int] = ()

    def validate(self) -> None:
        group_of(self.rep)
        require_number("rate", self.rate, 0, 1)
        self.broadcast_dims = tuple(self.broadcast_dims)

    def forward(self, params: Params, x: Any, key: jax.Array | None = None) -> jax.Array:
        """Apply dropout.

        Args:
            params: An empty dict, since the layer learns nothing.
            x: The input, (..., rep.dim).
            key: The JAX random key of the mask. Without one, nothing is dropped.

        Returns:
            The output, (..., rep.dim).
        """

        def drop(ones: jax.Array) -> jax.Array:
            if key is None:
                return ones
            return jnp.where(jax.random.bernoulli(key, 1.0 - self.rate, ones.shape), ones / (1 - self.rate), 0)

        return self.masked(x, drop)

    def masked(self, x: Any, drop: Callable[[jax.Array], jax.Array]) -> jax.Array:
        """Apply the ordinary dropout `drop` to an array with a 1 for each block, and scale the blocks of `x` by it."""
        x = as_floats(x)
        self.rep.require_features(x.shape)
        if any(not -x.ndim <= axis < x.ndim for axis in self.broadcast_dims):
            raise InputError(f"broadcast_dims {self.broadcast_dims} names an axis that shape {x.shape} lacks.")
        shape = [*x.shape[:-1], self.rep.num_blocks]
        shared = list(shape)
        for axis in self.broadcast_dims:
            shared[axis] = 1
        return x * take(jnp.broadcast_to(drop(jnp.ones(shared, x.dtype)), shape), self.rep.block_numbers)
