"""Small functions on pytrees of arrays."""

import math
from typing import Any

import jax
import jax.numpy as jnp


def all_close(first: Any, second: Any) -> jax.Array:
    """Whether two pytrees are equal up to rounding."""
    return jnp.array(jax.tree.leaves(jax.tree.map(jnp.allclose, first, second))).all()


def bytes_of(tree: Any) -> int:
    """The size of a pytree's arrays, which may be traced or only described."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def types_and_shapes(tree: Any) -> Any:
    """Each array as a text such as `float32[4, 2]`, to compare and to print."""
    return jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)


def without_weak_types(tree: Any) -> Any:
    """As arrays whose types stay the same through arithmetic, so that a loop can carry them."""
    return jax.tree.map(lambda x: jnp.asarray(x).astype(jnp.asarray(x).dtype), tree)


def count_rows(tree: Any) -> int:
    """The length of the first axis, which all its arrays share."""
    return jax.tree.leaves(tree)[0].shape[0]


def first_row(tree: Any) -> Any:
    """From (rows, ...) to (...)."""
    return jax.tree.map(lambda x: x[0], tree)


def swap_leading_axes(tree: Any) -> Any:
    """From (a, b, ...) to (b, a, ...)."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)


def merge_leading_axes(tree: Any) -> Any:
    """From (a, b, ...) to (a × b, ...)."""
    return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), tree)


def where_rows(condition: jax.Array, chosen: Any, other: Any) -> Any:
    """`jnp.where` on two pytrees, with a condition that has only their leading axes."""

    def where(first: jax.Array, second: jax.Array) -> jax.Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, second.ndim)), first, second)

    return jax.tree.map(where, chosen, other)


def by_path(tree: Any) -> dict[str, Any]:
    """The leaves in their order, each under a name such as `data.qpos`."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
