"""Random keys as plain data, which NumPy and Orbax can hold, and back."""

from typing import Any

import jax
import jax.numpy as jnp


def unwrapped(leaf: Any) -> jax.Array:
    """A key's data. Any other array stays as it is."""
    return jax.random.key_data(leaf) if _is_key(leaf) else jnp.asarray(leaf)


def wrapped(leaf: jax.Array, like: Any) -> jax.Array:
    """The inverse of `unwrapped`, given the leaf that it was or its shape and dtype."""
    return jax.random.wrap_key_data(leaf, dtype=like.dtype) if _is_key(like) else leaf


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
