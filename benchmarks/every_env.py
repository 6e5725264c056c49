"""A short `--network mlp` run on every gymnax environment that needs no download."""

import tempfile
from pathlib import Path

import gymnax
from common import header, measure, row, summary_of, train_command


def main() -> None:
    header("environment", "seconds", "final return")
    for name in sorted(set(gymnax.registered_envs) - {"MNISTBandit-bsuite"}):
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--env", name, "--network", "mlp", "--seeds", 2, "--steps", 16_384]
            seconds = measure(train_command(Path(folder), *flags))[0]
            row(name, f"{seconds:.0f}", f"{summary_of(Path(folder))['final_returns'][0]:.2f}")
