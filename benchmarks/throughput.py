"""Steps per second at equal work. The sides take turns, and each figure is a median."""

import contextlib
import json
import os
import statistics
import subprocess
import sys

from common import HERE, header, rejax_python, row

ROUNDS = 5
_NAMES = ("env", "seeds", "steps", "num_envs", "rollout_steps", "epochs", "minibatches", "units")
WORKLOADS = {
    "CartPole, reference shape": ("CartPole-v1", 16, 25_600, 4, 128, 4, 4, [64, 64]),
    "CartPole, untuned small shape": ("CartPole-v1", 40, 20_480, 16, 32, 3, 2, [32, 32]),
    "CartPole, untuned large shape": ("CartPole-v1", 6, 20_480, 32, 64, 2, 8, [128, 128]),
    "Pendulum, reference shape": ("Pendulum-v1", 16, 25_600, 4, 128, 4, 4, [64, 64]),
}


def main() -> None:
    header("work", "side", "steps/s", "× rejax")
    for title, values in WORKLOADS.items():
        work = dict(zip(_NAMES, values, strict=True))
        theirs, ours = [rejax_python(), HERE / "rejax_side.py"], [sys.executable, HERE / "equijax_side.py"]
        sides = {
            "rejax": [*theirs, "vmap"],
            "rejax, sharded by hand": [*theirs, "sharded"],
            "`equijax train`, mlp": [*ours, "runner", "mlp"],
            "`equijax train`, equivariant": [*ours, "runner", "equivariant"],
        }
        if title == "CartPole, reference shape":
            sides |= {
                f"`jit(vmap(ppo.train))`, {network}": [*ours, "vmap", network] for network in ("mlp", "equivariant")
            }
        seconds = take_turns(sides, json.dumps(work))
        for side, taken in seconds.items():
            row(
                title,
                side,
                f"{work['seeds'] * work['steps'] / taken:,.0f}",
                f"{seconds['rejax'] / taken:.2f}",
            )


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
