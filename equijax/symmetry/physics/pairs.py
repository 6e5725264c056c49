"""Steps beside their mirror images, and which of their differences are real."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from equijax.symmetry.affine_map import AffineMap
from equijax.symmetry.checker.comparison import slack_of, suspects_in
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.physics.simulator import NO_RESET, Play, Script, Simulator, replay
from equijax.symmetry.play.transitions import scale_of

_WITNESSES = 32
_ROUNDS = 4
_REPEATS = 6
"""Each side of a suspect pair steps so many times in other episodes, and as often from states a rounding error away."""
_REPEATS_PER_EPISODE = 4


class Claim(NamedTuple):
    """That an environment's steps agree with their images under a generator and a map on the physical state."""

    generator: Generator
    on_states: AffineMap

    def on_script(self, script: Script) -> Script:
        size = len(self.on_states.offset)
        states = np.hstack([self.on_states(script.states[:, :size]), script.states[:, size:]])
        return Script(states, script.actions @ self.generator[1].T, script.seeds)

    def on_results(self, results: np.ndarray) -> np.ndarray:
        features = self.generator[0].shape[0]
        obs, unchanged, states = np.split(results, [features, features + 2], axis=1)
        return np.hstack([obs @ self.generator[0].T, unchanged, self.on_states(states)])


class Yardstick:
    """How much each column of a result varies in random play, and how far it may therefore be off."""

    def __init__(self, simulator: Simulator, play: Play) -> None:
        results, lanes = play.results, simulator.lanes
        self.features = simulator.features
        self.precision, self.scale = simulator.precision, scale_of(results)
        changes = (results[lanes:] - results[:-lanes])[play.script.seeds[lanes:] == NO_RESET]
        changes = changes if len(changes) else results
        self.typical_change = np.abs(changes).mean(axis=0)
        # Rounding errors come from the large numbers of a simulation, and so reach even a feature that is always 0.
        self._slack = slack_of(results, changes) + 30 * simulator.precision
        self._slack[self.features + 1] = 0.5

    def tolerance(self, claim: Claim, expected: np.ndarray) -> np.ndarray:
        """An entry inherits the slack of those that it is mapped from."""
        sizes = Claim((abs(claim.generator[0]), None), AffineMap(np.abs(claim.on_states.matrix), np.zeros(1)))
        return np.maximum(self._slack, sizes.on_results(self._slack[None])) + 1e-6 * np.abs(expected)


class Disagreement(NamedTuple):
    """For each column of a result, what repeating the suspect pairs showed."""

    certain: np.ndarray
    """Whether it differs repeatably, by more than rounding explains."""
    hidden: np.ndarray
    """Whether one and the same step gives different values, so that it depends on more than the state."""
    in_task: bool
    """Whether a pair certainly differs although its physics agrees."""


