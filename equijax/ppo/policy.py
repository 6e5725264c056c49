"""A trained policy."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from flax.core import FrozenDict

from equijax.errors import InputError
from equijax.ppo.network import Agent, Outputs
from equijax.spaces import ACTION_MASK


@struct.dataclass
class Policy:
    """One seed's network with its variables, normaliser included. It is a pytree, so it can cross jit and vmap.

    Get one from `ppo.policy(state)` or `load_policy`. Observations may have any leading axes. To act, a dict needs
    only the keys that the actor sees. A policy with memory also takes that memory in every call, and returns the
    next one. Start each episode from `initial_memory()`.

    Attributes:
        network: The Linen module.
        actions: Its `act(distribution, key)` gives the environment's action and a log-probability.
        variables: The network's Flax collections.
        value_scale: What training divided the rewards by.
        obs_shape: The shape of one observation, or a dict of shapes.

    Example:
        >>> import equijax as ej
        >>> env, params = ej.make_env("CartPole-v1")
        >>> ppo = ej.make_ppo(env, params, ej.ActorCritic(None, env.action_space(params), kind="mlp", memory=4))
        >>> policy = ppo.policy(jax.jit(ppo.init)(jax.random.key(0)))
        >>> action, log_prob, memory = policy.act(jnp.zeros(4), jax.random.key(1), policy.initial_memory())
        >>> action.shape, memory["actor"].shape
        ((), (4,))
    """

    network: Any = struct.field(pytree_node=False)
    actions: Any = struct.field(pytree_node=False)
    variables: Any
    value_scale: jax.Array
    obs_shape: Any = struct.field(pytree_node=False)

    def __post_init__(self) -> None:
        if isinstance(self.obs_shape, dict):  # a static field must be hashable
            object.__setattr__(self, "obs_shape", FrozenDict(self.obs_shape))

    def initial_memory(self, batch_shape: tuple[int, ...] = ()) -> Any:
        """The memory at the start of an episode, with these leading axes. It is empty if the policy has none."""
        return self._agent.initial_memory(tuple(batch_shape))

    def forget(self, done: Any, memory: Any) -> Any:
        """The memory of a batch of environments, started afresh wherever `done` is true."""
        return self._agent.forget(jnp.asarray(done, bool), memory)

    def __call__(self, obs: Any, memory: Any = None) -> Any:
        """The distribution of actions, before any squashing or clipping. Given a memory, also the next one."""
        outputs = self._outputs(obs, memory, acting=True)
        return outputs.distribution if memory is None else (outputs.distribution, outputs.memory)

    @jax.jit
    def act(self, obs: Any, key: jax.Array, memory: Any = None) -> tuple[Any, ...]:
        """A sampled action inside the bounds, and its log-probability. Given a memory, also the next one."""
        outputs = self._outputs(obs, memory, acting=True)
        action, log_prob = self.actions.act(outputs.distribution, key)
        return (action, log_prob) if memory is None else (action, log_prob, outputs.memory)

    @jax.jit
    def value(self, obs: Any, memory: Any = None) -> jax.Array:
        """The expected discounted return, in the environment's reward units."""
        return self._outputs(obs, memory, acting=False).value * self.value_scale

    @property
    def _agent(self) -> Agent:
        return Agent(self.network, self.actions)

    def _outputs(self, obs: Any, memory: Any, acting: bool) -> Outputs:
        if memory is None and jax.tree.leaves(self.initial_memory()):
            raise InputError(
                "This policy has a memory. Start an episode with memory = policy.initial_memory(), and then call "
                "action, log_prob, memory = policy.act(obs, key, memory)."
            )
        if isinstance(obs, Mapping) != isinstance(self.obs_shape, Mapping):
            wanted = f"a dict of {', '.join(self.obs_shape)}" if isinstance(self.obs_shape, Mapping) else "one array"
            raise InputError(f"This policy observes {wanted}, got a {type(obs).__name__}.")
        obs = self._completed(obs, acting) if isinstance(obs, Mapping) else _as_trained(obs, self.obs_shape)
        return self._agent(self.variables, obs, () if memory is None else memory)

    def _completed(self, obs: Mapping[str, Any], acting: bool) -> dict[str, Any]:
        """The keys of training, with zeros for those that are missing and not needed."""
        shapes = self.obs_shape
        needed = list(shapes)
        if hasattr(self.network, "keys_seen"):
            needed = [*self.network.keys_seen(needed)["actor" if acting else "critic"]]
            needed += [ACTION_MASK] if acting and ACTION_MASK in shapes else []
        if missing := [key for key in needed if key not in obs]:
            raise InputError(f"The observation lacks {missing[0]!r}. This call needs the keys {', '.join(needed)}.")
        given = {key: _as_trained(obs[key], shape) for key, shape in shapes.items() if key in obs}
        leading = given[needed[0]].shape[: given[needed[0]].ndim - len(shapes[needed[0]])]
        if wrong := [key for key, array in given.items() if array.shape != (*leading, *shapes[key])]:
            raise InputError(
                f"Expected {wrong[0]!r} of shape {(*leading, *shapes[wrong[0]])}, got {given[wrong[0]].shape}."
            )
        mask = {ACTION_MASK: obs[ACTION_MASK]} if ACTION_MASK in obs else {}
        return {key: jnp.zeros((*leading, *shape), int) for key, shape in shapes.items()} | mask | given


def _as_trained(obs: Any, own: tuple[int, ...]) -> Any:
    """Images with or without the axis of a lone channel. A convolution would take any shape, and misread it."""
    obs = jnp.asarray(obs)
    shape = obs.shape
    if len(own) not in (2, 3) or shape[-len(own) :] == own:
        return obs
    other = own
    if len(own) == 2:
        other = (*own, 1)
    elif own[2] == 1:
        other = own[:2]
    if shape[-len(other) :] != other:
        raise InputError(f"Expected observations whose shape ends in {own}, got shape {shape}.")
    return jnp.reshape(obs, (*shape[: -len(other)], *own))
