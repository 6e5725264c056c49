"""An environment as compiled functions on rows of NumPy arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap
from equijax.envs.adapters import as_environment
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, Box, MultiDiscrete, describe_space
from equijax.support.compiling import compiler_options
from equijax.support.pytrees import first_row
from equijax.symmetry.play.states import StateLayout

MAX_ENTRIES = 2**24
"""About the most numbers in one array of states or observations. It bounds the memory and the time of a check."""
MAX_TRANSITION = 2**21


class EnvPrograms:
    """States are rows of `layout`, observations are flat, and actions are vectors, one-hot if discrete.

    An outcome is the next observation, then the reward, then 1 if the episode terminated plus 2 if it was truncated.
    """

    def __init__(self, env: Any, params: Any) -> None:
        self.env = as_environment(env, params)
        self.space, self.spec = describe_space(self.env.action_space), observation_spec(self.env)
        self.layout = StateLayout(jax.eval_shape(lambda: first_row(self.env.reset(jax.random.key(0), 1)[1])))
        self.features = sum(self.spec.features().values())
        if (size := self.features + self.layout.size + self.space.dim) > MAX_TRANSITION:
            raise InputError(
                f"A state, an observation and an action hold {size:,} numbers, and the checker's limit is "
                f"{MAX_TRANSITION:,}. Check a smaller version, and train this one with --approximate."
            )
        self.affordable_rows = MAX_ENTRIES // size
        """How many transitions fit in `MAX_ENTRIES`."""
        self._batch = int(np.clip(self.affordable_rows // 64, 4, 2048))
        self._step_all = precise_jit(jax.vmap(self._step, (0, 0, 0, None)))
        self._observe_all, self._reset_all = precise_jit(jax.vmap(self._observe)), precise_jit(jax.vmap(self._reset))
        self._play_all = precise_jit(jax.vmap(self._play))

    def step(self, states: np.ndarray, actions: np.ndarray, keys: np.ndarray, horizon: int = 1) -> np.ndarray:
        """(rows, features + 2) outcomes of holding each action for `horizon` steps, while it stays possible."""

        def run(states: np.ndarray, actions: np.ndarray, keys: np.ndarray) -> jax.Array:
            return self._step_all(self.layout.leaves(states), actions.astype(np.float32), keys, horizon)

        return self._in_batches(run, states, actions, keys)

    def compile_step(self) -> None:
        """Compile `step` and `reset`, without stepping."""
        keys = np.zeros((1, 2), np.uint32)
        self.step(self.reset(keys)[1], np.zeros((1, self.space.dim)), keys, horizon=0)

    def observe(self, states: np.ndarray) -> np.ndarray:
        """(rows, features), by the environment's `observe` or `get_obs`."""
        return self._in_batches(lambda states: self._observe_all(self.layout.leaves(states)), states)

    def reset(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first observations and states."""
        obs, leaves = self._in_batches(self._reset_all, keys)
        return obs, self.layout.rows(leaves)

    def map_states(self, function: Callable[[Any], Any], states: np.ndarray) -> np.ndarray:
        """Apply a function of one state."""
        mapped = precise_jit(jax.vmap(lambda leaves: self.layout.raw(function(self.layout.state(leaves)))))
        return self.layout.rows(self._in_batches(lambda states: mapped(self.layout.leaves(states)), states))

    def play(self, wishes: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        """For (envs, steps) wishes: the state, the action, the reward and the ending, with those two axes merged.

        A wish is an action, or a score for each discrete choice, of which the best legal one is taken. A key serves
        its step, and an episode that starts at that step is reset with the key's complement.
        """
        leaves, *others = jax.tree.map(
            lambda x: np.asarray(x).reshape(keys.size // 2, *x.shape[2:]), self._play_all(wishes, keys)
        )
        return self.layout.rows(leaves), *others

    def _in_batches(self, function: Callable[..., Any], *arrays: np.ndarray) -> Any:
        """Call a function on batches of one size, so that it compiles once."""
        count, size, results = len(arrays[0]), self._batch, []
        for start in range(0, count, size):
            rows = slice(start, start + size) if start + size <= count else np.arange(start, start + size) % count
            results.append(function(*(array[rows] for array in arrays)))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *jax.device_get(results))

    def _flat(self, obs: Any) -> jax.Array:
        return self.spec.flatten(obs, xp=jnp)

    def _legal(self, flat_obs: jax.Array) -> jax.Array:
        """(actions,): the mask within a flat observation, or all true if it has none."""
        sizes = self.spec.features()
        if ACTION_MASK not in sizes:
            return jnp.ones(self.space.dim, bool)
        return flat_obs[sum(list(sizes.values())[: list(sizes).index(ACTION_MASK)]) :][: self.space.dim] != 0

    def _choices(self, scores: jax.Array) -> jax.Array:
        """The choice with the highest score, or one for each component."""
        return ActionMap(self.space).categorical(scores).mode()

    def _reset(self, key: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        obs, state = first_row(self.env.reset(_typed(key), 1))
        return self._flat(obs), self.layout.raw(state)

    def _observe(self, leaves: list[jax.Array]) -> jax.Array:
        return self._flat(self.env.observe(self.layout.state(leaves)))

    def _one_step(self, leaves: list[jax.Array], action: jax.Array, key: jax.Array) -> tuple[Any, Any]:
        action = ActionMap(self.space)(action if isinstance(self.space, Box) else self._choices(action))
        state = self.layout.state(self.layout.with_fresh_keys(leaves, key))
        drawn = first_row(self.env.draw(_typed(key), _typed(key[::-1]), (1, 1)))
        _, state, outcome = first_row(self.env.step(jax.tree.map(lambda x: x[None], state), action[None], drawn))
        tail = [jnp.ravel(x).astype(jnp.float32) for x in (outcome.reward, outcome.terminated + 2 * outcome.truncated)]
        following = [new.astype(old.dtype) for new, old in zip(self.layout.raw(state), leaves, strict=True)]
        return following, (self._flat(outcome.final_obs), *tail)

    def _step(self, leaves: list[jax.Array], action: jax.Array, key: jax.Array, horizon: jax.Array) -> jax.Array:
        def advance(number: jax.Array, carry: Any) -> Any:
            leaves, outcome, stopped = carry
            leaves, (obs, reward, ending) = self._one_step(leaves, action, key + jnp.uint32(number))
            outcome = jnp.where(stopped, outcome, jnp.concatenate([obs, outcome[-2] + reward, ending]))
            return leaves, outcome, stopped | (ending[0] > 0) | ((action != 0) & ~self._legal(obs)).any()

        return jax.lax.fori_loop(0, horizon, advance, (leaves, jnp.zeros(self.features + 2, jnp.float32), False))[1]

    def _play(self, wishes: jax.Array, keys: jax.Array) -> Any:
        def advance(carry: Any, drawn: Any) -> Any:
            (*before, ended), (action, key) = carry, drawn
            first_obs, first_leaves = self._reset(~key)
            leaves, legal = jax.tree.map(partial(jnp.where, ended), [first_leaves, self._legal(first_obs)], before)
            if not isinstance(self.space, Box):
                offsets = self.space.offsets if isinstance(self.space, MultiDiscrete) else 0
                chosen = self._choices(action + 2 * legal) + offsets
                action = jnp.zeros(self.space.dim, jnp.float32).at[chosen].set(1)
            following, (obs, reward, ending) = self._one_step(leaves, action, key)
            return (following, self._legal(obs), ending[0] > 0), (leaves, action, reward[0], ending[0])

        empty = first_row(self.layout.leaves(np.zeros((1, self.layout.size))))
        return jax.lax.scan(advance, (empty, np.ones(self.space.dim, bool), True), (wishes, keys))[1]


def precise_jit(function: Callable[..., Any]) -> Any:
    """An accelerator's default precision would round the two sides of a pair differently."""
    precise = jax.default_matmul_precision("highest")(function)
    return jax.jit(precise, compiler_options=compiler_options(jax.default_backend()))


def _typed(key: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(key, impl="threefry2x32")
