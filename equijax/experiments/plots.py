"""The learning curve."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def plot_curve(path: Path, steps: np.ndarray, returns: np.ndarray, title: str) -> None:
    """The median and quartiles of (seeds, evaluations) returns, over the seeds that stayed finite."""
    finite = returns[np.isfinite(returns).all(axis=1)]
    figure = Figure(figsize=(6.4, 4))
    axes = figure.add_axes((0.13, 0.13, 0.83, 0.78))
    axes.set(xlabel="Environment steps per seed", ylabel="Evaluation return", xlim=(0, 1.03 * steps[-1]))
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    if len(finite):
        lower, median, upper = np.percentile(finite, [25, 50, 75], axis=0)
        (line,) = axes.plot(steps, median, marker=".", label=f"median of {len(finite)} of {len(returns)} seeds")
        axes.fill_between(steps, lower, upper, color=line.get_color(), alpha=0.25, label="quartiles")
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)
