"""How far a run has come: all that is needed to report on it or to continue it."""

from typing import Any, NamedTuple

import numpy as np

from equijax.runner.best import Best
from equijax.runner.trainer import EVAL_RETURN


class Result(NamedTuple):
    """The states and the evaluations of many seeds, as NumPy arrays.

    Attributes:
        seeds: (seeds,): their numbers.
        states: The trainer's states, with one row per seed. Random keys are held as their plain data.
        diagnostics: Each (seeds,): the metrics of the latest update.
        metrics: Each (seeds, evaluations): the metrics of every evaluation so far.
        steps: (evaluations,): the environment steps per seed at each evaluation.
        train_seconds: (evaluations,): the time spent until each, without compilation, evaluation and checkpoints.
        updates: How many updates each seed has made.
        seconds: The time spent on them, which may end between two evaluations.
        compile_seconds: The time spent on tracing and compiling.
        best: In a run with a folder, each seed's best evaluated policy, with its `steps` and its fresh `returns`.
    """

    seeds: np.ndarray
    states: Any
    diagnostics: dict[str, np.ndarray]
    metrics: dict[str, np.ndarray]
    steps: np.ndarray
    train_seconds: np.ndarray
    updates: int
    seconds: float
    compile_seconds: float
    best: Best | None = None

    @property
    def final_returns(self) -> np.ndarray:
        """(seeds,): each seed's return at the latest evaluation."""
        return self.metrics[EVAL_RETURN][:, -1]

    @property
    def failed_seeds(self) -> list[int]:
        """The seeds that turned non-finite."""
        return self.seeds[~np.isfinite(self.final_returns)].tolist()
