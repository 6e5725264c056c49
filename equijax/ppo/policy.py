"""A trained policy."""

from typing import Any

import distrax
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from equijax.actions import ActionMap
from equijax.errors import InputError
from equijax.spaces import describe_space


@struct.dataclass
class Policy:
    """One seed's network with its variables, normaliser included. A pytree: it can cross jit and vmap.

    Observations may have any leading axes.
    """

    network: Any = struct.field(pytree_node=False)
    actions: Any = struct.field(pytree_node=False)
    """Its `act(distribution, key)` gives the environment's action and a log-probability."""
    variables: Any
    value_scale: jax.Array
    """What training divided the rewards by."""
    obs_shape: tuple[int, ...] = struct.field(pytree_node=False)
    """Of one observation."""

    def __call__(self, obs: jax.Array) -> distrax.Distribution:
        """The distribution of actions, before any squashing or clipping."""
        return self.network.apply(self.variables, self._as_trained(obs))[0]

    @jax.jit
    def act(self, obs: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A sampled action inside the bounds, and its log-probability."""
        return self.actions.act(self(obs), key)

    @jax.jit
    def value(self, obs: jax.Array) -> jax.Array:
        """The expected discounted return, in the environment's reward units."""
        return self.network.apply(self.variables, self._as_trained(obs))[1] * self.value_scale

    def _as_trained(self, obs: Any) -> Any:
        """Images with or without the axis of a lone channel. A convolution would take any shape, and misread it."""
        shape, own = np.shape(obs), self.obs_shape
        if len(own) not in (2, 3) or shape[-len(own) :] == own:
            return obs
        other = (*own, 1) if len(own) == 2 else own[:2] if own[2] == 1 else own
        if shape[-len(other) :] != other:
            raise InputError(f"Expected observations whose shape ends in {own}, got shape {shape}.")
        return jnp.reshape(jnp.asarray(obs), (*shape[: -len(other)], *own))


def actions_of(network: Any, space: Any) -> Any:
    """The network's own map from samples to actions if it has one, and otherwise clipping."""
    own = getattr(network, "actions", None)
    return own if hasattr(own, "act") else ActionMap(describe_space(space))
