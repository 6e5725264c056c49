"""equijax compare."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from equijax.cli.common import DONE
from equijax.cli.parsing import POSITIONAL, CommonFlags
from equijax.errors import InputError
from equijax.support.files import expand_home, first_free


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Print steps to a threshold and final returns, with intervals, and draw the curves against steps and seconds."""

    runs: tuple[Path, ...] = field(metadata=POSITIONAL)
    """Run folders."""
    threshold: float | None = None
    """The return to reach. By default the customary one for the environment, or else the lowest final return."""
    out: Path | None = None
    """The picture; by default comparison.png. It replaces no file but a picture that equijax drew."""


def run(flags: Flags) -> int:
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
