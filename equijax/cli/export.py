"""equijax export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from equijax.cli.common import DONE
from equijax.cli.startup import start_jax


@dataclass(frozen=True)
class Flags:
    """Write one seed's policy as ordinary kernels and biases, which NumPy can run without equijax."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    out: Path
    """A new safetensors file."""
    seed: int | None = None
    """The run's first seed if None."""


def run(arguments: Sequence[str]) -> int:
    flags = tyro.cli(Flags, args=arguments, prog="equijax export")
    start_jax()
    from equijax.experiments.loading import load_policy
    from equijax.export.files import export_weights

    export_weights(flags.out, load_policy(flags.run, flags.seed))
    print(f"Wrote {flags.out}")
    return DONE
