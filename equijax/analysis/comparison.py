"""Comparing run folders by their learning curves. Imports no JAX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.table import Table

from equijax.analysis.plots import comparison_picture
from equijax.analysis.statistics import (
    CONFIDENCE,
    count_failed,
    interquartile_mean,
    lowest,
    steps_to,
    worst_where_failed,
)
from equijax.runs.env_record import differences
from equijax.runs.run_folder import RunFolder
from equijax.runs.tables import read_evaluations
from equijax.support.console import plain_console, print_whole
from equijax.support.files import require_free, write_picture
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


def compare(folders: Sequence[Path], threshold: float | None, picture: Path) -> None:
    """Print each run's steps to the threshold and its final return, and draw the curves."""
    require_free(picture)
    curves = sorted(map(read_curve, folders), key=lambda curve: curve.failed / len(curve.returns))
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
    write_picture(picture, comparison_picture(curves, threshold))
    console.print(f"Curves: {picture}")


def _read_task(folder: Path) -> Task:
    run = RunFolder(folder)
    config, saved = read_toml(run.config_file), run.task()
    overrides = config.get("env_params", [])
    default_params = not overrides if saved.default_params is None else saved.default_params
    return Task(str(config.get("env")), overrides, saved.environment, default_params)


def _differing_tasks(folders: Sequence[Path], tasks: list[Task]) -> list[str]:
    """A sentence for each run whose environment differs from the first run's."""
    if len(envs := list(dict.fromkeys(task.env for task in tasks))) > 1:
        return [f"These runs are of different environments: {', '.join(envs)}."]
    first, sentences = tasks[0], []
    for folder, task in zip(folders, tasks, strict=True):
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
