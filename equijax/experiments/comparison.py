"""Comparing run folders by their learning curves. Imports no JAX."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.table import Table

from equijax.errors import InputError
from equijax.experiments.console import plain_console, print_whole
from equijax.experiments.folders import chosen_by, format_version, hint_for_sweep
from equijax.experiments.plots import comparison_picture
from equijax.experiments.statistics import CONFIDENCE, interquartile_mean, lowest, steps_to, worst_where_failed
from equijax.toml_files import read_toml

THRESHOLDS = {"CartPole-v1": 475.0, "Acrobot-v1": -100.0, "Pendulum-v1": -200.0, "PredatorPrey-v0": 0.0}
"""The customary ones."""


class Curve(NamedTuple):
    name: str
    env: str
    steps: np.ndarray
    seconds: np.ndarray
    """Of training, for all seeds together."""
    returns: np.ndarray
    """(seeds, evaluations)."""


def compare(folders: Sequence[Path], threshold: float | None, picture: Path) -> None:
    """Print each run's steps to the threshold and its final return, and draw the curves."""
    curves = [read_curve(folder) for folder in folders]
    console = plain_console()
    finals = [interquartile_mean(worst_where_failed(curve.returns[:, -1], lowest(curve.returns))) for curve in curves]
    if len(envs := list(dict.fromkeys(curve.env for curve in curves))) > 1:
        console.print(f"These runs are of different environments: {', '.join(envs)}.", style="bold red")
    if threshold is None:
        threshold = THRESHOLDS.get(envs[0], lowest(np.array([final.value for final in finals])))
    table = Table("run", "seeds", "steps", f"median steps to {threshold:.5g}", "final return, IQM", box=None)
    for curve, final in zip(curves, finals, strict=True):
        failed = (~np.isfinite(curve.returns[:, -1])).sum()
        seeds, first = (
            f"{len(curve.returns)}" + f" ({failed} failed)" * bool(failed),
            steps_to(threshold, curve.steps, curve.returns),
        )
        table.add_row(curve.name, seeds, f"{curve.steps[-1]:,.0f}", f"{first:,.0f}", f"{final:.5g}")
    print_whole(console, table)
    console.print(f"IQM is the interquartile mean. In brackets are {CONFIDENCE:.0%} bootstrap intervals over seeds.")
    with chosen_by("--out", picture):
        picture.write_bytes(comparison_picture(curves, threshold))
    console.print(f"Curves: {picture}")


def read_curve(folder: Path) -> Curve:
    """An unfinished run gives the evaluations that it has written whole."""
    if not (folder / "timing.csv").is_file():
        raise InputError(f"{folder} holds no run with an evaluation: it has no timing.csv. {hint_for_sweep(folder)}")
    format_version(folder)
    finished = (folder / "summary.json").exists()
    steps, seconds = _read_columns(folder / "timing.csv", ["step", "train_seconds"], finished)
    seeds, at, values = _read_columns(folder / "metrics.csv", ["seed", "step", "eval_return"], finished)
    known, order = np.isin(at, steps), np.argsort(steps)
    seeds, at, values, steps, seconds = seeds[known], at[known], values[known], steps[order], seconds[order]
    expected = np.stack(np.meshgrid(np.unique(seeds), steps, indexing="ij")).reshape(2, -1)
    rows = np.lexsort((at, seeds))
    if not len(rows) or not np.array_equal([seeds[rows], at[rows]], expected):
        raise InputError(f"{folder / 'metrics.csv'} lacks or repeats rows: it needs one for each seed and step.")
    name, env = str(folder) + " (unfinished)" * (not finished), read_toml(folder / "config.toml").get("env")
    return Curve(name, str(env), steps, seconds, values[rows].reshape(-1, len(steps)))


def _read_columns(path: Path, names: list[str], finished: bool) -> np.ndarray:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        rows = csv.DictReader(line for line in lines if finished or line.endswith("\n"))
        return np.array([[float(row[name]) for name in names] for row in rows]).reshape(-1, len(names)).T
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {path} ({type(error).__name__}: {error}). It must be UTF-8, with commas between "
            f"numbers in the columns {', '.join(names)}."
        ) from None