class Pairs:
    """The steps of `sources` and of `images` under a model, each in the order and the episodes of random play.

    That order lets what an environment remembers, such as its last action, be mirrored along with the steps.
    """

    def __init__(
        self,
        simulator: Simulator,
        yardstick: Yardstick,
        claim: Claim,
        scripts: tuple[Script, Script],
        model: Any,
        known: np.ndarray | None = None,
    ) -> None:
        self._simulator, self._yardstick, self.model = simulator, yardstick, model
        self.claim, self.scripts, self.features = claim, scripts, yardstick.features
        simulator.use(model)
        self.results = replay(simulator, scripts[0]) if known is None else known
        self.expected, self.actual = claim.on_results(self.results), replay(simulator, scripts[1])
        self.tolerance = yardstick.tolerance(claim, self.expected)
        self.excess = (self.actual - self.expected) / self.tolerance
        self.differs = np.abs(self.excess) > 1
        self.physics_agrees = ~self.differs[:, self.features + 2 :].any(axis=1)

    def onwards(self) -> "Pairs":
        """The same actions once more, from the states that both sides have reached."""
        size = self._simulator.size
        sources, images = (
            script._replace(states=np.hstack([results[:, -size:], script.states[:, size:]]))
            for script, results in zip(self.scripts, (self.results, self.actual), strict=True)
        )
        return Pairs(self._simulator, self._yardstick, self.claim, (sources, images), self.model)

    def lopsidedness(self) -> tuple[float, str]:
        """The mean difference between both sides where it is largest, as a share of something, and of what."""
        yardstick, features = self._yardstick, self.features
        errors = np.abs(self.actual - self.expected).mean(axis=0)
        moves, shares = yardstick.typical_change > 1e3 * yardstick.precision, []
        for part, unit, name in (
            (slice(features + 2, None), yardstick.typical_change, "what a step changes"),
            (slice(features), yardstick.scale, "the observation's standard deviation"),
            (slice(features, features + 1), yardstick.scale, "the reward's standard deviation"),
        ):
            own = (errors / unit.clip(1e-300))[part][moves[part]]
            shares.append((float(own.mean()) if own.size else 0.0, name))
        return max(shares)

    @cached_property
    def disagreement(self) -> Disagreement:
        columns = self.features + 2
        in_task = np.where(self.physics_agrees[:, None], self.excess[:, :columns], 0)
        in_state = np.abs(self.excess[:, columns:]).max(axis=1, keepdims=True)
        # Rounding is what mostly makes physics differ, so the pairs that it cannot be blamed for come first.
        lists = suspects_in(in_task), suspects_in(self.excess[:, :columns]), suspects_in(in_state)
        turns = np.argsort(np.concatenate([np.arange(len(own)) for own in lists]), kind="stable")
        suspects = np.array(list(dict.fromkeys(np.concatenate(lists)[turns])), int)
        nothing = np.zeros(self.excess.shape[1], bool)
        found, random = Disagreement(nothing, nothing, False), np.random.default_rng(0)
        for start in range(0, min(len(suspects), _ROUNDS * _WITNESSES), _WITNESSES):
            found = self._examine(suspects[start : start + _WITNESSES], random)
            if found.certain.any() or found.hidden.any():
                break
        return found

    def _examine(self, rows: np.ndarray, random: np.random.Generator) -> Disagreement:
        sources, images = (self._repeated(script, rows, random) for script in self.scripts)
        sources = self.claim.on_results(sources.reshape(-1, sources.shape[2])).reshape(sources.shape)
        sides = np.array([[self.expected[rows], *sources], [self.actual[rows], *images]])
        tolerance, low, high = self.tolerance[rows], sides.min(axis=1), sides.max(axis=1)
        unmoved = sides[:, : 1 + _REPEATS].copy()
        unmoved[..., self.features + 1] %= 2  # a time limit cuts off other steps in other episodes
        hidden = np.ptp(unmoved, axis=1).max(axis=0) > tolerance
        certain = (low - high[::-1]).max(axis=0) > tolerance + 2 * (high - low).sum(axis=0)
        in_physics = np.abs(self.excess[rows, self.features + 2 :]).max(axis=1, keepdims=True)
        in_task = certain & (np.abs(self.excess[rows]) > 100 * in_physics) & (in_physics < 1)
        return Disagreement(certain.any(axis=0), hidden.any(axis=0), bool(in_task.any()))

    def _repeated(self, script: Script, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(2 × repeats, rows, columns): first from the same states, and then from states a rounding error away."""
        simulator, copies = self._simulator, np.tile(rows, 2 * _REPEATS)
        states = script.states[copies]
        jittered = states[len(copies) // 2 :, : simulator.size]
        sizes = np.abs(jittered) + self._yardstick.scale[-simulator.size :]
        jittered += 10 * simulator.precision * sizes * random.uniform(-1, 1, jittered.shape)
        order, time = random.permutation(len(copies)), np.arange(len(copies)) // simulator.lanes
        seeds = np.where(time % _REPEATS_PER_EPISODE == 0, random.integers(2**31, size=len(copies)), NO_RESET)
        simulator.use(self.model)
        results = replay(simulator, Script(states[order], script.actions[copies][order], seeds))
        return results[np.argsort(order)].reshape(2 * _REPEATS, len(rows), -1)
