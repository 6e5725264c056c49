"""The table for a GPU or TPU: many seeds at equal work beside rejax, and the time to solve CartPole with them.

On a CPU it runs the same path, with all of a device's seeds in one vmap, on fewer seeds.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import HERE, header, rejax_python, row, summary_of, train_command
from throughput import take_turns


def main() -> None:
    # Asked in another process, so that this one holds none of the device's memory.
    ask = "import jax; d = jax.devices(); print(d[0].platform, len(d), '×', d[0].device_kind)"
    platform, devices = subprocess.check_output([sys.executable, "-c", ask], text=True).split(maxsplit=1)
    seeds = 32 if platform == "cpu" else 2048
    work = {"env": "CartPole-v1", "seeds": seeds, "steps": 10_240, "num_envs": 4, "rollout_steps": 128}
    work |= {"epochs": 4, "minibatches": 4, "units": [64, 64], "chunk_seeds": seeds}
    sides = {"rejax": [rejax_python(), HERE / "rejax_side.py", "vmap"]}
    ours = [sys.executable, HERE / "equijax_side.py", "runner"]
    for dtype in ["float32"] if platform == "cpu" else ["float32", "bfloat16"]:
        sides |= {f"{name}, {dtype}": [*ours, name, dtype] for name in ("mlp", "equivariant")}
    seconds = take_turns(sides, json.dumps(work))
    header(f"{seeds:,} seeds on {devices.strip()}", "steps/s", "× rejax")
    for side, taken in seconds.items():
        row(side, f"{seeds * work['steps'] / taken:,.0f}", f"{seconds['rejax'] / taken:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--seeds", seeds, "--chunk-seeds", seeds, "--eval-every", 0]
        subprocess.run(train_command(Path(folder), *flags), check=True, stdout=subprocess.DEVNULL)
        summary = summary_of(Path(folder))
    solved = sum((value or 0) >= 475 for value in summary["final_returns"])
    print(f"\nThe preset solved {solved:,} of {seeds:,} seeds in {summary['train_seconds']:.2f} s of training.")


if __name__ == "__main__":
    main()
