"""Rerun an experiment of van der Pol et al. (2020) with its settings, then without the differences between its arms.

uv run benchmarks/reproduce.py cartpole|grid [--full] [--out DIR]

Prints a table with steps in thousands, and writes curves.png and one run folder per arm.
Started again, it continues where it stopped.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import HERE, finish, header, row
from matplotlib.figure import Figure

from equijax.analysis.comparison import Curve, read_curve
from equijax.analysis.plots import draw_quartiles
from equijax.analysis.statistics import interquartile_mean, steps_to

NETWORKS = ("equivariant", "nullspace", "random", "plain")


class Arm(NamedTuple):
    name: str
    """Starts with one of `NETWORKS`, whose widths and learning rate it has."""
    network: str
    """--network, and any further flags."""
    steps: int
    """Without --full."""
    published: int | None = None
    """Where the paper's median curve reaches the threshold, read off its plot to about 10%."""


class Panel(NamedTuple):
    title: str
    seeds: int
    """Without --full."""
    eval_every: int
    arms: list[Arm]


class Experiment(NamedTuple):
    threshold: float
    full_seeds: int
    full_steps: int
    settings: list[tuple[str, float]]
    """The widths and the learning rate of each of `NETWORKS`."""
    panels: list[Panel]


def _arms(networks: list[str], steps: list[int], published: tuple = (None,) * 4) -> list[Arm]:
    return [Arm(*fields) for fields in zip(NETWORKS, networks, steps, published, strict=True)]


def _authors(prefix: str, plain: str) -> list[str]:
    return [f"paper_networks:{prefix}{name}" for name in (*NETWORKS[:3], plain)]


CARTPOLE = Experiment(500, 25, 100_000, [("64 64", 0.01), ("64 64", 0.005), ("64 64", 0.001), ("64 128", 0.001)], [
    Panel("as published", 25, 1000, _arms(_authors("", "mlp"), [100_000] * 4, (9_000, 20_000, 32_500, 18_000))),
    Panel("one initialisation", 25, 1000, _arms([*NETWORKS[:3], "mlp"], [50_000] * 4)),
])  # fmt: skip
GRID = Experiment(0, 20, 2_000_000, [*(("8 16 256", lr) for lr in (0.001, 0.003, 0.001)), ("16 32 512", 0.003)], [
    Panel("as published", 6, 10_000, _arms(
        _authors("dim_", "cnn --pool mean"), [300_000, 450_000, 550_000, 800_000], (130_000, 280_000, 380_000, 560_000)
    )),
    Panel("one change", 6, 10_000, [
        Arm("equivariant in our basis", "paper_networks:dim_equivariant_our_basis", 300_000),
        Arm("plain with max pooling", "paper_networks:dim_cnn", 400_000),
    ]),
    Panel("pixels of 0 or 1", 12, 2000, _arms(_authors("", "cnn --pool mean"), [40_000] * 4)),
    Panel("also one initialisation and pooling", 12, 2000, _arms([*NETWORKS[:3], "cnn"], [40_000] * 4)),
])  # fmt: skip
EXPERIMENTS = {"cartpole": CARTPOLE, "grid": GRID}


def main(name: str, full: bool = False, out: Path | None = None) -> None:
    experiment, out = EXPERIMENTS[name], out or Path("runs", f"{name}{'-full' * full}")
    figure, rows = Figure(figsize=(10, 1.8 * len(experiment.panels)), layout="constrained"), []
    for place, panel in enumerate(experiment.panels, start=1):
        axes = figure.add_subplot(len(experiment.panels) // 2, 2, place, sharey=next(iter(figure.axes), None))
        seeds = experiment.full_seeds if full else panel.seeds
        for arm in panel.arms:
            number, folder = NETWORKS.index(arm.name.split()[0]), out / f"{panel.title} {arm.name}".replace(" ", "-")
            hidden, lr = experiment.settings[number]
            flags = f"--network {arm.network} --hidden {hidden} --lr {lr} --eval-every {panel.eval_every}".split()
            size = ["--seeds", seeds, "--steps", experiment.full_steps if full else arm.steps]
            finish(folder, "--config", HERE / "paper" / f"{name}.toml", *flags, *size)
            curve = read_curve(folder)
            draw_quartiles(axes, curve.steps / 1000, curve.returns, number).set(label=arm.name, marker="")
            if arm.published:
                axes.plot(arm.published / 1000, experiment.threshold, "D", color=f"C{number}", mec="black", zorder=3)
            rows.append([panel.title, arm.name, seeds, *_cells(arm, curve, experiment.threshold)])
        title = f"{panel.title}, {seeds} seeds" + " (◆: the paper)" * bool(panel.arms[0].published)
        axes.set(title=title, xlabel="Thousands of steps", ylabel="Return: median and quartiles", xlim=(0, None))
        axes.legend(loc="lower right")
    figure.savefig(out / "curves.png", dpi=100)
    reaches = [f"{whose} curve reaches {experiment.threshold:g}" for whose in ("the paper's", "our")]
    header("setting", "network", "seeds", "steps", *reaches, "the median seed first does", "final return")
    for cells in rows:
        row(*cells)


def _cells(arm: Arm, curve: Curve, threshold: float) -> list[str]:
    thousands = curve.steps / 1000
    crossings = thousands[np.median(curve.returns, axis=0) >= threshold]
    return [
        f"{thousands[-1]:.0f}",
        f"{arm.published / 1000:g}" if arm.published else "",
        f"{crossings[0]:.0f}" if len(crossings) else "never",
        f"{steps_to(threshold, thousands, curve.returns):.0f}",
        f"{interquartile_mean(curve.returns[:, -1]):.3g}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=EXPERIMENTS)
    parser.add_argument("--full", action="store_true", help="the paper's seeds and steps for every arm")
    parser.add_argument("--out", type=Path, help="by default, under runs/")
    main(**vars(parser.parse_args()))
