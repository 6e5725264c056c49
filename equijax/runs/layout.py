"""The names of the files in a run's folder and in a sweep's, and what a folder already holds. Imports no JAX."""

import os
from collections.abc import Iterable
from pathlib import Path

from equijax.errors import InputError

LOCK = ".equijax.lock"
METRICS = "metrics.csv"

CONFIG = "config.toml"
RUN = "run.json"
SYMMETRY = "run_symmetry.toml"
NETWORK = "network.json"
TIMING = "timing.csv"
CHECKPOINTS = "checkpoint"
EVENTS = "tensorboard"
ROBUSTNESS = "robustness.csv"
CURVE = "curve.png"
SUMMARY = "summary.json"

SWEEP = "sweep.json"
RANKING = "ranking.csv"
BATCHES = "batches"
BEST = "best"
"""The winners' run folders and config files have names that start with this."""


def numbered(folder: Path) -> list[Path]:
    """The whole checkpoints in a folder, oldest first."""
    found = [path for path in folder.iterdir() if path.name.isdecimal()] if folder.is_dir() else []
    return sorted(found, key=lambda path: int(path.name))


def require_none_of(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder that already has one of the files that a new job would write."""
    if not (taken := [name for name in names if os.path.lexists(folder / name)]):
        return
    is_sweep = (folder / SWEEP).exists()
    if is_sweep or all((folder / name).exists() for name in (CONFIG, RUN)):
        raise InputError(
            f"{folder} already holds a run ({taken[0]}). Choose another --out, or continue it with "
            f"equijax {'sweep' if is_sweep else 'train'} --resume."
        )
    raise InputError(f"{folder} already holds {taken[0]}, a name that this job needs. Choose another --out.")


def hint_for_sweep(folder: Path) -> str:
    """What to do about a folder that was given as a run's, and is not one."""
    if not (folder / SWEEP).exists():
        return "Check the path."
    runs = ", ".join(str(path) for path in sorted(folder.glob(f"{BEST}*")) if path.is_dir())
    return f"It is a sweep: its runs are {runs}." if runs else "It is an unfinished sweep: use equijax sweep --resume."
