"""How soon the presets reach the return that Stable-Baselines3 has after 500,000 steps.

uv run benchmarks/robot_race.py [Ant] [Walker2d] [--out DIR]

It takes the median steps to that return from the five seeds of robots.py, and times a whole command of that length.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import HERE, header, measure, row, train_command
from robots import TASKS, parse_arguments, trained
from simulators import sb3_python

from equijax.analysis.comparison import read_curve
from equijax.analysis.statistics import steps_to


def peer_result(task: str, out: Path) -> tuple[float, float]:
    """Its seconds and its return, which are kept, since they take long."""
    if not (file := out / f"{task}-sb3.txt").exists():
        printed = measure([sb3_python(), HERE / "sb3_zoo_side.py", f"{task}-v5", "500000"])[2]
        out.mkdir(parents=True, exist_ok=True)
        file.write_text(printed.splitlines()[-1])
    seconds, final_return = map(float, file.read_text().split())
    return seconds, final_return


def main(tasks: list[str], out: Path) -> None:
    header("task", "SB3's return", "SB3's seconds", "our steps to it", "our seconds", "times sooner")
    for task in tasks:
        (theirs, target), curve = peer_result(task, out), read_curve(trained(task, "preset", out))
        if np.isinf(steps := steps_to(target, curve.steps, curve.returns).value):
            row(task, f"{target:,.0f}", f"{theirs:.0f}", "never", "", "")
            continue
        with tempfile.TemporaryDirectory() as folder:
            flags = ("--env", TASKS[task][0], "--seeds", 1, "--steps", int(steps))
            ours = measure(train_command(Path(folder, "run"), *flags), Path(folder, "cache"))[0]
        row(task, f"{target:,.0f}", f"{theirs:.0f}", f"{steps:,.0f}", f"{ours:.0f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main(**vars(parse_arguments(__doc__, ["Ant", "Walker2d"])))
