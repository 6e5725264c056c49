"""The robots' presets against the plain network's, on seeds that tuning never saw.

uv run benchmarks/robots.py [TASK ...] [--out DIR]

Prints a table, and writes curves.png and a GIF of each median seed. Started again, it continues where it stopped.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from common import finish, header, row, summary_of
from gaits import sampling, tracking_errors
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import equijax as ej
from equijax.analysis.comparison import read_curve
from equijax.analysis.plots import draw_quartiles
from equijax.analysis.statistics import steps_to
from equijax.support.toml_files import read_toml

TASKS = {
    "Ant": ("gymnasium/Ant-v5", range(20, 25)),
    "Walker2d": ("gymnasium/Walker2d-v5", range(10, 15)),
    "Swimmer": ("gymnasium/Swimmer-v5", range(2)),
    "Humanoid": ("gymnasium/Humanoid-v5", range(2)),
    "Go1": ("envpool/Go1JoystickFlatTerrain-v1", range(1)),
}
"""Each with its seeds."""
_MANY_EVALUATIONS = ["--early-evaluations", 1, "--eval-episodes", 2, "--final-eval-episodes", 16]
ARMS = {"preset": [], "plain": ["--network", "mlp"]}


def trained(task: str, arm: str, out: Path) -> Path:
    (env, seeds), folder = TASKS[task], out / task / arm
    if not (folder / "summary.json").exists():
        finish(
            folder,
            "--env",
            env,
            "--seeds",
            len(seeds),
            "--seed",
            seeds[0],
            *(_MANY_EVALUATIONS if len(seeds) > 2 else ()),
            *ARMS[arm],
        )
    return folder


def draw_median_seed(folder: Path, gif: Path) -> None:
    summary = summary_of(folder)
    seed = summary["seeds"][np.argsort(summary["final_returns"])[(len(summary["seeds"]) - 1) // 2]]
    if not gif.exists():
        flags = ["--seed", str(seed), "--episodes", "1", "--gif", gif]
        subprocess.run([sys.executable, "-m", "equijax", "eval", folder, *flags], check=True, stdout=2)
    with Image.open(gif) as whole:  # three seconds, small enough for the manual
        frames = [frame.convert("RGB").resize((160, 160)).quantize(32) for frame in ImageSequence.Iterator(whole)]
        frames, duration = frames[-90:][:60], whole.info["duration"]
    frames[0].save(
        gif.with_stem(f"gait-{gif.stem}"), save_all=True, append_images=frames[1:], duration=duration, loop=0
    )


def go1_tracking(out: Path) -> None:
    env = TASKS["Go1"][0]
    acts = {arm: sampling(ej.load_policy(out / "Go1" / arm)) for arm in ARMS}
    acts["standing still"] = lambda obs, key: np.zeros((len(obs["state"]), 12), np.float32)
    errors = {name: tracking_errors(env, act) for name, act in acts.items()}
    header("Go1's mean error", *errors["preset"])
    for name, own in errors.items():
        row(name, *(f"{value:.3f}" for value in own.values()))


def main(tasks: list[str], out: Path) -> None:
    figure = Figure(figsize=(3.1 * len(tasks), 3.4), layout="constrained")
    header("task", "network", "steps", "median return", "each seed", "steps to the plain median")
    for axes, task in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        folders = {arm: trained(task, arm, out) for arm in ARMS}
        curves = {arm: read_curve(folder) for arm, folder in folders.items()}
        for number, (arm, curve) in enumerate(curves.items()):
            network, finals = read_toml(folders[arm] / "config.toml")["network"], np.sort(curve.returns[:, -1])
            reached = steps_to(np.median(curves["plain"].returns[:, -1]), curve.steps, curve.returns).value
            returns = f"{np.median(finals):,.4g}", "; ".join(f"{own:,.4g}" for own in finals)
            row(task, network, f"{curve.steps[-1]:,.0f}", *returns, f"{reached:,.0f}".replace("inf", "never"))
            draw_quartiles(axes, curve.steps / 1000, curve.returns, number).set_label(network)
        axes.set(title=f"{task}, {len(finals)} seed(s)", xlabel="Thousands of steps", xlim=(0, None))
        axes.legend(frameon=False)
        draw_median_seed(folders["preset"], out / f"{task.lower()}.gif")
    figure.axes[0].set_ylabel("Return: median and quartiles")
    figure.savefig(out / "curves.png", dpi=90)
    if "Go1" in tasks:
        print()
        go1_tracking(out)


def parse_arguments(description: str, tasks: Sequence[str] = ()) -> argparse.Namespace:
    """`out`, and if a script serves several `tasks`, those that are asked for."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if tasks:
        parser.add_argument("tasks", nargs="*", default=tasks, help=f"any of {', '.join(tasks)}; all by default")
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default="runs/robots")
    arguments = parser.parse_args()
    if unknown := set(getattr(arguments, "tasks", ())) - set(tasks):
        parser.error(f"unknown tasks {sorted(unknown)}")
    return arguments


if __name__ == "__main__":
    main(**vars(parse_arguments(__doc__, list(TASKS))))
