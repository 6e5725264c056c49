"""Environment states as rows of one matrix, and the search for a state that shows a given observation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

_SOLVER_STEPS = 24


class StateLayout:
    """Converts between a batch of states and a float64 matrix with one row each, which holds int32 exactly."""

    def __init__(self, one_state: Any) -> None:
        paths_and_leaves, self._tree = jax.tree.flatten_with_path(one_state)
        self._originals = [leaf for _, leaf in paths_and_leaves]
        self._leaves = jax.eval_shape(self.raw, one_state)
        sizes = [leaf.size for leaf in self._leaves]
        self._ends = np.cumsum(sizes)[:-1]
        self.names = np.repeat(
            [jax.tree_util.keystr(p, simple=True, separator=".") for p, _ in paths_and_leaves], sizes
        )
        self.is_float = np.repeat([jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in self._leaves], sizes)
        self.is_bool = np.repeat([leaf.dtype == bool for leaf in self._leaves], sizes)
        self.is_time = np.array([name.split(".")[-1] == "time" for name in self.names])

    @staticmethod
    def raw(state: Any) -> list[jax.Array]:
        """A state's leaves, with random keys as their data."""
        return [jax.random.key_data(leaf) if is_key(leaf) else jnp.asarray(leaf) for leaf in jax.tree.leaves(state)]

    def state(self, leaves: list[jax.Array]) -> Any:
        """The inverse of `raw`."""
        pairs = zip(leaves, self._originals, strict=True)
        wrap = jax.random.wrap_key_data
        return jax.tree.unflatten(self._tree, [wrap(x, dtype=like.dtype) if is_key(like) else x for x, like in pairs])

    @staticmethod
    def with_fresh_keys(leaves: list[jax.Array], key: jax.Array) -> list[jax.Array]:
        """Derive any random keys that a state carries from `key`, so that their noise counts as noise."""
        carries_key = [leaf.dtype == jnp.uint32 and leaf.shape[-1:] == (2,) for leaf in leaves]
        return [
            jnp.broadcast_to(~key, leaf.shape) + jnp.arange(leaf.size, dtype=leaf.dtype).reshape(leaf.shape) + number
            if holds_key
            else leaf
            for number, (leaf, holds_key) in enumerate(zip(leaves, carries_key, strict=True))
        ]

    @staticmethod
    def rows(batched_leaves: list[Any]) -> np.ndarray:
        return np.hstack([np.asarray(leaf, float).reshape(len(leaf), -1) for leaf in batched_leaves])

    def leaves(self, rows: np.ndarray) -> list[np.ndarray]:
        """The inverse of `rows`."""
        columns = np.split(rows, self._ends, axis=1)
        with np.errstate(invalid="ignore"):
            return [
                x.astype(like.dtype).reshape(len(x), *like.shape) for x, like in zip(columns, self._leaves, strict=True)
            ]


def solve_for_observation(
    observe: Callable[[list[jax.Array]], jax.Array], start: list[jax.Array], target: jax.Array, scale: jax.Array
) -> list[jax.Array]:
    """Move one state's float leaves until `observe` gives `target`, by Levenberg-Marquardt steps."""
    floats, unflatten = ravel_pytree([leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else None for leaf in start])

    def leaves(x: jax.Array) -> list[jax.Array]:
        return [fixed if moved is None else moved for moved, fixed in zip(unflatten(x), start, strict=True)]

    def residual(x: jax.Array) -> jax.Array:
        return (observe(leaves(x)) - target) / scale

    def improve(_: int, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        x, damping = carry
        error, jacobian = residual(x), jax.jacfwd(residual)(x)
        curvature = jacobian.T @ jacobian
        # What the observation does not show has no curvature, and stays where it is.
        diagonal = jnp.diag(curvature)
        damped = curvature + jnp.diag(jnp.where(diagonal > 0, damping * diagonal, 1.0))
        trial = x - jnp.linalg.solve(damped, jacobian.T @ error)
        better = jnp.sum(residual(trial) ** 2) < jnp.sum(error**2)
        return jnp.where(better, trial, x), jnp.where(better, jnp.maximum(damping / 10, 1e-5), damping * 10)

    return leaves(jax.lax.fori_loop(0, _SOLVER_STEPS, improve, (floats, jnp.float32(1e-2)))[0])


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
