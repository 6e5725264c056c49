"""equijax eval."""

from dataclasses import dataclass, field
from pathlib import Path

from equijax.cli.common import DONE
from equijax.cli.parsing import POSITIONAL, CommonFlags
from equijax.cli.startup import start_jax
from equijax.errors import InputError, require_integer
from equijax.support.files import expand_home


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Evaluate a saved policy on fresh episodes, and write a GIF of one."""

    run: Path = field(metadata=POSITIONAL)
    """The run folder."""
    seed: int | None = None
    """The seed whose policy to play; by default the run's first."""
    episodes: int = 128
    """How many episodes to average."""
    greedy: bool = False
    """Take the most likely action, not a sample. Where actions tie, that breaks the symmetry."""
    gif: Path | None = None
    """Where the GIF goes; by default into the run folder. It replaces no file but a picture that equijax drew."""
    draw: bool = True
    """Whether to write the GIF."""


def run(flags: Flags) -> int:
    require_integer("episodes", flags.episodes, most=10**6)
    if flags.gif and flags.gif.suffix.lower() != ".gif":
        raise InputError(f"--gif must end in .gif, got {flags.gif}.")
    start_jax()
    from equijax.experiments.evaluation import watch

    watch(
        expand_home(flags.run),
        flags.seed,
        flags.episodes,
        flags.greedy,
        flags.gif and expand_home(flags.gif),
        flags.draw,
    )
    return DONE
