"""A test of whether two samples have one distribution, which is as keen on rare values as on common ones."""

from functools import cache

import numpy as np

SIGNIFICANT = 30.0
"""By chance, one interval gives this much evidence with a probability below exp(-30), or 1e-13."""

LEAST_OCCURRENCES = 44
"""How often a value must come in one sample, and never in the other, for that."""

RELATIVE_TOLERANCE = 1e-4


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
    more, fewer = more[more > fewer], fewer[more > fewer]
    # Chernoff's bound on a fair coin's giving `more` heads and `fewer` tails.
    half = (more + fewer) / 2
    return float((more * np.log(more / half) + fewer * np.log(np.maximum(fewer, 1) / half)).max(initial=0))


@cache
def _ranks(size: int) -> np.ndarray:
    """Evenly spaced in the middle, and ever closer towards both ends."""
    tail = np.geomspace(1, size / 8, 2 * size.bit_length()).astype(int) - 1
    return np.unique(np.concatenate([tail, np.arange(1, 16) * size // 16, size - 1 - tail]))
