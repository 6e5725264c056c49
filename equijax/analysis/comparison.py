"""Comparing run folders by their learning curves. Imports no JAX."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from equijax.analysis.plots import Panels, comparison_figure, picture_of
from equijax.analysis.statistics import (
    CONFIDENCE,
    count_failed,
    interquartile_mean,
    lowest,
    steps_to,
    worst_where_failed,
)
from equijax.errors import InputError, require_choice, require_number
from equijax.runs.env_record import differences
from equijax.runs.run_folder import RunFolder
from equijax.runs.tables import read_evaluations
from equijax.support.console import plain_console, print_whole
from equijax.support.files import expand_home, require_free, write_picture
from equijax.support.toml_files import read_toml

THRESHOLDS = {"CartPole-v1": 475.0, "Acrobot-v1": -100.0, "Pendulum-v1": -200.0, "PredatorPrey-v0": 0.0}
"""The returns at which these environments are customarily called solved, under their default parameters."""


class Curve(NamedTuple):
    """One run's evaluations."""

    name: str
    env: str
    steps: np.ndarray
    seconds: np.ndarray
    """(evaluations,): the time spent on training all seeds until each."""
    returns: np.ndarray
    """(seeds, evaluations)."""

    @property
    def failed(self) -> int:
        """How many seeds turned non-finite."""
        return count_failed(self.returns)


class Task(NamedTuple):
    """What a run folder says of its environment."""

    env: str
    overrides: list[str]
    record: dict[str, Any] | None
    """The resolved parameters and spaces, if the folder has them."""
    default_params: bool


def plot_runs(
    folders: Sequence[str | Path],
    labels: Sequence[str] | None = None,
    *,
    threshold: float | None = None,
    panels: Panels = "both",
) -> Figure:
    """Draw the learning curves of runs, as `equijax compare` does.

    Args:
        folders: Run folders, finished or not.
        labels: One for each run, in the legend. By default the folders.
        threshold: A return to mark with a line.
        panels: The curves against `steps`, against `seconds` of training, or `both` side by side.

    Returns:
        A Matplotlib `Figure`, to change as you like and to save with `savefig`. Each curve is the median over seeds,
        and its band runs between their quartiles.

    Example:
        >>> import tempfile
        >>> import equijax as ej
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = ej.train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        ...     figure = plot_runs([folder], ["linear policy"], threshold=475, panels="steps")
        CartPole-v1, mlp: ...
        >>> [text.get_text() for text in figure.legends[0].get_texts()]
        ['linear policy', 'threshold: 475']
    """
    require_choice("panels", panels, get_args(Panels))
    if threshold is not None:
        require_number("threshold", threshold, -math.inf)
    listed = [folders] if isinstance(folders, str | Path) else folders
    return comparison_figure(_labelled([expand_home(folder) for folder in listed], labels), threshold, panels)


def compare(
    folders: Sequence[Path],
    threshold: float | None,
    picture: Path,
    labels: Sequence[str] | None = None,
    panels: Panels = "both",
) -> None:
    """Print each run's steps to the threshold and its final return, and draw the curves."""
    require_free(picture)
    as_given = _labelled(folders, labels)
    curves = sorted(as_given, key=lambda curve: curve.failed / len(curve.returns))
    console, tasks = plain_console(), [_read_task(folder) for folder in folders]
    differing = _differing_tasks(folders, tasks)
    for sentence in differing:
        console.print(sentence, style="bold red")
    worst = lowest(*(curve.returns for curve in curves))
    finals = [interquartile_mean(worst_where_failed(curve.returns[:, -1], worst)) for curve in curves]
    if threshold is None and not differing and all(task.default_params for task in tasks):
        threshold = THRESHOLDS.get(tasks[0].env)
    if threshold is None:
        threshold = lowest(np.array([final.value for final in finals]))
    table = Table("run", "seeds", "steps", f"median steps to {threshold:.5g}", "final return, IQM", box=None)
    for curve, final in zip(curves, finals, strict=True):
        seeds = f"{len(curve.returns)} ({curve.failed} failed)" if curve.failed else str(len(curve.returns))
        first = steps_to(threshold, curve.steps, curve.returns)
        table.add_row(curve.name, seeds, f"{curve.steps[-1]:,.0f}", f"{first:,.0f}", f"{final:.5g}")
    print_whole(console, table)
    console.print(f"IQM is the interquartile mean. In brackets are {CONFIDENCE:.0%} bootstrap intervals over seeds.")
    if curves[-1].failed:
        console.print("Runs with seeds that turned non-finite rank last, whatever their other seeds scored.")
    write_picture(picture, picture_of(comparison_figure(as_given, threshold, panels), picture.suffix[1:].lower()))
    console.print(f"Curves: {picture}")


def _labelled(folders: Sequence[Path], labels: Sequence[str] | None) -> list[Curve]:
    if not folders:
        raise InputError("Give at least one run folder.")
    labels = [labels] if isinstance(labels, str) else labels
    if labels is not None and len(labels) != len(folders):
        raise InputError(
            f"Got {len(labels)} label(s) for {len(folders)} run(s). Give one for each, in quotes if it has spaces."
        )
    curves = [read_curve(folder) for folder in folders]
    return [own._replace(name=str(label)) for own, label in zip(curves, labels, strict=True)] if labels else curves


def _read_task(folder: Path) -> Task:
    run = RunFolder(folder)
    config, saved = read_toml(run.config_file), run.task()
    overrides = config.get("env_params", [])
    default_params = not overrides if saved.default_params is None else saved.default_params
    return Task(str(config.get("env")), overrides, saved.environment, default_params)


def _differing_tasks(folders: Sequence[Path], tasks: list[Task]) -> list[str]:
    """A sentence for each run whose environment differs from the first run's."""
    envs, first = list(dict.fromkeys(task.env for task in tasks)), tasks[0]
    sentences = [f"These runs are of different environments: {', '.join(envs)}."] if len(envs) > 1 else []
    for folder, task in zip(folders, tasks, strict=True):
        if task.env != first.env:
            continue
        if first.record and task.record:
            found = differences(first.record, task.record)
        else:
            found = differences({"env_params": sorted(first.overrides)}, {"env_params": sorted(task.overrides)})
        if found:
            sentences.append(f"{folders[0]} and {folder} are of different tasks: {found}.")
    return sentences


def read_curve(folder: Path) -> Curve:
    """An unfinished run gives the evaluations that it has written whole."""
    run = RunFolder(folder)
    evaluations = read_evaluations(run)
    name = str(folder) if run.is_finished else f"{folder} (unfinished)"
    return Curve(name, str(read_toml(run.config_file).get("env")), *evaluations)
