"""Comparing the steps from paired states: exactly with shared keys, and otherwise in distribution."""

import functools
from typing import Any, NamedTuple

import numpy as np

from equijax.envs.checker.bench import SAMPLES, Bench

_DRAWS = 128
"""Steps from each side of a pair, when they are compared in distribution."""
_LEAST_STATES = 3
"""Fewer disagreements than this may be rounding at a threshold."""
_PROJECTIONS = 4


class Pairs(NamedTuple):
    """For some of the bench's transitions, a state and an action that should lead to the transformed outcome."""

    rows: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    obs_matrix: Any
    """Dense or sparse."""

    def expected(self, outcomes: np.ndarray) -> np.ndarray:
        return np.hstack([outcomes[:, :-2] @ self.obs_matrix.T, outcomes[:, -2:]])


class Comparison:
    """An outcome is the next observation's features, then the reward, then how the episode ended."""

    def __init__(self, bench: Bench, horizon: int = 1) -> None:
        self.bench, self.keys = bench, bench.keys()
        self.step = functools.partial(bench.step, horizon=horizon)
        states, actions = bench.states[:SAMPLES], bench.actions[:SAMPLES]
        self.outcomes = self.step(states, actions, self.keys)
        self.is_random = np.any([self.step(states, actions, bench.keys()) != self.outcomes for _ in range(4)], (0, 1))
        """For each outcome: whether it depends on the key."""
        features = self.outcomes.shape[1] - 2
        self.names = [*(f"feature {number}" for number in range(features)), "reward", "termination"]
        # A feature is judged by how far a step moves it, so that a small time step hides nothing.
        moved = self.outcomes - np.pad(bench.obs[:SAMPLES], ((0, 0), (0, 2)))
        self._slack = 2e-3 * _typical_spread(moved) + 1e-4 * _typical_spread(self.outcomes)

    def tolerance(self, pairs: Pairs, expected: np.ndarray) -> np.ndarray:
        """A feature inherits the slack of those that it is mapped from."""
        inherited = np.append(abs(pairs.obs_matrix) @ self._slack[:-2], [0, 0])
        return np.maximum(self._slack, inherited) + 1e-4 * np.abs(expected) + 1e-30

    def mismatches(self, pairs: Pairs, actual: np.ndarray | None = None) -> np.ndarray:
        """(pairs, outcomes): where the two sides differ under a shared key. `actual` spares the step."""
        if actual is None:
            actual = self.step(pairs.states, pairs.actions, self.keys[pairs.rows])
        expected = pairs.expected(self.outcomes[pairs.rows])
        return ~(np.abs(actual - expected) <= self.tolerance(pairs, expected))

    def differences_in_distribution(self, pairs: Pairs, suspects: np.ndarray) -> tuple[np.ndarray, bool]:
        """Step the suspect pairs with independent keys, and compare how often each side falls below five cuts.

        Returns whether each outcome differs, then whether only combinations of outcomes do. By chance
        alone, each test fires with a probability below 1e-8.
        """
        bench, suspects = self.bench, suspects[: max(16, min(256, 2**15 // len(self.names)))]
        repeated = np.resize(suspects, -(-len(suspects) * _DRAWS // SAMPLES) * SAMPLES).reshape(-1, SAMPLES)

        def draws(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
            outcomes = np.vstack([self.step(states[rows], actions[rows], bench.keys()) for rows in repeated])
            return outcomes[: _DRAWS * len(suspects)]

        expected = pairs.expected(draws(bench.states[pairs.rows], bench.actions[pairs.rows]))
        sides = np.stack([expected, draws(pairs.states, pairs.actions)]).reshape(2, _DRAWS, len(suspects), -1)
        # A pixel that chance lights once in a hundred steps shows only now that it is random.
        self.is_random = self.is_random | (sides != sides[:, :1]).any(axis=(0, 1, 2))
        tolerance = self.tolerance(pairs, np.abs(sides).mean(axis=(0, 1)))
        # Random combinations show differences in how outcomes vary together.
        mix = bench.random.standard_normal((len(self.names), _PROJECTIONS))
        mix = mix / np.maximum(sides.std(axis=(0, 1)), tolerance)[..., None]
        sides = np.concatenate([sides, np.einsum("sdno,nop->sdnp", sides, mix)], axis=-1)
        tolerance = np.hstack([tolerance, np.einsum("no,nop->np", tolerance, np.abs(mix))])

        ordered = np.sort(sides.reshape(2 * _DRAWS, *tolerance.shape), axis=0)
        cuts = ordered[(np.array([0.02, 0.25, 0.5, 0.75, 0.9]) * len(ordered)).astype(int)] + tolerance
        halves = np.array([(sides <= cut).reshape(2, 2, _DRAWS // 2, *cut.shape).mean(axis=2) for cut in cuts])
        first, second = np.moveaxis(halves[:, 0] - halves[:, 1], 1, 0)
        # Hoeffding's bound covers one state. If the sides agree, each state's product is symmetric about 0,
        # so their self-normalised sum is sub-Gaussian, and finds small differences spread over many states.
        glaring = (np.abs(first + second) / 2 >= 0.45).any(axis=0).sum(axis=0)
        products = (first * second).sum(axis=0)
        differs = (glaring >= _LEAST_STATES) | (products.sum(axis=0) > 6.1 * np.sqrt((products**2).sum(axis=0)))
        alone = differs[: len(self.names)]
        return alone, bool(differs.any() and not alone.any())


def _typical_spread(columns: np.ndarray) -> np.ndarray:
    """Each column's median distance from its median. Unlike a deviation, a rare huge penalty barely moves it."""
    distances = np.abs(columns - np.median(columns, axis=0))
    return np.median(distances, axis=0) + 1e-3 * distances.mean(axis=0)
