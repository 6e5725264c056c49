"""Each seed's best evaluated policy."""

from typing import Any, NamedTuple

import jax
import numpy as np


class Best(NamedTuple):
    """One row for each seed. The names of its fields are part of the checkpoints' format.

    Attributes:
        learned: The part of the state that makes the policy.
        steps: When it was evaluated.
        selected_returns: That evaluation's return. It is too high on average, since the luckiest evaluation wins.
        returns: The return of further episodes at the end of the run, and NaN until then.
    """

    learned: Any
    steps: np.ndarray
    selected_returns: np.ndarray
    returns: np.ndarray


def improved(best: Best | None, learned: Any, step: int, returns: np.ndarray) -> Best:
    """After an evaluation. Of equal returns the later wins, and one that is not finite never does."""
    selected = np.where(np.isfinite(returns), returns, np.float32(-np.inf))
    new = Best(learned, np.full(len(returns), step), selected, np.full_like(returns, np.nan))
    if best is None:
        return new
    better = np.isfinite(returns) & (returns >= best.selected_returns)
    return jax.tree.map(lambda x, old: np.where(np.expand_dims(better, tuple(range(1, x.ndim))), x, old), new, best)
