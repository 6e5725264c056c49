"""Reading a folder of any format version as if it had the current one. No other file knows the older versions.

docs/run-folder.md lists how the versions differ. Imports no JAX.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from equijax.errors import InputError
from equijax.runs import layout
from equijax.runs.writing import read_json

FORMAT_VERSION = 4
_IN_EVERY_CONFIG = {"env", "network", "seeds", "seed", "steps", "policy_gain", "value_coef", "final_eval_episodes"}
"""By these, the settings that a run of any version has stored are told from those that a user has typed."""
_BEFORE_VERSION_4 = {"early_evaluations": 0, "ignore_obs": (), "recompute_advantages": False}


class TaskRecord(NamedTuple):
    """What was found when a run, or one batch of a sweep, was checked. Versions 1 and 2 kept none of it."""

    symmetry_verdict: str | None = None
    environment: dict[str, Any] | None = None
    """As from `record_of_env`."""
    default_params: bool | None = None
    """Whether the environment has its default parameters."""


def format_version(folder: Path) -> int:
    """The version of a run's or a sweep's folder. One that is newer than this code is refused."""
    files = [path for name in (layout.SUMMARY, layout.RUN, layout.SWEEP) if (path := folder / name).exists()]
    versions: list[Any] = [read_json(path).get("format_version") for path in files] or [FORMAT_VERSION]
    if None in versions:
        raise InputError(f"{files[versions.index(None)]} has no format_version, so it is not ours. Check the path.")
    if unknown := [version for version in versions if version not in range(1, FORMAT_VERSION + 1)]:
        raise InputError(
            f"{folder} has format version {unknown[0]}, and this equijax reads 1 to {FORMAT_VERSION}. Upgrade equijax."
        )
    return max(versions)


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Stored settings with those that came later, as the run had them, whatever a preset or the command now chooses."""
    return _BEFORE_VERSION_4 | settings if settings.keys() >= _IN_EVERY_CONFIG else settings


def read_run_record(folder: Path) -> dict[str, Any]:
    """What run.json holds. Version 1 has no such file."""
    if format_version(folder) == 1:
        return {}
    if not (folder / layout.RUN).exists():
        raise InputError(
            f"{folder} has no {layout.RUN}, so its {layout.CONFIG} is not that of a run. "
            "Give the whole folder of a run, or choose another folder for a new one."
        )
    return read_json(folder / layout.RUN)


def task_in(record: dict[str, Any]) -> TaskRecord:
    """The task in run.json, or in one batch's entry of sweep.json."""
    return TaskRecord(*map(record.get, TaskRecord._fields))


def tasks_of_batches(record: dict[str, Any], count: int) -> list[TaskRecord]:
    """The task of each batch in sweep.json. Version 2 lists no batches."""
    return [task_in(entry) for entry in record.get("batches", [{}] * count)]


def read_network_record(path: Path) -> dict[str, Any]:
    """What network.json holds. Versions 1 and 2 hold matrices even for generators that only permute and negate."""
    from equijax.algebra.arrays import SignedPermutations, as_generators  # late, so that --help needs no NumPy

    record = read_json(path)
    for side, entry in (record.get("symmetry") or {}).items():
        if side != "shape" and isinstance(entry, list) and isinstance(maps := as_generators(entry), SignedPermutations):
            record["symmetry"][side] = maps.to_lists()
    return record


def matches(ours: Any, saved: Any) -> bool:
    """Whether JSON that a run saved still holds. Keys that it lacks are newer, and rounding may differ by machine."""
    if isinstance(ours, dict) and isinstance(saved, dict):
        return all(matches(ours.get(key), value) for key, value in saved.items())
    if isinstance(ours, list) and isinstance(saved, list):
        return len(ours) == len(saved) and all(map(matches, ours, saved))
    return ours == saved or (isinstance(ours, float) and isinstance(saved, float) and abs(ours - saved) < 1e-9)


def has_resumable_checkpoints(folder: Path) -> bool:
    """Version 1 saved only its final states, from which no run can continue."""
    return format_version(folder) > 1 and bool(layout.numbered(folder / layout.CHECKPOINTS))


def upgraded_checkpoint(saved: dict[str, Any], tally: Any) -> dict[str, Any]:
    """A checkpoint's arrays, given the shapes of one seed's tally if its trainer keeps one.

    Version 2 counted the updates only inside PPO's states. Versions 2 and 3 kept no tally of training episodes, so
    the episodes in progress have an unknown return, and earlier evaluations lack its metrics.
    """
    import numpy as np  # late, so that --help needs no NumPy

    states, seeds = saved["states"], len(saved["seeds"])
    if "updates" not in saved:
        saved = saved | {"updates": states["updates"][0]}
    if tally is None or "tally" in states:
        return saved
    running = np.full((seeds, *tally.running.shape), np.nan, np.float32)
    totals = {name: np.full((seeds, 2), np.nan, np.float32) for name in tally.totals}
    saved["states"] = states | {"tally": {"running": running, "totals": totals}}
    if metrics := saved.get("metrics"):
        saved["metrics"] = dict.fromkeys(tally.totals, np.full_like(metrics["eval_return"], np.nan)) | metrics
    return saved


class Newest(NamedTuple):
    """What a run has learned so far. Arrays have one row for each seed."""

    folder: Path
    seeds: list[int]
    failed: list[int]
    """The seeds that turned non-finite."""
    states: Any
    best: dict[str, Any] | None = None
    """As a `Best`. Versions 1 to 3 kept none."""

    def rows_of(self, seeds: Sequence[int]) -> list[int]:
        rows = {seed: row for row, seed in enumerate(self.seeds)}
        if missing := [seed for seed in seeds if not isinstance(seed, Integral) or seed not in rows]:
            raise InputError(
                f"{self.folder} has no seed {missing[0]!r}. Choose among {self.seeds[0]} to {self.seeds[-1]}."
            )
        return [rows[seed] for seed in seeds]


def read_newest(folder: Path, read: Callable[..., dict[str, Any]]) -> Newest:
    """From a run's newest checkpoint. `read` is `checkpoints.read`."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    if format_version(folder) == 1:  # its one checkpoint is the tree of states, and has no checksums
        summary = read_json(folder / layout.SUMMARY)
        return Newest(
            folder, summary["seeds"], summary["failed_seeds"], read(folder / layout.CHECKPOINTS, checked=False)
        )
    if not (paths := layout.numbered(folder / layout.CHECKPOINTS)):
        raise InputError(f"The checkpoint in {folder} is missing or damaged. Give the whole folder of a finished run.")
    saved = read(paths[-1])
    seeds, returns = saved["seeds"].tolist(), saved.get("metrics", {}).get("eval_return", ())
    failed = [seeds[row] for row, own in enumerate(returns) if not math.isfinite(own[-1])]
    return Newest(folder, seeds, failed, saved["states"], saved.get("best"))
