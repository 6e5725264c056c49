"""A trained policy."""

from typing import Any

import distrax
import jax
from flax import struct


@struct.dataclass
class Policy:
    """One seed's network with its variables, normaliser included. A pytree: it can cross jit and vmap.

    Observations may have any leading axes.
    """

    network: Any = struct.field(pytree_node=False)
    variables: Any
    value_scale: jax.Array
    """What training divided the rewards by."""

    def __call__(self, obs: jax.Array) -> distrax.Distribution:
        """The distribution of actions."""
        return self.network.apply(self.variables, obs)[0]

    @jax.jit
    def act(self, obs: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A sampled action and its log-probability."""
        distribution = self(obs)
        sample = distribution.sample(seed=key)
        return sample, distribution.log_prob(sample)

    @jax.jit
    def value(self, obs: jax.Array) -> jax.Array:
        """The expected discounted return, in the environment's reward units."""
        return self.network.apply(self.variables, obs)[1] * self.value_scale
