"""Summaries over seeds, with bootstrap intervals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CONFIDENCE = 0.95
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A statistic, and the ends of its confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        value, low, high = ("never" if x == np.inf else "?" if np.isnan(x) else format(x, spec) for x in self)
        return value if np.isnan(self.low) else f"{value} ({low} to {high})"


def interquartile_mean(scores: np.ndarray) -> Estimate:
    """The mean of the middle half. A lone seed has no interval."""
    from scipy import stats  # late, because training needs only percentiles and this import is slow

    return _bootstrapped(scores, lambda x, axis: stats.trim_mean(x, 0.25, axis))


def mean_of(scores: np.ndarray) -> Estimate:
    """The mean. A lone score has no interval."""
    return _bootstrapped(scores, np.mean)


def steps_to(threshold: float, steps: np.ndarray, returns: np.ndarray) -> Estimate:
    """The median over (seeds, evaluations) of the first step at or above the threshold. Infinite if it is never.

    A seed that turned non-finite has left no policy, so it counts as never.
    """
    reached = (returns >= threshold) & np.isfinite(returns[:, -1:])
    first = np.where(reached, np.arange(len(steps)), len(steps)).min(axis=1)
    # Numbers of evaluations stand in for steps, since the bootstrap's percentiles cannot interpolate infinity.
    value, low, high = _bootstrapped(first, lambda x, axis: np.quantile(x, 0.5, axis, method="higher"))
    numbers = (value, np.floor(low), np.ceil(high))
    return Estimate(*(np.nan if np.isnan(n) else float(np.append(steps, np.inf)[int(n)]) for n in numbers))


def count_failed(returns: np.ndarray) -> int:
    """How many seeds of (seeds, evaluations) returns turned non-finite."""
    return int((~np.isfinite(returns[:, -1])).sum())


def worst_where_failed(returns: np.ndarray, worst: float) -> np.ndarray:
    """A seed that turned non-finite counts as the worst one, so that failing never improves a score."""
    return np.where(np.isfinite(returns), returns, worst)


def lowest(*arrays: np.ndarray) -> float:
    """The lowest finite entry, or NaN if there is none."""
    finite = np.concatenate([array[np.isfinite(array)] for array in arrays])
    return float(finite.min()) if finite.size else np.nan


def percentile_text(returns: np.ndarray, percent: float) -> str:
    """A percentile of the finite returns, for printing."""
    finite = returns[np.isfinite(returns)]
    return f"{np.percentile(finite, percent):.5g}" if len(finite) else "none"


def _bootstrapped(samples: np.ndarray, statistic: Callable[..., Any]) -> Estimate:
    from scipy import stats

    samples = samples.astype(float)
    value = float(statistic(samples, axis=0))
    if len(samples) < 2 or np.isnan(samples).any():
        return Estimate(value, np.nan, np.nan)
    options = {"n_resamples": _RESAMPLES, "batch": 1 + 2**22 // len(samples), "confidence_level": CONFIDENCE}
    interval = stats.bootstrap((samples,), statistic, method="percentile", rng=0, **options).confidence_interval
    return Estimate(value, float(interval.low), float(interval.high))
