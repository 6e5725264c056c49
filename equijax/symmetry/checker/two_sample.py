"""A test of whether two samples have one distribution, which is as keen on rare values as on common ones."""

from functools import cache
from typing import Any

import numpy as np

SIGNIFICANT = 30.0
"""By chance, one interval gives this much evidence with a probability below exp(-30), or 1e-13."""

LEAST_OCCURRENCES = 44
"""How often a value must come in one sample, and never in the other, for that."""

RELATIVE_TOLERANCE = 1e-6
_PROJECTIONS = 4


class Draws:
    """Repeated steps from both sides of one pair: (2, outcomes, draws)."""

    def __init__(self, sides: np.ndarray, tolerance: np.ndarray, random: np.random.Generator) -> None:
        low, high = sides.min(axis=2), sides.max(axis=2)
        self.tolerance = tolerance + RELATIVE_TOLERANCE * np.minimum(np.abs(low), np.abs(high)).min(axis=0)
        self.is_random = (high - low > self.tolerance).any(axis=0)
        self._values, self._varying = low, sides[:, self.is_random]
        # Random combinations show differences in how outcomes vary together.
        self._mix = random.standard_normal((_PROJECTIONS if self.is_random.sum() > 1 else 0, self.is_random.sum()))
        self._mix = (self._mix / self._varying[..., :4096].std(axis=(0, 2)).clip(1e-30)).astype(np.float32)
        self._mixed = np.sort(self._mix @ self._varying)
        self._varying.sort()
        self._evidence = self._evidence_beyond(self.tolerance)
        self.only_jointly = not (self._evidence[0] > SIGNIFICANT).any()

    def differs(self, slack: Any = None) -> np.ndarray:
        """For each outcome: whether its distributions differ, by more than the tolerance and this slack."""
        alone, together = self._evidence if slack is None else self._evidence_beyond(self.tolerance + slack)
        return self.is_random if together > SIGNIFICANT and self.only_jointly else alone > SIGNIFICANT

    def suspicion(self, seen: np.ndarray) -> float:
        """Grows with the evidence so far, and with the distance from each side's first outcome to the other's draws."""
        distances = np.abs(seen - self._values[::-1]) / self.tolerance
        gaps = np.abs(self._varying[::-1] - seen[:, self.is_random, None]).min(axis=2)
        usual = np.ptp(self._varying[..., np.array([1, 3]) * self._varying.shape[2] // 4], axis=2).max(axis=0)
        distances[:, self.is_random] = gaps / (usual + self.tolerance[self.is_random])
        if distances.max() <= 1 and not self.is_random.any():
            return -1.0
        return max(self._evidence[0].max(), self._evidence[1]) + 5 * float(np.log1p(min(distances.max(), 1e6)))

    def _evidence_beyond(self, tolerance: np.ndarray) -> tuple[np.ndarray, float]:
        alone = np.where(np.abs(self._values[0] - self._values[1]) > tolerance, np.inf, 0)
        own = tolerance[self.is_random]
        alone[self.is_random] = evidence_by_row(self._varying[0], self._varying[1], own)
        return alone, evidence_by_row(self._mixed[0], self._mixed[1], np.abs(self._mix) @ own).max(initial=0)


def evidence(first: np.ndarray, second: np.ndarray, tolerance: float) -> float:
    """Minus the logarithm of a bound on the p-value, for the interval whose counts differ most.

    The samples are sorted and equally long. Each is counted in a slightly narrower interval than the other that it is
    held against, so values that differ by no more than `tolerance` and `RELATIVE_TOLERANCE` give no evidence.
    """
    ranks = _ranks(len(first))
    values = np.concatenate([first[ranks], second[ranks]]).astype(float)
    slack = 2 * (tolerance + RELATIVE_TOLERANCE * np.abs(values))
    cuts = np.unique(np.concatenate([values - slack, values + slack]))
    slack = tolerance + RELATIVE_TOLERANCE * np.abs(cuts)
    places = np.array([cuts, cuts + slack, cuts - slack]).astype(first.dtype)

    def counts(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Below each cut, above it, and between neighbouring cuts: in full, and narrowed."""
        at, after, before = np.searchsorted(sample, places)
        whole = np.concatenate([at, len(sample) - at, np.diff(at)])
        return whole, np.concatenate([before, len(sample) - after, before[1:] - after[:-1]])

    (first_whole, first_narrow), (second_whole, second_narrow) = counts(first), counts(second)
    more, fewer = np.append(first_narrow, second_narrow), np.append(second_whole, first_whole)
    return float(_coin_bound(more, fewer).max())


def evidence_by_row(first: np.ndarray, second: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """`evidence` for each row of two (rows, draws) arrays. Rows of two values, such as pixels, are only counted."""
    low, high = np.minimum(first[:, :1], second[:, :1]), np.maximum(first[:, -1:], second[:, -1:])
    (first_lows, first_highs), (second_lows, second_highs) = (
        [np.count_nonzero(sample == end, axis=1) for end in (low, high)] for sample in (first, second)
    )
    counts = np.array([[first_lows, first_highs], [second_lows, second_highs]])
    apart = (high - low)[:, 0] > tolerances + RELATIVE_TOLERANCE * np.abs(high[:, 0])
    found = _coin_bound(counts, counts[::-1]).max(axis=(0, 1)) * apart
    for row in np.flatnonzero(apart & (counts.sum(axis=(0, 1)) < 2 * first.shape[1])):
        found[row] = evidence(first[row], second[row], tolerances[row])
    return found


def _coin_bound(heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Minus the logarithm of Chernoff's bound on a fair coin's giving so many more heads than tails."""
    heads = np.maximum(heads, tails)
    half = np.maximum(heads + tails, 1) / 2
    return heads * np.log(np.maximum(heads, 1) / half) + tails * np.log(np.maximum(tails, 1) / half)


@cache
def _ranks(size: int) -> np.ndarray:
    """Evenly spaced in the middle, and ever closer towards both ends."""
    tail = np.geomspace(1, size / 8, 2 * size.bit_length()).astype(int) - 1
    return np.unique(np.concatenate([tail, np.arange(1, 16) * size // 16, size - 1 - tail]))
