"""What training writes to a run folder, besides its checkpoints."""

import itertools
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np

from equijax.analysis.plots import curve_picture
from equijax.experiments.setup import Experiment
from equijax.runner.result import Result
from equijax.runs.folders import csv_text, format_version, write_json, write_whole, writing

_LIBRARIES = ("equijax", "jax", "jaxlib", "flax", "optax", "distrax", "gymnax", "numpy", "orbax-checkpoint")


class LiveTables:
    """metrics.csv and timing.csv, which grow with each evaluation."""

    def __init__(self, folder: Path, seeds: np.ndarray) -> None:
        self.metrics, self.timing, self.seeds = folder / "metrics.csv", folder / "timing.csv", seeds

    def rewrite(self, result: Result | None) -> None:
        """Hold exactly a result's evaluations, sorted by seed. Rows from after a checkpoint are dropped."""
        if result is None or not result.metrics:
            for path in (self.metrics, self.timing):
                with writing(path):
                    path.unlink(missing_ok=True)
            return
        write_whole(self.metrics, csv_text(itertools.chain([["seed", "step", *result.metrics]], metric_rows(result))))
        write_whole(
            self.timing, csv_text([["step", "train_seconds"], *zip(result.steps, result.train_seconds, strict=True)])
        )

    def append(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        _append(self.metrics, ["seed", "step", *metrics], zip(self.seeds, itertools.repeat(step), *metrics.values()))
        _append(self.timing, ["step", "train_seconds"], [[step, seconds]])


def metric_rows(result: Result) -> Iterator[list[Any]]:
    """Seed, step and the metrics: by seed, then by step."""
    for row, seed in enumerate(result.seeds):
        for column, step in enumerate(result.steps):
            yield [seed, step, *(values[row, column] for values in result.metrics.values())]


def write_finished(folder: Path, experiment: Experiment, result: Result) -> None:
    """summary.json comes last, so it marks a finished run."""
    LiveTables(folder, result.seeds).rewrite(result)
    write_whole(folder / "curve.png", curve_picture(result.steps, result.metrics["eval_return"], experiment.title))
    summary = {
        "format_version": format_version(folder),
        "env_steps": int(result.steps[-1]) * len(result.seeds),
        "compile_seconds": result.compile_seconds,
        "train_seconds": result.train_seconds[-1],
        "parameter_count": result.parameter_count,
        "seeds": result.seeds.tolist(),
        "final_returns": [float(value) if np.isfinite(value) else None for value in result.final_returns],
        "failed_seeds": result.failed_seeds,
        "versions": {name: metadata.version(name) for name in _LIBRARIES},
        "devices": [device.device_kind for device in jax.devices()[: len(result.seeds)]],
    }
    write_json(folder / "summary.json", summary)


def _append(path: Path, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    with writing(path), path.open("a", newline="") as file:
        file.write(csv_text(itertools.chain([] if file.tell() else [header], rows)))
