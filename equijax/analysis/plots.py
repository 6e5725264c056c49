"""Learning curves: the median and quartiles over the seeds that stayed finite, as PNG files' bytes."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_STEPS, _RETURN = "Environment steps per seed", "Evaluation return"


def curve_picture(steps: np.ndarray, returns: np.ndarray, title: str) -> bytes:
    """One run's (seeds, evaluations) returns."""
    figure = Figure(figsize=(6.4, 4))
    axes = figure.add_axes((0.13, 0.13, 0.83, 0.78))
    axes.set(xlabel=_STEPS, ylabel=_RETURN, xlim=(0, 1.03 * steps[-1]))
    axes.set_title(title, parse_math=False)
    finite = np.isfinite(returns).all(axis=1).sum()
    line = draw_quartiles(axes, steps, returns, 0)
    axes.legend([line], [f"median and quartiles of {finite} of {len(returns)} seeds"], loc="lower right")
    return _png(figure)


def comparison_picture(curves: Sequence[Any], threshold: float) -> bytes:
    """Several runs' `Curve`s, against steps and against seconds."""
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    by_steps, by_seconds = figure.subplots(1, 2, sharey=True)
    lines = [draw_quartiles(by_steps, curve.steps, curve.returns, number) for number, curve in enumerate(curves)]
    for number, curve in enumerate(curves):
        draw_quartiles(by_seconds, curve.seconds / len(curve.returns), curve.returns, number)
    by_steps.set_ylabel(f"{_RETURN}: median and quartiles")
    for axes, label in ((by_steps, _STEPS), (by_seconds, "Seconds of training per seed")):
        axes.axhline(threshold, color="gray", linestyle=":")
        axes.set(xlabel=label, xlim=(0, None))
    names = [f"{curve.name}, without {curve.failed} failed seed(s)" if curve.failed else curve.name for curve in curves]
    legend = figure.legend(lines, names, loc="outside lower center", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return _png(figure)


def draw_quartiles(axes: Any, x: np.ndarray, returns: np.ndarray, number: int) -> Any:
    """Draw (seeds, evaluations) returns in the colour of that number, and return the median's line."""
    finite = returns[np.isfinite(returns).all(axis=1)]
    lower, median, upper = np.percentile(finite, [25, 50, 75], axis=0) if len(finite) else np.full((3, len(x)), np.nan)
    axes.grid(visible=True, alpha=0.3)
    axes.fill_between(x, lower, upper, color=f"C{number}", alpha=0.25, linewidth=0)
    style = ("-", "--", "-.")[number // 10 % 3]  # the colours repeat after ten
    return axes.plot(x, median, color=f"C{number}", linestyle=style, marker="." if len(x) <= 40 else None)[0]


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, dpi=120, format="png")
    return picture.getvalue()
