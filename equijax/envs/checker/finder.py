"""Finding the state that shows a transformed observation, and knowing when that cannot be trusted."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from equijax.envs.checker.bench import SAMPLES, Bench
from equijax.user_code import describe_exception

_SOLVER_STEPS = 24
_MAX_JACOBIAN = 2**15
_MATCH = 3e-5
"""How near, relative to a feature's size, an observation must be to count as the one that was sought."""


class Finder:
    """Inverts an environment's observation function. `obstacle` says why it cannot, or is None."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.layout = bench, bench.layout
        spread = bench.obs.std(axis=0)
        self.scale = np.where(spread > 0, spread, np.maximum(np.abs(bench.obs).max(axis=0), 1e-6))
        self._observe_all = jax.jit(jax.vmap(self._observe))
        self._solve_all = jax.jit(jax.vmap(self._solve))
        self.obstacle = self._obstacle()
        self.visible = np.zeros(len(self.layout.names), bool) if self.obstacle else self._visible_columns()

    def shows(self, states: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """(rows, features): whether each state's observation has that value."""
        return np.abs(self._seen(states) - obs) <= _MATCH * (self.scale + np.abs(obs))

    def find(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """States that show `targets` if any were found, with the integer and hidden parts of `sources`."""
        return self._solved(np.where(self.visible & self.layout.is_float, self._nearest(targets), sources), targets)

    def lookalikes(self, any_time: bool) -> np.ndarray:
        """States that show the compared observations, with all else scrambled; the time only if asked."""
        random, layout, pool = self.bench.random, self.layout, self.bench.states
        sources, obs = pool[:SAMPLES], self.bench.obs[:SAMPLES]
        spread = np.where(pool.std(axis=0) > 0, pool.std(axis=0), np.maximum(np.abs(pool[0]), 1))
        noise = random.standard_normal(sources.shape) * spread
        hidden = pool[random.permutation(len(pool))[:SAMPLES]]
        # Reachable values alone would miss a hidden part that every reset sets the same way.
        altered = np.where(layout.is_float, noise - hidden, np.where(hidden == 1, 0, hidden + 1))
        hidden = np.where(random.random(sources.shape) < 0.5, hidden, altered)
        visible = sources
        for column in np.flatnonzero(self.visible & ~layout.is_float):  # an integer may show only in part
            trial = visible.copy()
            trial[:, column] = np.where(random.random(SAMPLES) < 0.5, hidden[:, column], -sources[:, column])
            visible = np.where(self.shows(trial, obs).all(axis=1, keepdims=True), trial, visible)
        visible = np.where(layout.is_float, self._nearest(obs, others=True) + 0.05 * noise, visible)
        scrambled = np.where(self.visible, visible, hidden)
        return self._solved(scrambled if any_time else np.where(layout.is_time, sources, scrambled), obs)

    def _obstacle(self) -> str | None:
        if self.layout.is_float.sum() * len(self.scale) > _MAX_JACOBIAN:
            return "the state and the observation are too large to search"
        try:
            faithful = bool(self.shows(self.bench.states[:SAMPLES], self.bench.obs[:SAMPLES]).all())
        except (NotImplementedError, AttributeError, TypeError, ValueError) as error:
            return f"env.observe, which calls get_obs(state, params=, key=), failed with {describe_exception(error)}"
        if not faithful:
            return "the environment's observe or get_obs does not give its observation from the state alone"
        return None if self.layout.is_float.any() else "the state has only integers"

    def _visible_columns(self) -> np.ndarray:
        """Which numbers of the state change the observation."""
        states = self.bench.states[:SAMPLES]
        changed = np.where(self.layout.is_bool, 1 - states, states + 1 + np.round(np.abs(states) / 2))
        columns = np.eye(states.shape[1], dtype=bool)
        seen = self._seen(states)
        return np.array([(self._seen(np.where(column, changed, states)) != seen).any() for column in columns])

    def _nearest(self, targets: np.ndarray, others: bool = False) -> np.ndarray:
        """The real states whose observations are nearest. With `others`, not the compared state itself."""
        pool, targets = ((obs / self.scale).astype(np.float32) for obs in (self.bench.obs, targets))
        distances = (pool**2).sum(axis=1) / 2 - targets @ pool.T
        if others:
            np.fill_diagonal(distances, np.inf)
        return self.bench.states[distances.argmin(axis=1)]

    def _seen(self, states: np.ndarray) -> np.ndarray:
        return np.asarray(self._observe_all(self.layout.leaves(states)), float)

    def _solved(self, starts: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.layout.rows(self._solve_all(self.layout.leaves(starts), targets.astype(np.float32)))

    def _solve(self, start: list[jax.Array], target: jax.Array) -> list[jax.Array]:
        return _solve_for_observation(self._observe, start, target, jnp.asarray(self.scale, jnp.float32))

    def _observe(self, leaves: list[jax.Array]) -> jax.Array:
        state: Any = self.layout.state(leaves)
        while hasattr(state, "env_state"):  # a wrapper forwards `observe` to the innermost environment
            state = state.env_state
        return self.bench.features(self.bench.env.observe(jax.random.key(0), state, None, self.bench.params))


def _solve_for_observation(
    observe: Callable[[list[jax.Array]], jax.Array], start: list[jax.Array], target: jax.Array, scale: jax.Array
) -> list[jax.Array]:
    """Move one state's float leaves until `observe` gives `target`, by Levenberg-Marquardt steps."""
    floats, unflatten = ravel_pytree([leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else None for leaf in start])

    def leaves(x: jax.Array) -> list[jax.Array]:
        return [fixed if moved is None else moved for moved, fixed in zip(unflatten(x), start, strict=True)]

    def residual(x: jax.Array) -> jax.Array:
        return (observe(leaves(x)) - target) / scale

    def improve(_: int, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        x, damping = carry
        error, jacobian = residual(x), jax.jacfwd(residual)(x)
        curvature = jacobian.T @ jacobian
        # What the observation does not show has no curvature, and stays where it is.
        diagonal = jnp.diag(curvature)
        damped = curvature + jnp.diag(jnp.where(diagonal > 0, damping * diagonal, 1.0))
        trial = x - jnp.linalg.solve(damped, jacobian.T @ error)
        better = jnp.sum(residual(trial) ** 2) < jnp.sum(error**2)
        return jnp.where(better, trial, x), jnp.where(better, jnp.maximum(damping / 10, 1e-5), damping * 10)

    return leaves(jax.lax.fori_loop(0, _SOLVER_STEPS, improve, (floats, jnp.float32(1e-2)))[0])
