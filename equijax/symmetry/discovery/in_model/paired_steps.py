"""What a map on the state does to actions, rewards and observations, read from steps and their images."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from equijax.spaces import ActionSpace, Box, MultiDiscrete
from equijax.symmetry.discovery.in_model.body_maps import BodyMap
from equijax.symmetry.discovery.in_model.provoking import contorted, telling_copy
from equijax.symmetry.discovery.in_model.signed_maps import matched_columns, matrix_of
from equijax.symmetry.physics.judging import PhysicsChecker
from equijax.symmetry.physics.pairs import Claim, Pairs
from equijax.symmetry.physics.simulator import NO_RESET, Script, replay
from equijax.symmetry.robots.counterparts import of_actuators, of_bodies
from equijax.symmetry.robots.symmetrising import symmetrised

_PLAYED, _CONTORTED, _PROBES = 256, 512, 8
_MOST_MISFIT = 0.25
"""Unrelated features are about 0.7 apart. A feature with a little noise on it must still find its counterpart."""
_OFTEN = 0.05
_WILD = 1e9


class ObservationMap(NamedTuple):
    """The signed permutation that fits best, and the features that it may not move correctly."""

    matrix: np.ndarray
    unmatched: np.ndarray
    """Those whose image is no other feature, nor its negative."""
    silent: np.ndarray
    """Those that were 0 in every step."""


class PairedSteps:
    """A few hundred steps and their images under one map, on a copy of the model for which that map is exact.

    Attributes:
        on_actions: The matrix that gives each action's image.
    """

    def __init__(self, checker: PhysicsChecker, space: ActionSpace, body_map: BodyMap, seed: int) -> None:
        self._checker, self._simulator, self._map = checker, checker.simulator, body_map
        self._random, self._features = np.random.default_rng(seed), checker.simulator.features
        self._model = symmetrised(checker.rest, body_map.matching) if body_map.differences else checker.rest.model
        # The steps keep their order, so that what the environment remembers of them is mirrored too.
        self._played = Script(*(rows[:_PLAYED] for rows in checker.play.script))
        self.on_actions = self._action_map(space)
        self._claim = Claim((sparse.eye_array(self._features), self.on_actions), body_map.on_states)

    def broken(self) -> list[str]:
        """Which of "reward" and "termination" plainly differ between the steps and their images."""
        script, columns = self._played, slice(self._features, self._features + 2)
        scripts = script, self._claim.on_script(script)
        pairs = Pairs(self._simulator, self._checker.yardstick, self._claim, scripts, self._model)
        often = pairs.differs[pairs.physics_agrees, columns].sum(axis=0) > _OFTEN * len(script.states)
        # A reward that is noisy, or follows a command, differs without any mirror. That is for the checker to report.
        again = replay(self._simulator, script._replace(seeds=np.where(script.seeds > 0, script.seeds - 1, NO_RESET)))
        steady = (np.abs(again - pairs.results) <= pairs.tolerance)[:, columns].all(axis=0)
        return [name for name, is_broken in zip(("reward", "termination"), often & steady, strict=True) if is_broken]

    def observation_map(self) -> ObservationMap:
        rest, features, size = self._checker.rest, self._features, self._simulator.size
        unusual = contorted(rest, self._checker.play.script, _CONTORTED, self._random)
        script = Script(*map(np.concatenate, zip(self._played, unusual, strict=True)))
        factors = self._random.permutation(np.linspace(1, 1.2, rest.model.nbody))
        sources = self._results(telling_copy(self._model, factors), script)
        factors = factors[of_bodies(rest, self._map.matching).sources]
        images = self._results(telling_copy(self._model, factors), self._claim.on_script(script))

        # A step counts for little if its contacts came out lopsided, and for nothing if the physics blew up.
        errors = np.abs(images[:, -size:] - self._map.on_states(sources[:, -size:]))
        agrees = (errors <= 0.01 * self._checker.yardstick.scale[-size:] + 1e-4).all(axis=1)
        weights = np.where(agrees, 1, 0.05) * (np.abs(np.hstack([sources, images])).max(axis=1) < _WILD) + 1e-30
        weights = weights[:, None] / weights.sum()
        # One odd function of all features keeps equal ones equal, and keeps a few huge forces from deciding alone.
        sources, images = np.arcsinh(sources[:, :features]), np.arcsinh(images[:, :features])
        floor = 1e3 * self._simulator.precision
        units = _spreads(images, weights)[:, None] + _spreads(sources, weights) + floor
        matrix, misfits = matched_columns(weights * images, weights * sources, units)
        # Features that are seldom active can be matched in a longer cycle than the map itself has.
        strays = (np.linalg.matrix_power(matrix, self._map.period) != np.eye(features)).any(axis=1)
        matrix[strays] = np.eye(features)[strays]
        silent = (weights * (np.abs(sources) + np.abs(images))).sum(axis=0) < 1e-3 * floor
        return ObservationMap(matrix, np.flatnonzero(misfits > _MOST_MISFIT), np.flatnonzero(silent))

    def _action_map(self, space: ActionSpace) -> np.ndarray:
        """An action's image does to the mirrored state what the action does to the state, whatever wrappers do."""
        script, on_states = self._checker.play.script, self._map.on_states
        states = script.states[self._random.integers(len(script.states), size=_PROBES)]
        self._simulator.use(self._model)
        effects = self._effects(space, states) @ on_states.matrix.T, self._effects(space, on_states(states))
        sources, images = (np.arcsinh(own).reshape(space.dim, -1).T for own in effects)
        sizes = np.abs(sources).sum(axis=0)
        if not sizes.any() and isinstance(space, Box):  # the actions act only after a delay
            actuators = of_actuators(self._checker.rest, self._map.matching)
            if len(actuators.sources) == space.dim:
                return matrix_of(actuators.sources, actuators.signs)
        units = np.abs(images).sum(axis=0)[:, None] + sizes + 1e-6 * sizes.max() + 1e-30
        return matched_columns(images, sources, units, signed=isinstance(space, Box))[0]

    def _effects(self, space: ActionSpace, states: np.ndarray) -> np.ndarray:
        """(actions, states, state size): how each axis, or each discrete choice, changes the next state."""
        if isinstance(space, Box):
            push = np.diag(np.where(space.bounded, space.radius, 1) / 2 * np.ones(space.dim))
            more, less = (np.clip(space.center + sign * push, space.low, space.high) for sign in (1, -1))
            return self._next_states(states, more) - self._next_states(states, less)
        firsts = np.asarray(space.offsets if isinstance(space, MultiDiscrete) else [0])
        components = np.searchsorted(firsts, np.arange(space.dim), "right")
        together = components[:, None] == components
        actions = np.where(together, np.eye(space.dim), np.isin(np.arange(space.dim), firsts))
        following = self._next_states(states, actions)
        return following - np.tensordot(together / together.sum(axis=1, keepdims=True), following, 1)

    def _next_states(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Each step is the first of an episode, so that no earlier action has a part in it."""
        count = len(states) * len(actions)
        script = Script(np.tile(states, (len(actions), 1)), actions.repeat(len(states), axis=0), np.zeros(count, int))
        return replay(self._simulator, script)[:, -self._simulator.size :].reshape(len(actions), len(states), -1)

    def _results(self, model: Any, script: Script) -> np.ndarray:
        self._simulator.use(model)
        return replay(self._simulator, script)


def _spreads(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's mean distance from its mean. A constant column gets a small share of its value."""
    means = (weights * values).sum(axis=0)
    return (weights * np.abs(values - means)).sum(axis=0) + 1e-2 * np.abs(means)
