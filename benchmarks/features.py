"""The command with memory, dict observations and several choices at once, and the checker on awkward environments."""

import os
import sys
import tempfile
from pathlib import Path

from common import HERE, header, measure, row, summary_of, train_command

_WORK = "--seeds 8 --steps 16384 --num-envs 16 --rollout-steps 32 --epochs 4 --minibatches 2 --eval-every 0"
_BLIND = f"--env blind_cartpole:make --symmetry {Path('memory', 'mirror.toml')} --approximate"
RUNS = {
    "no memory, 32 features": f"{_BLIND} --hidden 16",
    "equivariant GRU, 32 features": f"{_BLIND} --hidden 16 --memory 16",
    "plain GRU, 32 features": f"{_BLIND} --network mlp --hidden 32 --memory 32",
    "equivariant GRU, 128 features": f"{_BLIND} --hidden 64 --memory 64",
    "plain GRU, 128 features": f"{_BLIND} --network mlp --hidden 128 --memory 128",
    "a dict with a mask, `mlp`": "--env structured:ledge --network mlp --hidden 32",
    "MultiDiscrete, `mlp`": "--env structured:Hands --network mlp --hidden 32",
}
CHECKS = {
    "a puck with noise": "puck(kick=lambda s: 0.1 * noise(s))",
    "a 9 × 9 maze": "grid(9, walls=0.2)",
    "a 64 × 64 maze": "grid(64, walls=0.2)",
    "256 × 256 × 3 pixels": "grid(8, zoom=32)",
}


def main() -> None:
    os.environ["PYTHONPATH"] = str(HERE.parent / "tests" / "support")
    header("8 seeds × 16,384 steps", "seconds", "of them compiling", "steps/s in training")
    for name, flags in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds = measure(train_command(Path(folder, "run"), *f"{_WORK} {flags}".split()), Path(folder, "cache"))[0]
            summary = summary_of(Path(folder, "run"))
        speed = summary["env_steps"] / summary["train_seconds"]
        row(name, f"{seconds:.1f}", f"{summary['compile_seconds']:.1f}", f"{speed / 1000:,.0f}k")
    print()
    header("`check_symmetry` on", "seconds, with imports", "peak GiB")
    for name, case in CHECKS.items():
        seconds, memory, _ = measure([sys.executable, "-c", f"from toys import *; assert {case}.check()"])
        row(name, f"{seconds:.1f}", f"{memory:.1f}")
