"""A map on states that are vectors."""

from typing import NamedTuple

import numpy as np


class AffineMap(NamedTuple):
    """state → matrix @ state + offset, on states that are rows."""

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return states @ self.matrix.T + self.offset

    def fingerprint(self) -> bytes:
        """The same for maps that differ only by rounding."""
        return (np.append(self.matrix, self.offset).round(6) + 0.0).tobytes()
