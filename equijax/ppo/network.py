"""What PPO needs of a network, and one way to call networks with and without memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import chex
import distrax
import jax
import jax.numpy as jnp

from equijax.actions import ActionMap
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, describe_space
from equijax.support.names import EXPANDED
from equijax.support.pytrees import count_rows, merge_leading_axes, swap_leading_axes, where_rows

CRITIC = "critic"
"""The label of the parameters that learn at `critic_lr_scale` times the rate."""


class Network(Protocol):
    """A Flax Linen module from a batch of observations to a distrax distribution and a value.

    Four members are optional:

    - `initial_memory(batch_shape)` gives a pytree of arrays with those leading axes. If it has any, the network is
      recurrent: it is called as `module(obs, memory)`, and returns `(distribution, value, next_memory)`.
    - `parameter_labels(params)` gives a text for each parameter. Without it, those under a submodule whose name
      starts with "critic" have the label "critic".
    - `free_squares(params)` gives a number, which is added to the loss with the weight `free_penalty`.
    - `actions` turns samples into the environment's actions. Without it, they are clipped to the bounds.
    """

    def init_with_output(self, rngs: Any, *args: Any, **kwargs: Any) -> Any: ...

    def apply(self, variables: Any, *args: Any, **kwargs: Any) -> Any: ...


class Outputs(NamedTuple):
    distribution: distrax.Distribution
    value: jax.Array
    memory: Any = ()
    """For the next step. It is empty unless the network is recurrent."""


@dataclass(frozen=True)
class Agent:
    """A network with its map from samples to actions. Every network takes a memory here, which may be empty."""

    network: Network
    actions: Any

    @cached_property
    def is_recurrent(self) -> bool:
        return bool(jax.tree.leaves(jax.eval_shape(lambda: self.initial_memory(()))))

    def initial_memory(self, batch_shape: tuple[int, ...]) -> Any:
        return getattr(self.network, "initial_memory", lambda _: ())(batch_shape)

    def init(self, key: jax.Array, obs: Any, memory: Any) -> tuple[Outputs, Any]:
        """The first outputs, as the network gives them, and the variables."""
        outputs, variables = self.network.init_with_output(key, *_arguments(obs, memory))
        wanted = ("distribution", "value", "memory")[: 1 + len(_arguments(obs, memory))]
        if not isinstance(outputs, tuple | list) or len(outputs) != len(wanted):
            raise InputError(
                f"The network must return ({', '.join(wanted)}). A recurrent one has a method "
                "initial_memory(batch_shape), takes (obs, memory), and returns its next memory too."
            )
        return Outputs(*outputs), variables

    def __call__(self, variables: Any, obs: Any, memory: Any = ()) -> Outputs:
        outputs = Outputs(*self.network.apply(variables, *_arguments(obs, memory)))
        if isinstance(obs, Mapping) and ACTION_MASK in obs and isinstance(self.actions, ActionMap):
            # Also for a user's network that overlooks the mask. Masking twice changes nothing.
            return outputs._replace(distribution=self.actions.masked(outputs.distribution, obs[ACTION_MASK]))
        return outputs

    def updated(self, collection: str, variables: Any, obs: Any, memory: Any) -> tuple[Outputs, Any]:
        """The outputs, and the variables after a call in which one collection may change."""
        outputs, changed = self.network.apply(variables, *_arguments(obs, memory), mutable=[collection])
        return Outputs(*outputs), {**variables, **changed}

    def parameter_labels(self, params: Any) -> Any:
        if hasattr(self.network, "parameter_labels"):
            return self.network.parameter_labels(params)

        def label(path: Any, _: Any) -> str:
            return CRITIC if any(str(getattr(key, "key", "")).startswith(CRITIC) for key in path) else "actor"

        return jax.tree.map_with_path(label, params)

    def free_squares(self, params: Any) -> Any:
        return getattr(self.network, "free_squares", lambda _: 0)(params)

    def forget(self, done: jax.Array, memory: Any) -> Any:
        """The memory, started afresh wherever an episode has ended."""
        return where_rows(done, self.initial_memory(done.shape), memory)

    def remember(self, variables: Any, obs: Any, done: jax.Array, memory: Any) -> tuple[Any, Any]:
        """The memory before each of (sequences, time) observations, and the one after the last."""
        chex.assert_rank(done, 2)
        chex.assert_tree_shape_prefix(obs, done.shape)
        by_time = swap_leading_axes((obs, done))
        variables = self._expanded(variables, obs, memory)

        def step(memory: Any, seen: Any) -> tuple[Any, Any]:
            return self.forget(seen[1], self(variables, seen[0], memory).memory), memory

        last, memories = jax.lax.scan(step, memory, by_time)
        return swap_leading_axes(memories), last

    def on_sequences(self, variables: Any, obs: Any, done: jax.Array, memory: Any = None) -> Outputs:
        """The outputs for a flat batch that holds whole sequences, one after another.

        `done` is (sequences, time), and serves each copy if the batch holds several. The memory starts empty if None.
        """
        done = jnp.tile(done, (count_rows(obs) // done.size, 1))
        sequences = jax.tree.map(lambda x: x.reshape(*done.shape, *x.shape[1:]), obs)
        first = self.initial_memory(done.shape[:1]) if memory is None else memory
        variables = self._expanded(variables, sequences, first)
        # Only the memory needs the scan. All else runs on the whole batch at once, and XLA drops it from the scan.
        return self(variables, obs, merge_leading_axes(self.remember(variables, sequences, done, first)[0]))

    def _expanded(self, variables: Any, sequences: Any, memory: Any) -> Any:
        """The variables with the layers' weights written out, so that all steps share that work."""
        if EXPANDED in variables:
            return variables
        return self.updated(EXPANDED, variables, jax.tree.map(lambda x: x[:, 0], sequences), memory)[1]


def actions_of(network: Any, space: Any) -> Any:
    """The network's own map from samples to actions if it has one, and otherwise clipping."""
    own = getattr(network, "actions", None)
    return own if hasattr(own, "act") else ActionMap(describe_space(space))


def _arguments(obs: Any, memory: Any) -> tuple[Any, ...]:
    return (obs, memory) if jax.tree.leaves(memory) else (obs,)
