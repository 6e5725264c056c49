"""Comparing the steps from paired states: all of them with shared keys, then the suspects in distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from equijax.symmetry.checker.two_sample import LEAST_OCCURRENCES, RELATIVE_TOLERANCE, Draws
from equijax.symmetry.play.transitions import Transitions, rarest_first

_MAX_DRAWS = 2**19
_MAX_LATER_STEPS = 2**15
_VARIANTS = 24
"""Nearby or lookalike states that are stepped, to see whether they could explain a disagreement."""
_CHANCE_TIES = 8
"""So many states may lie on a threshold by chance, where rounding decides which side they fall on."""


class Pairs(NamedTuple):
    """For some transitions, a state and an action that should lead to the transformed outcome."""

    rows: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    obs_matrix: Any
    """Dense or sparse."""

    def subset(self, chosen: Any) -> "Pairs":
        return Pairs(self.rows[chosen], self.states[chosen], self.actions[chosen], self.obs_matrix)

    def expected(self, outcomes: np.ndarray) -> np.ndarray:
        return np.hstack([(self.obs_matrix @ outcomes[:, :-2].T).T, outcomes[:, -2:]], dtype=np.float32)


@dataclass
class Disagreement:
    """What a comparison found. Each array has one entry for each outcome."""

    mismatches: np.ndarray
    """How many pairs differ under a shared key."""
    certain: np.ndarray
    """Whether the outcome differs repeatably, beyond what rounding or hidden state could explain."""
    hidden: np.ndarray
    """Whether it differs repeatably, in a way that the state that the observation hides could explain."""
    on_threshold: np.ndarray
    """Whether it differs for many states that lie on a threshold, which rounding could explain."""
    is_random: np.ndarray
    witnesses: np.ndarray
    """Some pairs that disagree, by their place among the pairs."""
    jointly: bool = False
    """Whether random outcomes differ only in how they vary together."""

    def __bool__(self) -> bool:
        return bool((self.certain | self.hidden | self.on_threshold).any())


class Comparison:
    """Compares outcomes after `horizon` steps. `lookalikes` gives states that the observation cannot tell apart."""

    def __init__(
        self, played: Transitions, horizon: int = 1, lookalikes: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        self.played, self.horizon, self.lookalikes = played, horizon, lookalikes
        self.max_draws = max(64, min(_MAX_DRAWS, played.programs.affordable_rows) // horizon**2)
        rows = slice(int(np.clip(played.programs.affordable_rows // 8, 16, 2048)))
        outcomes = played.programs.step(played.states[rows], played.actions[rows], played.keys[rows], horizon)
        self._slack = slack_of(outcomes, outcomes - np.pad(played.obs[rows], ((0, 0), (0, 2))))

    def rarest_event(self, compared: int) -> int:
        """A one-sided event that comes once in this many steps is met about seven times, and can be confirmed."""
        return max(1, min(compared // 7, 2 * self.max_draws // (3 * LEAST_OCCURRENCES)))

    def excess(self, pairs: Pairs, keys: np.ndarray | None = None) -> np.ndarray:
        """(pairs, outcomes): the difference between both sides under a shared key, in multiples of the tolerance."""
        if keys is None and self.horizon == 1:
            expected, actual = self._sides(pairs, self.played.keys[pairs.rows], known=self.played.outcomes[pairs.rows])
        else:
            expected, actual = self._sides(pairs, self.played.keys[pairs.rows] if keys is None else keys)
        actual -= expected
        actual /= self._tolerance(pairs) + RELATIVE_TOLERANCE * np.abs(expected)
        return np.clip(actual, -1e12, 1e12, out=actual)

    def compare(self, pairs: Pairs) -> Disagreement:
        if self.horizon > 1:
            pairs = pairs.subset(slice(max(16, min(_MAX_LATER_STEPS, len(self.played)) // self.horizon)))
        excess = self.excess(pairs)
        suspects = suspects_in(excess)
        certain, hidden, on_threshold, is_random = np.zeros((4, excess.shape[1]), bool)
        found = Disagreement((np.abs(excess) > 1).sum(axis=0), certain, hidden, on_threshold, is_random, suspects[:0])
        del excess
        keys, most = self.played.keys[pairs.rows[suspects]], self.max_draws
        # A quick look settles most failures. Then ever fewer suspects get ever more draws.
        stages = [(min(16, most // 64), 64), (min(128, most // 64), 128), (32, most // 128), (4, most // 8), (1, most)]
        for number, (count, draws) in enumerate(stages):
            if number == 1 and found.is_random.any():
                suspects, keys = self._with_local_biases(pairs, suspects, keys)
            if not len(suspects) or draws < 64:
                continue
            suspects, keys = (suspects, keys) if number == 0 else (suspects[:count], keys[:count])
            suspicion = self._examine(pairs, suspects[:count], keys[:count], draws, found)
            if found.certain.any() or (number and found):
                break
            if number:
                order = np.argsort(-np.round(suspicion), kind="stable")[: np.count_nonzero(suspicion >= 0)]
                suspects, keys = suspects[order], keys[order]
        return found

    def _tolerance(self, pairs: Pairs) -> np.ndarray:
        """A feature inherits the slack of those that it is mapped from."""
        return np.maximum(self._slack, np.append(abs(pairs.obs_matrix) @ self._slack[:-2], [0, 0])).astype(np.float32)

    def _sides(self, pairs: Pairs, keys: np.ndarray, known: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        sources = self.played.states[pairs.rows]
        return self._stepped(pairs, sources, pairs.states, keys, keys, known)

    def _stepped(
        self,
        pairs: Pairs,
        sources: np.ndarray,
        images: np.ndarray,
        source_keys: np.ndarray,
        image_keys: np.ndarray,
        known: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The transformed outcomes of the sources, and the outcomes of their images."""
        played, step = self.played, self.played.programs.step
        outcomes = step(sources, played.actions[pairs.rows], source_keys, self.horizon) if known is None else known
        expected, actual = pairs.expected(outcomes), step(images, pairs.actions, image_keys, self.horizon)
        # At another time an episode is cut off elsewhere, which says nothing of its dynamics.
        shifted = (sources[:, played.is_time] != images[:, played.is_time]).any(axis=1)
        for side in (expected, actual):
            side[shifted, -1] %= 2
            np.nan_to_num(side, copy=False, nan=1e30, posinf=1e30, neginf=-1e30)
        return expected, actual

    def _with_local_biases(self, pairs: Pairs, suspects: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add the pairs that stand out when all share one key, under which noise shifts all of them alike."""
        lists = [(suspects, keys)]
        for key in self.played.fresh_keys(2):
            excess = self.excess(pairs, np.broadcast_to(key, (len(pairs.rows), 2)))
            unusual = suspects_in(excess - np.median(excess[:256], axis=0))
            lists.append((unusual, np.broadcast_to(key, (len(unusual), 2))))
        turns = np.argsort(np.concatenate([np.arange(len(own)) for own, _ in lists]), kind="stable")
        merged_suspects, merged_keys = (np.concatenate(parts)[turns] for parts in zip(*lists, strict=True))
        return merged_suspects, merged_keys

    def _examine(self, pairs: Pairs, suspects: np.ndarray, keys: np.ndarray, draws: int, found: Disagreement) -> Any:
        """Step both sides of each suspect with independent keys, and note in `found` those that differ.

        Returns how much each suspect deserves more draws, or -1 for one that is settled.
        """
        played, own = self.played, pairs.subset(suspects)
        repeated = own.subset(np.repeat(np.arange(len(suspects)), draws))
        fresh = (played.fresh_keys(len(repeated.rows)) for _ in range(2))
        sides = self._stepped(repeated, played.states[repeated.rows], repeated.states, *fresh)
        seen, tolerance = np.stack(self._sides(own, keys), axis=1), self._tolerance(pairs)
        samples = [
            Draws(np.stack([side[n * draws : (n + 1) * draws].T for side in sides]), tolerance, played.random)
            for n in range(len(suspects))
        ]
        for sample in samples:
            found.is_random |= sample.is_random
        suspicion = np.array([sample.suspicion(first) for sample, first in zip(samples, seen, strict=True)])
        if (differing := np.flatnonzero([sample.differs().any() for sample in samples])).size:
            found.witnesses = np.append(found.witnesses, suspects[differing])
            self._explain(own.subset(differing), keys[differing], [samples[n] for n in differing], found)
            suspicion[differing] = -1
        return suspicion

    def _explain(self, pairs: Pairs, keys: np.ndarray, samples: list[Draws], found: Disagreement) -> None:
        """Sort repeatable differences by whether rounding or hidden state could account for them."""
        rounding = self._reach(pairs, keys, self._jittered, key_count=1)
        beyond = np.array([sample.differs(2 * reach) for sample, reach in zip(samples, rounding, strict=True)])
        jumps = np.array([sample.differs(100 * sample.tolerance) for sample in samples]) & ~beyond
        if self.horizon == 1 and jumps.any(axis=1).sum() > _CHANCE_TIES:
            # Where the image has exactly the source's numbers, nothing was rounded, so the tie is the environment's.
            sizes = (np.sort(np.abs(states), axis=1) for states in (self.played.states[pairs.rows], pairs.states))
            exact = (np.equal(*sizes) | (pairs.states * 256 % 1 == 0).all(axis=1, keepdims=True)).all(axis=1)
            beyond[exact] |= jumps[exact]
            rounding[exact] = 0
            found.on_threshold |= jumps[~exact].any(axis=0)
        rows = np.flatnonzero(beyond.any(axis=1))[: int(np.clip(self.max_draws // 1024, 2, 32))]
        certain = beyond[rows]
        if self.lookalikes and len(rows):
            key_count = int(np.clip(self.max_draws // 4096, 1, 16)) if found.is_random.any() else 1
            reach = rounding[rows] + self._reach(pairs.subset(rows), keys[rows], self.lookalikes, key_count)
            certain = np.array([samples[row].differs(2 * own) for row, own in zip(rows, reach, strict=True)])
            found.hidden |= (beyond[rows] & ~certain).any(axis=0)
        found.certain |= certain.any(axis=0)
        found.jointly = all(samples[row].only_jointly for row in rows[certain.any(axis=1)])

    def _reach(self, pairs: Pairs, keys: np.ndarray, vary: Callable[[np.ndarray], np.ndarray], key_count: int) -> Any:
        """(pairs, outcomes): how far the outcomes of both sides spread when their states are varied."""
        copies = pairs.subset(np.repeat(np.arange(len(keys)), _VARIANTS))
        sources, images = self.played.states[copies.rows], copies.states
        varied = (np.arange(len(images)) % _VARIANTS > 0)[:, None]
        sources, images = (np.where(varied, vary(states), states) for states in (sources, images))
        reach = np.float32(0)
        for own_keys in (keys, *(self.played.fresh_keys(len(keys)) for _ in range(key_count - 1))):
            shared = np.repeat(own_keys, _VARIANTS, axis=0)
            sides = self._stepped(copies, sources, images, shared, shared)
            reach = np.maximum(reach, sum(np.ptp(side.reshape(len(keys), _VARIANTS, -1), axis=1) for side in sides))
        return reach

    def _jittered(self, states: np.ndarray) -> np.ndarray:
        # As much as a solved state may be off, and a few of float32's rounding steps.
        size = (3e-5 * self.played.state_scale + 5e-7 * np.abs(states)) * self.played.layout.is_float
        return states + size * self.played.random.uniform(-1, 1, states.shape)


def suspects_in(excess: np.ndarray) -> np.ndarray:
    """The rows that differ, in an order that gives each kind and size of difference its turn."""
    wrong = np.abs(excess) > 1
    rows = np.flatnonzero(wrong.any(axis=1))
    signals = excess[rows] * wrong[rows]
    if signals.shape[1] > 32:
        features = np.abs(signals[:, :-2])
        signals = np.column_stack([features.max(axis=1), np.count_nonzero(features, axis=1), signals[:, -2:]])
    return rows[rarest_first(signals)]


def slack_of(outcomes: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """How far each outcome may be off. It goes by how far a step moves it, so that a small time step hides nothing."""
    return 2e-3 * _typical_spread(changes) + 1e-4 * _typical_spread(outcomes) + 1e-30


def _typical_spread(columns: np.ndarray) -> np.ndarray:
    """Each column's median distance from its median. Unlike a deviation, a rare huge penalty barely moves it."""
    distances = np.abs(columns - np.median(columns, axis=0))
    return np.median(distances, axis=0) + 1e-3 * distances.mean(axis=0)
