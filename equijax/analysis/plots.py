"""Learning curves: the median and quartiles over the seeds that stayed finite."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from equijax.support.names import TRAIN_RETURN

Panels = Literal["both", "steps", "seconds"]

COLOURS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7")
"""From the palette of Okabe and Ito for colour-blind readers, with dark and light ones in turn."""
_LINES = ("-", "--", "-.", ":")
_MARKERS = "os^DvP"
"""With the lines, they keep 84 runs apart, and 12 in a print without colour."""
_X_LABELS = {"steps": "Environment steps per seed", "seconds": "Seconds of training per seed"}
_RETURN = "Evaluation return"


def curve_picture(steps: np.ndarray, metrics: Mapping[str, np.ndarray], title: str) -> bytes:
    """A PNG of one run's returns, each (seeds, evaluations)."""
    figure, returns = Figure(figsize=(6.4, 4)), metrics["eval_return"]
    axes = figure.add_axes((0.13, 0.13, 0.83, 0.78))
    axes.set(xlabel=_X_LABELS["steps"], ylabel="Return", xlim=(-0.01 * steps[-1], 1.03 * steps[-1]))
    axes.set_title(title, parse_math=False)
    finite = np.isfinite(returns).all(axis=1).sum()
    draw_quartiles(axes, steps, returns, 0).set_label(
        f"evaluation: median and quartiles of {finite} of {len(returns)} seeds"
    )
    trained = metrics[TRAIN_RETURN]
    if (known := np.isfinite(trained).any(axis=0)).any():
        axes.plot(steps[known], np.nanmedian(trained[:, known], axis=0), label="training episodes: median", **_style(1))
    axes.legend(loc="lower right")
    return picture_of(figure, "png", dpi=120)


def comparison_figure(curves: Sequence[Any], threshold: float | None, panels: Panels) -> Figure:
    """Several runs' `Curve`s. One panel is as wide as a paper's column, and two as its page."""
    shown = ("steps", "seconds") if panels == "both" else (panels,)
    names = [f"{curve.name}, without {curve.failed} failed seed(s)" if curve.failed else curve.name for curve in curves]
    names += [] if threshold is None else [f"threshold: {threshold:.5g}".replace("-", "−")]
    # The figure grows with its legend, so that long or many names never squeeze the curves.
    longest = 0.6 + 0.085 * max(map(len, names))
    width = max(3.7 * len(shown), longest)
    columns = min(len(names), int(width // longest))
    figure = Figure(figsize=(width, 2.9 + 0.22 * -(-len(names) // columns)), layout="constrained")
    for axes, x in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True):
        lines = [
            draw_quartiles(axes, own.steps if x == "steps" else own.seconds / len(own.returns), own.returns, number)
            for number, own in enumerate(curves)
        ]
        if threshold is not None:
            lines.append(axes.axhline(threshold, color="gray", linewidth=0.8, zorder=1))
        axes.set(xlabel=_X_LABELS[x], xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if x == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.axes[0].set_ylabel(_RETURN)
    legend = figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False, handlelength=3)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def draw_quartiles(axes: Any, x: np.ndarray, returns: np.ndarray, number: int) -> Any:
    """Draw (seeds, evaluations) returns in the style of that number, and return the median's line."""
    finite, style = returns[np.isfinite(returns).all(axis=1)], _style(number)
    lower, median, upper = np.percentile(finite, [25, 50, 75], axis=0) if len(finite) else np.full((3, len(x)), np.nan)
    axes.grid(visible=True, alpha=0.3)
    axes.fill_between(x, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
    return axes.plot(x, median, markevery=1 + len(x) // 24, **style)[0]


def picture_of(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """The content of a PNG, PDF or SVG file. In the last two, text stays text, in fonts that publishers accept."""
    picture = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
        figure.savefig(picture, dpi=dpi, format=suffix)
    return picture.getvalue()


def _style(number: int) -> dict[str, Any]:
    colour, line, marker = (choices[number % len(choices)] for choices in (COLOURS, _LINES, _MARKERS))
    return {"color": colour, "linestyle": line, "marker": marker, "markersize": 3.5}
