"""equijax compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from equijax.cli.common import DONE
from equijax.cli.parsing import CommonFlags, parse
from equijax.errors import InputError
from equijax.support.files import expand_home, first_free


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Print steps to a threshold and final returns, with intervals, and draw the curves against steps and seconds."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    """Run folders."""
    threshold: float | None = None
    """If None, the customary one for an environment with its default parameters, or else the lowest final return."""
    out: Path | None = None
    """The picture; comparison.png if None. It replaces no file but a picture that equijax drew."""


def run(arguments: Sequence[str]) -> int:
    flags = parse("compare", Flags, arguments)
    if not flags.runs:
        raise InputError("Give at least one run folder.")
    if flags.threshold is not None and not math.isfinite(flags.threshold):
        raise InputError(f"--threshold must be a finite number, got {flags.threshold}.")
    if flags.out and flags.out.suffix.lower() != ".png":
        raise InputError(f"--out is the picture, so it must end in .png, got {flags.out}.")
    from equijax.analysis.comparison import compare

    picture = expand_home(flags.out) if flags.out else first_free(Path("comparison.png"))
    compare([expand_home(folder) for folder in flags.runs], flags.threshold, picture)
    return DONE
