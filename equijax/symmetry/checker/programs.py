"""An environment as compiled functions on rows of NumPy arrays."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.envs.observations import observation_classes, observation_features
from equijax.errors import InputError
from equijax.spaces import Discrete, describe_space
from equijax.symmetry.checker.states import StateLayout

MAX_ENTRIES = 2**24
"""About the most numbers in one array of states or observations. It bounds the memory and the time of a check."""
MAX_TRANSITION = 2**21


class EnvPrograms:
    """States are rows of `layout`, observations are flat, and actions are vectors, one-hot if discrete.

    An outcome is the next observation, then the reward, then 1 if the episode terminated plus 2 if it was truncated.
    """

    def __init__(self, env: Any, params: Any) -> None:
        self.env, self.params, self.space = env, params, describe_space(env.action_space(params))
        self.layout = StateLayout(jax.eval_shape(lambda: env.reset(jax.random.key(0), params))[1])
        self.features, self._classes = observation_features(env, params), observation_classes(env, params)
        if (size := self.features + self.layout.size + self.space.dim) > MAX_TRANSITION:
            raise InputError(
                f"A state, an observation and an action hold {size:,} numbers, and the checker's limit is "
                f"{MAX_TRANSITION:,}. Check a smaller version, and train this one with --approximate."
            )
        self.affordable_rows = MAX_ENTRIES // size
        """How many transitions fit in `MAX_ENTRIES`."""
        self._batch = int(np.clip(self.affordable_rows // 64, 4, 2048))
        self._step_all = jax.jit(jax.vmap(self._step, (0, 0, 0, None)))
        self._observe_all, self._reset_all = jax.jit(jax.vmap(self._observe)), jax.jit(jax.vmap(self._reset))
        self._play_all = jax.jit(jax.vmap(self._play))

    def step(self, states: np.ndarray, actions: np.ndarray, keys: np.ndarray, horizon: int = 1) -> np.ndarray:
        """(rows, features + 2) outcomes of holding each action for `horizon` steps, or to the end of the episode."""

        def run(states: np.ndarray, actions: np.ndarray, keys: np.ndarray) -> jax.Array:
            return self._step_all(self.layout.leaves(states), actions.astype(np.float32), keys, horizon)

        return self._in_batches(run, states, actions, keys)

    def observe(self, states: np.ndarray) -> np.ndarray:
        """(rows, features), by the environment's `observe` or `get_obs`."""
        return self._in_batches(lambda states: self._observe_all(self.layout.leaves(states)), states)

    def reset(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first observations and states."""
        obs, leaves = self._in_batches(self._reset_all, keys)
        return obs, self.layout.rows(leaves)

    def map_states(self, function: Callable[[Any], Any], states: np.ndarray) -> np.ndarray:
        """Apply a function of one state."""
        mapped = jax.jit(jax.vmap(lambda leaves: self.layout.raw(function(self.layout.state(leaves)))))
        return self.layout.rows(self._in_batches(lambda states: mapped(self.layout.leaves(states)), states))

    def play(self, actions: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The state before each of (envs, steps) actions, its reward and its ending, with those axes merged.

        A key serves its step, and an episode that starts at that step is reset with the key's complement.
        """
        leaves, rewards, endings = jax.tree.map(
            lambda x: np.asarray(x).reshape(keys.size // 2, *x.shape[2:]), self._play_all(actions, keys)
        )
        return self.layout.rows(leaves), rewards, endings

    def _in_batches(self, function: Callable[..., Any], *arrays: np.ndarray) -> Any:
        """Call a function on batches of one size, so that it compiles once."""
        count, size, results = len(arrays[0]), self._batch, []
        for start in range(0, count, size):
            rows = slice(start, start + size) if start + size <= count else np.arange(start, start + size) % count
            results.append(function(*(array[rows] for array in arrays)))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *jax.device_get(results))

    def _flat(self, obs: jax.Array) -> jax.Array:
        return (jax.nn.one_hot(obs, self._classes) if self._classes else jnp.ravel(obs)).astype(jnp.float32)

    def _reset(self, key: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        obs, state = self.env.reset(_typed(key), self.params)
        return self._flat(obs), self.layout.raw(state)

    def _observe(self, leaves: list[jax.Array]) -> jax.Array:
        state = self.layout.state(leaves)
        while hasattr(state, "env_state"):  # a wrapper forwards `observe` to the innermost environment
            state = state.env_state
        accepted = inspect.signature(self.env.get_obs).parameters
        if len(accepted) > 2 or self.env.observe.__qualname__ != "Environment.observe":
            return self._flat(self.env.observe(jax.random.key(0), state, None, self.params))
        # gymnax's `observe` would pass a key to an older `get_obs` that takes none.
        return self._flat(self.env.get_obs(state, *[self.params][: len(accepted) - 1]))

    def _one_step(self, leaves: list[jax.Array], action: jax.Array, key: jax.Array) -> tuple[Any, Any]:
        action = action.argmax() if isinstance(self.space, Discrete) else action.reshape(self.space.shape)
        state = self.layout.state(self.layout.with_fresh_keys(leaves, key))
        _, state, reward, terminated, truncated, info = self.env.step(_typed(key), state, action, self.params)
        tail = [jnp.ravel(x).astype(jnp.float32) for x in (reward, terminated + 2 * truncated)]
        following = [new.astype(old.dtype) for new, old in zip(self.layout.raw(state), leaves, strict=True)]
        return following, (self._flat(info["final_observation"]), *tail)

    def _step(self, leaves: list[jax.Array], action: jax.Array, key: jax.Array, horizon: jax.Array) -> jax.Array:
        def advance(number: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            leaves, outcome = carry
            leaves, (obs, reward, ending) = self._one_step(leaves, action, key + jnp.uint32(number))
            return leaves, jnp.where(outcome[-1] > 0, outcome, jnp.concatenate([obs, outcome[-2] + reward, ending]))

        return jax.lax.fori_loop(0, horizon, advance, (leaves, jnp.zeros(self.features + 2, jnp.float32)))[1]

    def _play(self, actions: jax.Array, keys: jax.Array) -> Any:
        def advance(carry: Any, drawn: Any) -> Any:
            (leaves, ended), (action, key) = carry, drawn
            leaves = jax.tree.map(lambda fresh, own: jnp.where(ended, fresh, own), self._reset(~key)[1], leaves)
            following, (_, reward, ending) = self._one_step(leaves, action, key)
            return (following, ending[0] > 0), (leaves, reward[0], ending[0])

        empty = self.layout.leaves(np.zeros((1, self.layout.size)))
        return jax.lax.scan(advance, ([leaf[0] for leaf in empty], True), (actions, keys))[1]


def _typed(key: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(key, impl="threefry2x32")
