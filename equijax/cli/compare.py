"""equijax compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from equijax.cli.common import DONE
from equijax.errors import InputError


@dataclass(frozen=True)
class Flags:
    """Print steps to a threshold and final returns, with intervals, and draw the curves against steps and seconds."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    """Run folders."""
    threshold: float | None = None
    """If None, the environment's customary one, or else the lowest of the runs' final returns."""
    out: Path = Path("comparison.png")
    """The picture."""


def run(arguments: Sequence[str]) -> int:
    flags = tyro.cli(Flags, args=arguments, prog="equijax compare")
    if not flags.runs:
        raise InputError("Give at least one run folder.")
    if flags.threshold is not None and not math.isfinite(flags.threshold):
        raise InputError(f"--threshold must be a finite number, got {flags.threshold}.")
    if flags.out.suffix.lower() != ".png":
        raise InputError(f"--out is the picture, so it must end in .png, got {flags.out}.")
    from equijax.experiments.comparison import compare

    compare([folder.expanduser() for folder in flags.runs], flags.threshold, flags.out.expanduser())
    return DONE
