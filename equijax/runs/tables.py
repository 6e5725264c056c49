"""The tables of evaluations and their times: writing them as a job trains, and reading them back. Imports no JAX."""

import csv
import io
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from equijax.errors import InputError
from equijax.runs import layout
from equijax.runs.formats import format_version
from equijax.runs.run_folder import RunFolder
from equijax.runs.sweep_folder import SweepFolder
from equijax.runs.writing import csv_text, write_whole, writing
from equijax.support.files import expand_home

if TYPE_CHECKING:
    import pandas as pd

    from equijax.runner.result import Result

_TIMING_COLUMNS = ["step", "train_seconds"]


class RunTables:
    """A run's metrics.csv and timing.csv, which grow with each evaluation."""

    def __init__(self, folder: RunFolder, seeds: np.ndarray) -> None:
        self.metrics, self.timing, self.seeds = folder.path / layout.METRICS, folder.path / layout.TIMING, seeds

    def rewrite(self, result: "Result | None") -> None:
        """Hold exactly a result's evaluations, sorted by seed. Rows from after a checkpoint are dropped."""
        if result is None or not result.metrics:
            for path in (self.metrics, self.timing):
                with writing(path):
                    path.unlink(missing_ok=True)
            return
        write_whole(self.metrics, csv_text(itertools.chain([["seed", "step", *result.metrics]], _metric_rows(result))))
        write_whole(self.timing, csv_text([_TIMING_COLUMNS, *zip(result.steps, result.train_seconds, strict=True)]))

    def append(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        _append(self.metrics, ["seed", "step", *metrics], zip(self.seeds, itertools.repeat(step), *metrics.values()))
        _append(self.timing, _TIMING_COLUMNS, [[step, seconds]])


class SweepTable:
    """A sweep's metrics.csv, which is written anew after each batch."""

    def __init__(self, folder: SweepFolder) -> None:
        self.path = folder.path / layout.METRICS
        self.columns, self.rows = dict.fromkeys(["setting", "seed", "step"]), ""

    def add(self, settings: Sequence[int], result: "Result") -> None:
        """Add a batch, whose seeds are those of each of these settings in turn."""
        numbers = np.repeat(settings, len(result.seeds) // len(settings) * len(result.steps))
        self.columns |= dict.fromkeys(result.metrics)
        self.rows += csv_text([number, *row] for number, row in zip(numbers, _metric_rows(result), strict=True))
        write_whole(self.path, csv_text([self.columns]) + self.rows)


def load_metrics(*folders: str | Path) -> "pd.DataFrame":
    """Load the metrics of runs as one table.

    Args:
        *folders: The folders of runs or of sweeps, finished or not.

    Returns:
        A pandas `DataFrame` with one row for each seed and evaluation. Its columns are `run`, which is the folder as
        you gave it, then those of `metrics.csv`, and for a run `train_seconds`. What a run lacks is NaN.

    Example:
        >>> import tempfile
        >>> import equijax as ej
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = ej.train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        ...     table = load_metrics(folder)
        CartPole-v1, mlp: ...
        >>> table.step.tolist()
        [0, 128]
    """
    import pandas as pd  # late, because training needs none of it

    def read(path: Path, needed: list[str]) -> pd.DataFrame:
        try:
            text = _whole_lines(path, RunFolder(path.parent).is_finished)
            table = pd.read_csv(io.StringIO(text))
            return table.astype(dict.fromkeys(table.columns, float) | dict.fromkeys(needed, int))
        except (OSError, ValueError, KeyError) as error:
            raise _cannot_read(path, error, needed) from None

    if not folders or not all(isinstance(folder, str | os.PathLike) for folder in folders):
        raise InputError('Give one or more folders, as in load_metrics("runs/a", "runs/b") or load_metrics(*folders).')
    tables = []
    for name, folder in zip(map(str, folders), map(expand_home, folders), strict=True):
        format_version(folder)
        if not (folder / layout.METRICS).is_file():
            raise InputError(f"{folder} holds no run with an evaluation: it has no {layout.METRICS}. Check the path.")
        keys = ["setting", "seed", "step"] if SweepFolder(folder).is_started else ["seed", "step"]
        table = read(folder / layout.METRICS, keys).sort_values(keys)
        if (folder / layout.TIMING).is_file():
            table = table.merge(read(folder / layout.TIMING, ["step"]), on="step")
        table.insert(0, "run", name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def read_evaluations(folder: RunFolder) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A run's steps and seconds, each (evaluations,), and its returns, (seeds, evaluations).

    An unfinished run gives the evaluations that it has written whole.
    """
    metrics, timing = folder.path / layout.METRICS, folder.path / layout.TIMING
    if not timing.is_file():
        raise InputError(
            f"{folder.path} holds no run with an evaluation: it has no {timing.name}. "
            f"{layout.hint_for_sweep(folder.path)}"
        )
    format_version(folder.path)
    steps, seconds = _read_columns(timing, _TIMING_COLUMNS, folder.is_finished)
    seeds, at, values = _read_columns(metrics, ["seed", "step", "eval_return"], folder.is_finished)
    known, order = np.isin(at, steps), np.argsort(steps)
    seeds, at, values, steps, seconds = seeds[known], at[known], values[known], steps[order], seconds[order]
    expected = np.stack(np.meshgrid(np.unique(seeds), steps, indexing="ij")).reshape(2, -1)
    rows = np.lexsort((at, seeds))
    if not len(rows) or not np.array_equal([seeds[rows], at[rows]], expected):
        raise InputError(f"{metrics} lacks or repeats rows: it needs one for each seed and step.")
    return steps, seconds, values[rows].reshape(-1, len(steps))


def _metric_rows(result: "Result") -> Iterator[list[Any]]:
    """Rows of seed, step and metrics, sorted by seed and then by step."""
    for row, seed in enumerate(result.seeds):
        for column, step in enumerate(result.steps):
            yield [seed, step, *(values[row, column] for values in result.metrics.values())]


def _append(path: Path, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    with writing(path), path.open("a", newline="", encoding="utf-8") as file:
        file.write(csv_text(itertools.chain([] if file.tell() else [header], rows)))


def _read_columns(path: Path, names: list[str], finished: bool) -> np.ndarray:
    try:
        rows = csv.DictReader(io.StringIO(_whole_lines(path, finished)))
        return np.array([[float(row[name]) for name in names] for row in rows]).reshape(-1, len(names)).T
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _cannot_read(path, error, names) from None


def _whole_lines(path: Path, finished: bool) -> str:
    """A run that is still going may be in the middle of its last line."""
    text = path.read_text(encoding="utf-8-sig")
    return text if finished else text[: text.rfind("\n") + 1]


def _cannot_read(path: Path, error: Exception, names: list[str]) -> InputError:
    return InputError(
        f"Cannot read {path} ({type(error).__name__}: {error}). It must be UTF-8, with commas between "
        f"numbers in the columns {', '.join(names)}."
    )
