"""equijax compare."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
    labels: tuple[str, ...] | None = None
    """A name for each run, in the table and the legend. Put this flag after the folders."""
    panels: Literal["both", "steps", "seconds"] = "both"
    """What the curves are drawn against."""
    out: Path | None = None
    """A .pdf, .svg or .png; by default comparison.png. It replaces no file but a picture that equijax drew."""


def run(flags: Flags) -> int:
    if not flags.runs:
        raise InputError("Give at least one run folder, before any --labels.")
    if flags.threshold is not None and not math.isfinite(flags.threshold):
        raise InputError(f"--threshold must be a finite number, got {flags.threshold}.")
    if flags.out and flags.out.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise InputError(f"--out is the picture, so it must end in .pdf, .svg or .png, got {flags.out}.")
    from equijax.analysis.comparison import compare

    picture = expand_home(flags.out) if flags.out else first_free(Path("comparison.png"))
    compare([expand_home(folder) for folder in flags.runs], flags.threshold, picture, flags.labels, flags.panels)
    return DONE
