"""How far a run has come: all that is needed to report on it or to continue it."""

from typing import Any, NamedTuple

import jax
import numpy as np


class Result(NamedTuple):
    """Host arrays. Unless it says otherwise, each has one row per seed."""

    seeds: np.ndarray
    states: Any
    """The `TrainState`s, whose random keys are plain data."""
    diagnostics: dict[str, np.ndarray]
    """Of the latest update."""
    metrics: dict[str, np.ndarray]
    """Each (seeds, evaluations)."""
    steps: np.ndarray
    """(evaluations,): steps per seed."""
    train_seconds: np.ndarray
    """(evaluations,): cumulative, without compilation, evaluation and checkpoints."""
    seconds: float
    """Of training up to now, which may be between evaluations."""
    compile_seconds: float

    @property
    def updates(self) -> int:
        return int(self.states.updates[0])

    @property
    def final_returns(self) -> np.ndarray:
        return self.metrics["eval_return"][:, -1]

    @property
    def failed_seeds(self) -> list[int]:
        """The seeds that turned non-finite."""
        return self.seeds[~np.isfinite(self.final_returns)].tolist()

    @property
    def parameter_count(self) -> int:
        return sum(leaf[0].size for leaf in jax.tree.leaves(self.states.params))
