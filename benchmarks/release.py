"""This checkout beside an earlier commit: the default command from start to exit, and training's own speed.

uv run benchmarks/release.py COMMIT [minute | throughput]

With `minute`, it times one run of about a minute instead, in which this checkout also writes TensorBoard's files.
With `throughput`, it prints that section of run.py with both commits in it.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import throughput
from common import HERE, header, measure, row, summary_of

ROUNDS = 3
LONG_RUNS = {"CartPole-v1": 65_536, "Reacher-misc": 32_768, "PredatorPrey-v0": 6_144}
"""The steps with which training's own speed is measured."""


def timings(checkout: Path, folder: Path) -> dict[str, float]:
    def train(name: str, *flags: object) -> float:
        return measure([sys.executable, checkout / "train.py", "--out", folder / name, *map(str, flags)], cache)[0]

    cache = folder / "cache"
    seconds = {f"`train.py`, {name} cache": train(name) for name in ("cold", "warm")}
    for env, steps in LONG_RUNS.items():
        train(env, "--env", env, "--steps", steps, "--eval-every", 0, "--final-eval-episodes", 16)
        seconds[f"training alone on {env}"] = summary_of(folder / env)["train_seconds"]
    return seconds


def one_minute(checkout: Path, folder: Path) -> dict[str, float]:
    flags = ["--seeds", "64", "--steps", "196608", *(["--tensorboard"] if checkout == HERE.parent else [])]
    command = [sys.executable, checkout / "train.py", "--out", folder / "run", *flags]
    return {"64 seeds, cold cache": measure(command, folder / "cache")[0]}


def main(commit: str, job: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        earlier = Path(folder, "earlier")
        subprocess.run(["git", "clone", "-q", HERE.parent, earlier], check=True)
        subprocess.run(["git", "-C", earlier, "checkout", "-q", commit], check=True)
        for checkout in (earlier, HERE.parent):
            subprocess.run([sys.executable, "-m", "compileall", "-q", checkout / "equijax"], check=True)
        if job == "throughput":
            return throughput.main(earlier)
        sides = {"earlier": earlier, "now": HERE.parent}
        time = {"": timings, "minute": one_minute}[job]
        rounds = [{side: time(sides[side], Path(folder, f"{side}-{n}")) for side in sides} for n in range(ROUNDS)]
    header("seconds", commit, "now", "ratio")
    for name in rounds[0]["now"]:
        before, now = (statistics.median(own[side][name] for own in rounds) for side in sides)
        row(name, f"{before:.2f}", f"{now:.2f}", f"{now / before:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
