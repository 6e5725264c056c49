"""The moments of random play up to the third order, which a symmetry leaves unchanged."""

import numpy as np
from scipy import stats

from equijax.symmetry.discovery.in_play.coordinates import Map
from equijax.symmetry.discovery.in_play.samples import Samples

_FIXED = 3
"""The constant 1, the reward and the termination come first, and no map moves them."""
_MOST_PRODUCTS = 1e10
_FALSE_ALARM = 1e-7
_ROUNDING = 1e-3


class Moments:
    """The means of all products of two values and one value or change, each with the error that chance explains.

    Every variable is first squashed by an odd function, so that rare large values do not drown the rest.
    """

    def __init__(self, samples: Samples) -> None:
        fixed = np.column_stack([np.ones_like(samples.rewards), samples.rewards, samples.terminated])
        self._values, self._changes = samples.values.shape[1], samples.changes.shape[1]
        base, numbers = _FIXED + self._values, np.unique(samples.batch)
        most_rows = max(64, int(_MOST_PRODUCTS / base**2 / (base + self._changes) / len(numbers)))
        columns = np.hstack([fixed, samples.values, samples.changes], dtype=np.float32)
        columns[:, 1] -= columns[:, 1].mean()
        sums, squares = np.zeros((2, base, base, columns.shape[1]), np.float32)
        sizes = []
        for number in numbers:
            own = columns[samples.batch == number]
            own = own[:: -(-len(own) // most_rows)]
            # Each batch takes its own scales, so that their noise is part of the error.
            sizes.append(np.abs(own).mean(axis=0))
            own = np.tanh(own / (sizes[-1] + 1e-30))
            means = (own[:, :base, None] * own[:, None, :base]).reshape(len(own), -1).T @ own / len(own)
            sums += means.reshape(sums.shape)
            squares += means.reshape(sums.shape) ** 2
        count = len(numbers)
        margin = stats.t.isf(_FALSE_ALARM, max(1, count - 1)) / np.sqrt(max(1, count - 1))
        self._means = sums / count
        self._errors = np.float32(margin) * np.sqrt((squares / count - self._means**2).clip(0)) + np.float32(_ROUNDING)
        self._sizes = np.mean(sizes, axis=0)
        self._size_errors = margin * np.std(sizes, axis=0) + _ROUNDING * self._sizes

    def agree(self, targets: np.ndarray, mapped: Map, new: int) -> bool:
        """Whether the variables `targets` could take the values of `mapped`. All but the last `new` are known to."""
        (base, every), fresh = self._columns(targets, mapped, _FIXED), slice(len(targets) - new, None)
        new_base, new_every = self._columns(targets[fresh], Map(mapped.sources[fresh], mapped.signs[fresh]), 0)
        here, there, _ = new_every
        if (np.abs(self._sizes[here] - self._sizes[there]) > self._size_errors[here] + self._size_errors[there]).any():
            return False
        # Pairs come first, since they are few and reject most maps.
        constant = base[:, :1]
        checks = ((constant, base, new_every), (new_base, base, every), (base, base, new_every))
        return all(self._block_agrees(*axes) for axes in checks)

    def ties(self) -> np.ndarray:
        """(variables, variables): how clearly two variables depend on each other, in multiples of the error."""
        values = slice(_FIXED, _FIXED + self._values)
        # A product with a square is large even if its factors are independent, and is left out.
        clarity = np.abs(self._means) / self._errors
        ties = np.maximum(clarity[0, values, values], clarity[1, values, values])
        ties[:, : self._changes] = np.maximum(ties[:, : self._changes], clarity[0, values, values.stop :])
        return np.maximum(ties, ties.T)

    def _columns(self, targets: np.ndarray, mapped: Map, fixed: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows of targets, sources and signs: for the fixed columns and the values, and for those and the changes."""
        values = np.array([targets + _FIXED, mapped.sources + _FIXED, mapped.signs], int)
        base = np.hstack([np.array([range(fixed), range(fixed), [1] * fixed], int), values])
        changes = values[:, targets < self._changes] + [[self._values], [self._values], [0]]
        return base, np.hstack([base, changes])

    def _block_agrees(self, first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bool:
        here, there, signs = (np.ix_(*rows) for rows in zip(first, second, third, strict=True))
        difference = self._means[here] - signs[0] * signs[1] * signs[2] * self._means[there]
        return bool((np.abs(difference) <= self._errors[here] + self._errors[there]).all())
