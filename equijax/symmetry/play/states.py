"""Environment states as rows of one matrix."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.support.random_keys import unwrapped, wrapped


class StateLayout:
    """Converts between a batch of states and a float64 matrix with one row each, which holds int32 exactly."""

    def __init__(self, one_state: Any) -> None:
        paths_and_leaves, self._tree = jax.tree.flatten_with_path(one_state)
        self._originals = [leaf for _, leaf in paths_and_leaves]
        self._leaves = jax.eval_shape(self.raw, one_state)
        self._names = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in paths_and_leaves]
        sizes = [leaf.size for leaf in self._leaves]
        self._starts = np.cumsum([0, *sizes])
        self.size = sum(sizes)
        self.fields = [
            np.arange(*ends).reshape(leaf.shape)
            for ends, leaf in zip(itertools.pairwise(self._starts), self._leaves, strict=True)
        ]
        """The columns of each array in the state, in that array's shape."""
        self.is_float = np.repeat([jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in self._leaves], sizes)
        self.is_bool = np.repeat([leaf.dtype == bool for leaf in self._leaves], sizes)
        self.is_key = np.repeat([_holds_key(leaf) for leaf in self._leaves], sizes)
        self.is_time = np.repeat([name.split(".")[-1] == "time" for name in self._names], sizes)

    def names_of(self, columns: np.ndarray) -> list[str]:
        """The fields that hold these columns."""
        return [self._names[number] for number in np.unique(np.searchsorted(self._starts, columns, "right") - 1)]

    @staticmethod
    def raw(state: Any) -> list[jax.Array]:
        """A state's leaves, with random keys as their data."""
        return [unwrapped(leaf) for leaf in jax.tree.leaves(state)]

    def state(self, leaves: list[jax.Array]) -> Any:
        """The inverse of `raw`."""
        return jax.tree.unflatten(self._tree, map(wrapped, leaves, self._originals))

    @staticmethod
    def with_fresh_keys(leaves: list[jax.Array], key: jax.Array) -> list[jax.Array]:
        """Derive any random keys that a state carries from `key`, so that their noise counts as noise."""
        return [
            jnp.broadcast_to(~key, leaf.shape) + jnp.arange(leaf.size, dtype=leaf.dtype).reshape(leaf.shape) + number
            if _holds_key(leaf)
            else leaf
            for number, leaf in enumerate(leaves)
        ]

    @staticmethod
    def rows(batched_leaves: list[Any]) -> np.ndarray:
        return np.hstack([np.asarray(leaf).reshape(len(leaf), -1) for leaf in batched_leaves], dtype=float)

    def leaves(self, rows: np.ndarray) -> list[np.ndarray]:
        """The inverse of `rows`."""
        columns = np.split(rows, self._starts[1:-1], axis=1)
        return [
            x.astype(like.dtype).reshape(len(x), *like.shape) for x, like in zip(columns, self._leaves, strict=True)
        ]


def _holds_key(leaf: Any) -> bool:
    return leaf.dtype == jnp.uint32 and leaf.shape[-1:] == (2,)
