"""Whether the presets learn as well in bfloat16, on seeds that tuning never saw."""

import tempfile
from pathlib import Path

from common import finish, header, row

import equijax as ej
from equijax.analysis.comparison import THRESHOLDS, read_curve
from equijax.analysis.statistics import interquartile_mean, steps_to

SEEDS = 32
EVAL_EVERY = {"CartPole-v1": 512, "Pendulum-v1": 1024}


def main() -> None:
    header("task", "type", "median steps to the threshold", "final return", "largest symmetry error")
    for env, every in EVAL_EVERY.items():
        for dtype in ("float32", "bfloat16"):
            with tempfile.TemporaryDirectory() as folder:
                finish(Path(folder), "--env", env, "--dtype", dtype, "--seeds", SEEDS, "--eval-every", every)
                curve, error = read_curve(Path(folder)), ej.load_metrics(folder)["symmetry_error"].max()
            steps, final = (
                steps_to(THRESHOLDS[env], curve.steps, curve.returns),
                interquartile_mean(curve.returns[:, -1]),
            )
            row(env, dtype, f"{steps:,.0f}", f"{final:.0f}", f"{error:.1g}")
