"""equijax export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from equijax.cli.common import DONE
from equijax.cli.parsing import CommonFlags, parse
from equijax.cli.startup import start_jax


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Write one seed's policy as ordinary kernels and biases, which NumPy can run without equijax."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    out: Path
    """A new file whose name ends in .safetensors."""
    seed: int | None = None
    """The run's first seed if None."""


def run(arguments: Sequence[str]) -> int:
    flags = parse("export", Flags, arguments)
    start_jax()
    from equijax.export.files import export_path, export_weights
    from equijax.runs.loading import load_policy

    export_weights(export_path(flags.out), load_policy(flags.run, flags.seed))
    print(f"Wrote {flags.out}")
    return DONE
