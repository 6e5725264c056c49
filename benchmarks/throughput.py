"""Steps per second at equal work. The sides take turns, and each figure is a median."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from common import HERE, header, rejax_python, row

ROUNDS = 5
_NAMES = ("env", "seeds", "steps", "num_envs", "rollout_steps", "epochs", "minibatches", "units")
WORKLOADS = [
    ("CartPole-v1", 16, 25_600, 4, 128, 4, 4, [64, 64]),
    ("CartPole-v1", 40, 20_480, 16, 32, 3, 2, [32, 32]),
    ("CartPole-v1", 6, 20_480, 32, 64, 2, 8, [128, 128]),
    ("Pendulum-v1", 16, 25_600, 4, 128, 4, 4, [64, 64]),
]
NETWORKS = ("mlp", "equivariant")


def main(earlier: Path | None = None) -> None:
    """`earlier` is the checkout of another commit, whose speed is shown too."""
    title = "work: seeds; envs × steps; epochs × minibatches; widths"
    header(title, "rejax, steps/s", "rejax, sharded", *(f"`{network}`" for network in NETWORKS))
    theirs, ours = [rejax_python(), HERE / "rejax_side.py"], [sys.executable, HERE / "equijax_side.py"]
    for values in WORKLOADS:
        work = dict(zip(_NAMES, values, strict=True))
        shape = "{env}: {seeds}; {num_envs} × {rollout_steps}; {epochs} × {minibatches}; {units}".format(**work)
        rows = {shape: [*ours, "runner"]}
        if values is WORKLOADS[0]:
            rows["the same as your own `jit(vmap(ppo.train))`"] = [*ours, "vmap"]
        if earlier:
            script = earlier / "benchmarks" / "equijax_side.py"
            rows["the same at the earlier commit"] = ["env", f"PYTHONPATH={earlier}", sys.executable, script, "runner"]
        sides = {"rejax": [*theirs, "vmap"], "sharded": [*theirs, "sharded"]}
        sides |= {name + network: [*command, network] for name, command in rows.items() for network in NETWORKS}
        seconds = take_turns(sides, json.dumps(work))
        speeds = {side: f"{work['seeds'] * work['steps'] / taken / 1000:,.0f}k" for side, taken in seconds.items()}
        for name in rows:
            own = [name + network for network in NETWORKS]
            cells = (f"{speeds[side]} ({seconds['rejax'] / seconds[side]:.2f}×)" for side in own)
            row(name, speeds["rejax"], speeds["sharded"], *cells)


def take_turns(commands: dict[str, list], work: str) -> dict[str, float]:
    # The sides share any accelerator, so none may reserve all its memory.
    environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONWARNINGS": "ignore"}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}

    def run_once(side: subprocess.Popen) -> float:
        print(file=side.stdin, flush=True)
        return float(side.stdout.readline())

    with contextlib.ExitStack() as stack:
        sides = {name: stack.enter_context(subprocess.Popen([*c, work], **options)) for name, c in commands.items()}
        # The first round overlaps with compilation, and is dropped.
        rounds = [{name: run_once(side) for name, side in sides.items()} for _ in range(ROUNDS + 1)][1:]
    return {name: statistics.median(times[name] for times in rounds) for name in commands}
