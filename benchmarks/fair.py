"""Every way to use a symmetry, with matched parameter counts, tuned by one sweep and reported on other seeds.

uv run benchmarks/fair.py [ENV ...] [--out DIR]

Prints a table per environment, and writes curves.png. Started again, it continues where it stopped.
"""

import argparse
from pathlib import Path

import numpy as np
from common import HERE, finish, header, row, summary_of
from matplotlib.figure import Figure

from equijax.analysis.comparison import THRESHOLDS, Curve, read_curve
from equijax.analysis.plots import draw_quartiles
from equijax.analysis.statistics import Estimate, interquartile_mean, lowest, steps_to, worst_where_failed
from equijax.support.toml_files import read_toml

_PLAIN = "--network mlp --hidden 22,22"
METHODS = {
    "equivariant": "--network equivariant --hidden 16,16",
    "mlp": _PLAIN,
    "averaged": "--network averaged --hidden 22,22",
    "augment-all": f"{_PLAIN} --augment all",
    "augment-random": f"{_PLAIN} --augment random",
    "mirror-0.3": f"{_PLAIN} --mirror-loss 0.3",
    "mirror-3": f"{_PLAIN} --mirror-loss 3",
    "nullspace": "--network nullspace --hidden 16,16",
    "random": "--network random --hidden 11,11",
}
EVAL_EVERY = {"CartPole-v1": 256, "Acrobot-v1": 512, "Pendulum-v1": 512}
TUNING_SEEDS, FIRST_TUNING_SEED, HELD_OUT_SEEDS = 8, 1_000_000, 48


def tuned_run(env: str, method: str, out: Path) -> Path:
    """The folder of the sweep's winner, trained on the held-out seeds."""
    search, run = (out / env / name for name in (f"{method}-sweep", method))
    if not (search / "best" / "summary.json").exists():
        flags = ["--config", HERE / "fair" / f"{env}.toml", "--score", "mean", *METHODS[method].split()]
        finish(search, *flags, "--seeds", TUNING_SEEDS, "--seed", FIRST_TUNING_SEED, command="sweep")
    if not (run / "summary.json").exists():
        seeds = ["--seeds", HELD_OUT_SEEDS, "--seed", 0]
        finish(run, "--config", (search / "best.toml").resolve(), *seeds, "--eval-every", EVAL_EVERY[env])
    return run


def cells(folder: Path, curve: Curve) -> list[str]:
    summary, config, threshold = summary_of(folder), read_toml(folder / "config.toml"), THRESHOLDS[curve.env]
    steps, finals = steps_to(threshold, curve.steps, curve.returns), curve.returns[:, -1]
    milliseconds_per_step = 1000 * summary["train_seconds"] / summary["env_steps"]
    return [
        f"{summary['parameter_count']:,}",
        ", ".join(str(config[name]) for name in ("lr", "gamma", "gae_lambda")),
        f"{steps:,.0f}",
        f"{Estimate(*(milliseconds_per_step * np.array(steps))):.1f}",
        f"{interquartile_mean(worst_where_failed(finals, lowest(curve.returns))):.0f}",
        f"{np.mean(finals >= threshold):.0%}",
    ]


def main(envs: list[str] | None = None, out: Path = Path("runs", "fair")) -> None:
    envs = envs or list(EVAL_EVERY)
    folders = {env: {method: tuned_run(env, method, out) for method in METHODS} for env in envs}
    figure = Figure(figsize=(4.3 * len(envs), 4.2), layout="constrained")
    for axes, env in zip(figure.subplots(1, len(envs), squeeze=False)[0], envs, strict=True):
        print(f"\n### {env}\n")
        columns = [
            f"steps to {THRESHOLDS[env]:g}",
            "ms per seed to the threshold",
            "final return",
            "seeds above the threshold at the final evaluation",
        ]
        header("method", "parameters", "lr, γ, λ", *columns)
        for number, (method, folder) in enumerate(folders[env].items()):
            curve = read_curve(folder)
            row(method, *cells(folder, curve))
            draw_quartiles(axes, curve.steps, curve.returns, number).set(label=method, marker="")
            axes.collections[-1].set_alpha(0.08)  # nine bands overlap
        axes.axhline(THRESHOLDS[env], color="gray", linestyle=":")
        axes.set(title=env, xlabel="Steps", xlim=(0, curve.steps[-1] / 2))
    figure.axes[0].set_ylabel(f"Return: median and quartiles of {HELD_OUT_SEEDS} seeds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3 * len(envs), frameon=False)
    figure.savefig(out / "curves.png", dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("envs", nargs="*", metavar="ENV", help=f"any of {', '.join(EVAL_EVERY)}; all by default")
    parser.add_argument("--out", type=Path, default=Path("runs", "fair"))
    arguments = parser.parse_args()
    if unknown := set(arguments.envs) - set(EVAL_EVERY):
        parser.error(f"unknown environments {sorted(unknown)}")
    main(arguments.envs, arguments.out)
