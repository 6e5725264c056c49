"""An environment on the test bench: real transitions to start from, and a way to step any state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.envs.checker.report import Coverage
from equijax.envs.checker.states import StateLayout
from equijax.envs.observations import observation_classes
from equijax.errors import InputError
from equijax.spaces import ActionSpace, Discrete

SAMPLES = 1024
"""Transitions compared for each generator. Every compiled function takes this many rows."""

_ROLLOUT_STEPS = 512
_POOL = 2048


class Bench:
    """States are rows of `layout`, observations are flat, and actions are vectors, one-hot if discrete.

    `states`, `obs` and `actions` are a pool of real transitions, whose first `SAMPLES` rows are compared.
    """

    def __init__(self, env: Any, params: Any, space: ActionSpace, seed: int) -> None:
        self.env, self.params, self.space = env, params, space
        self.random = np.random.default_rng(seed)
        obs, state = jax.eval_shape(lambda: env.reset(jax.random.key(0), params))
        self.layout = StateLayout(state)
        self._step_all = jax.jit(jax.vmap(self._step, (0, 0, 0, None)))
        self._classes = observation_classes(env, params)
        self._collect(np.clip(2**15 // (obs.size + len(self.layout.names)), 4, 256))

    def keys(self, count: int = SAMPLES) -> np.ndarray:
        return self.random.integers(2**32, size=(count, 2), dtype=np.uint32)

    def step(self, states: np.ndarray, actions: np.ndarray, keys: np.ndarray, horizon: int = 1) -> np.ndarray:
        """(rows, features + 2): the observation, the sum of rewards, and 1 if terminated plus 2 if truncated.

        Each action is held for `horizon` steps, or to the end of the episode.
        """
        leaves = self.layout.leaves(states)
        return np.asarray(self._step_all(keys, leaves, actions.astype(np.float32), horizon), float)

    def features(self, obs: jax.Array) -> jax.Array:
        """One observation as the vector that a symmetry acts on."""
        return jax.nn.one_hot(obs, self._classes) if self._classes else jnp.ravel(obs).astype(jnp.float32)

    def map_states(self, function: Callable[[Any], Any]) -> np.ndarray:
        """The compared states under a function of one state."""
        mapped = jax.jit(jax.vmap(lambda leaves: self.layout.raw(function(self.layout.state(leaves)))))
        return self.layout.rows(mapped(self.layout.leaves(self.states[:SAMPLES])))

    def _step(self, key: jax.Array, leaves: list[jax.Array], action: jax.Array, horizon: jax.Array) -> jax.Array:
        def advance(number: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            state, outcome = carry
            _, state, reward, terminated, truncated, info = self._env_step(key + jnp.uint32(number), state, action)
            tail = [jnp.ravel(x).astype(jnp.float32) for x in (outcome[-2] + reward, terminated + 2 * truncated)]
            latest = jnp.concatenate([self.features(info["final_observation"]), *tail])
            return state, jnp.where(outcome[-1] > 0, outcome, latest)

        start = self.layout.state(self.layout.with_fresh_keys(leaves, key))
        return jax.lax.fori_loop(0, horizon, advance, (start, jnp.zeros(self.obs.shape[1] + 2, jnp.float32)))[1]

    def _env_step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple[Any, ...]:
        action = action.argmax() if isinstance(self.space, Discrete) else action.reshape(self.space.shape)
        return self.env.step(jax.random.wrap_key_data(key, impl="threefry2x32"), state, action, self.params)

    def _play(self, reset_keys: np.ndarray, keys: np.ndarray, actions: np.ndarray) -> Any:
        """Observations, states' leaves, rewards and both flags, each (envs, steps, ...)."""

        def reset(key: jax.Array) -> Any:
            return self.env.reset(jax.random.wrap_key_data(key, impl="threefry2x32"), self.params)

        def step(position: Any, drawn: Any) -> Any:
            obs, state, reward, *flags, _ = self._env_step(drawn[0], position[1], drawn[1])
            return (obs, state), (self.features(position[0]), self.layout.raw(position[1]), reward, *flags)

        # In short pieces, because some of XLA's code generators copy a scan's whole output at every step.
        play_on, pieces = jax.jit(jax.vmap(partial(jax.lax.scan, step))), []
        # Without weak types, every piece takes the same program.
        position = jax.jit(lambda keys: jax.tree.map(lambda x: x.astype(x.dtype), jax.vmap(reset)(keys)))(reset_keys)
        for drawn in zip(*(np.split(x, _ROLLOUT_STEPS // 8, axis=1) for x in (keys, actions)), strict=True):
            position, played = play_on(position, drawn)
            pieces.append(jax.device_get(played))
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)

    def _collect(self, envs: int) -> None:
        count = envs * _ROLLOUT_STEPS
        actions = self._random_actions(envs)
        played = self._play(self.keys(envs), self.keys(count).reshape(envs, -1, 2), actions)
        obs, leaves, reward, terminated, truncated = jax.tree.map(lambda x: x.reshape(count, -1), played)

        for name, values in (("observation", obs), ("reward", reward)):
            if faulty := (~np.isfinite(values)).any(axis=1).sum():
                raise InputError(
                    f"The environment's {name} is NaN or infinite in {faulty:,} of {count:,} random steps. "
                    "Neither a check nor training can use that; make it finite."
                )

        # Ends, unusual rewards and the starts of episodes are rare, and are where mistakes hide.
        order = self.random.permutation(count)
        rare = [
            order[terminated[order, 0] > 0][:128],
            order[np.argsort(-np.abs(reward[order, 0] - np.median(reward)), kind="stable")][:128],
            order[order % _ROLLOUT_STEPS < 16][:256],
        ]
        chosen = np.concatenate([*rare, order[:_POOL]])
        chosen = chosen[np.sort(np.unique(chosen, return_index=True)[1])][:_POOL]
        self.random.shuffle(chosen[:SAMPLES])
        self.states = self.layout.rows([leaf[chosen] for leaf in leaves])
        self.obs, self.actions = obs[chosen].astype(float), actions.reshape(count, -1)[chosen].astype(float)
        self.coverage = Coverage(
            samples=SAMPLES,
            steps=int(count),
            episodes=int(envs + np.logical_or(terminated, truncated).sum()),
            terminations=int(terminated[chosen[:SAMPLES]].sum()),
            low=tuple(self.obs[:SAMPLES].min(axis=0).tolist()),
            high=tuple(self.obs[:SAMPLES].max(axis=0).tolist()),
        )

    def _random_actions(self, envs: int) -> np.ndarray:
        """(envs, steps, dim). Each environment holds actions for its own typical time, to reach farther."""
        space, shape = self.space, (envs, _ROLLOUT_STEPS)
        if isinstance(space, Discrete):
            fresh = np.eye(space.n)[self.random.integers(space.n, size=shape)]
        else:
            spread = self.random.uniform(-1, 1, (*shape, space.dim)) * np.where(space.bounded, space.radius, 3)
            fresh = np.clip(space.center + spread, space.low, space.high)
        changes = self.random.random(shape) < np.geomspace(1, 0.05, envs)[:, None]
        latest = np.maximum.accumulate(changes * np.arange(_ROLLOUT_STEPS), axis=1)
        return np.take_along_axis(fresh, latest[..., None], axis=1).astype(np.float32)
