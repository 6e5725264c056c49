"""The devices that share one seed's work, as seen from inside `shard_map`."""

from dataclasses import dataclass
from typing import Any

import jax

from equijax.support.random_keys import unwrapped, wrapped


@dataclass(frozen=True)
class DeviceAxis:
    """A mesh axis of `size` devices. Device d owns rows d, d + size, and so on. With one device nothing is traced."""

    size: int = 1
    name: str = "envs"

    def own(self, tree: Any, axis: int = 0) -> Any:
        """This device's rows of arrays that all devices hold whole."""

        def rows(x: jax.Array) -> jax.Array:
            dealt = x.reshape(*x.shape[:axis], x.shape[axis] // self.size, self.size, *x.shape[axis + 1 :])
            return jax.lax.dynamic_index_in_dim(dealt, jax.lax.axis_index(self.name), axis + 1, keepdims=False)

        return tree if self.size == 1 else jax.tree.map(rows, tree)

    def joined(self, tree: Any, axis: int = 0) -> Any:
        """The inverse of `own`: the rows of all devices, on every device."""

        def rows(x: jax.Array) -> jax.Array:
            if not x.size:  # XLA gathers no empty array
                return x.reshape(*x.shape[:axis], x.shape[axis] * self.size, *x.shape[axis + 1 :])
            gathered = jax.lax.all_gather(unwrapped(x), self.name, axis=axis + 1)
            return wrapped(jax.lax.collapse(gathered, axis, axis + 2), x)

        return tree if self.size == 1 else jax.tree.map(rows, tree)

    def mean(self, tree: Any) -> Any:
        return tree if self.size == 1 else jax.lax.pmean(tree, self.name)

    def own_key(self, key: jax.Array) -> jax.Array:
        """A key that differs between the devices."""
        return key if self.size == 1 else jax.random.fold_in(key, jax.lax.axis_index(self.name))


ONE_DEVICE = DeviceAxis()
