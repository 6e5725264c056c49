"""equijax export."""

from dataclasses import dataclass, field
from pathlib import Path

from equijax.cli.common import DONE
from equijax.cli.parsing import POSITIONAL, CommonFlags
from equijax.cli.startup import start_jax


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Write one seed's policy as an ONNX graph, or as ordinary kernels and biases that NumPy can run."""

    run: Path = field(metadata=POSITIONAL)
    """The run folder."""
    out: Path
    """A new file whose name ends in .onnx or .safetensors."""
    seed: int | None = None
    """The seed whose policy to write; by default the run's first."""
    best: bool = False
    """Write that seed's best evaluated policy, not its last."""


def run(flags: Flags) -> int:
    start_jax()
    from equijax.export.files import export_path, export_weights
    from equijax.runs.loading import load_policy

    export_weights(export_path(flags.out), load_policy(flags.run, flags.seed, "best" if flags.best else "last"))
    seed = "the run's first seed" if flags.seed is None else f"seed {flags.seed}"
    print(f"Wrote {flags.out}, the {'best' if flags.best else 'last'} policy of {seed}.")
    return DONE
