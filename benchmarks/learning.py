"""What each preset learns, on seeds that tuning never saw."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import finish, header, row

from equijax.analysis.comparison import THRESHOLDS, read_curve
from equijax.analysis.statistics import steps_to

# Environment: threshold, evaluation interval, seeds, networks.
# Without a threshold, it is the median final return of the first network.
TASKS = {
    "CartPole-v1": (THRESHOLDS["CartPole-v1"], 512, 256, ("equivariant", "mlp", "nullspace", "random")),
    "Acrobot-v1": (THRESHOLDS["Acrobot-v1"], 1024, 32, ("equivariant", "mlp")),
    "Pendulum-v1": (THRESHOLDS["Pendulum-v1"], 1024, 32, ("equivariant", "mlp")),
    "Reacher-misc": (50, 8192, 32, ("equivariant", "mlp")),
    "Swimmer-misc": (300, 4096, 32, ("equivariant", "mlp")),
    "PredatorPrey-v0": (THRESHOLDS["PredatorPrey-v0"], 256, 16, ("equivariant", "cnn")),
    "Catch-bsuite": (0.9, 512, 16, ("equivariant", "cnn")),
    "Snake-misc": (None, 8192, 16, ("cnn", "equivariant")),
    "Breakout-MinAtar": (None, 16384, 16, ("cnn", "equivariant")),
    "Asterix-MinAtar": (None, 16384, 8, ("cnn", "equivariant")),
    "SpaceInvaders-MinAtar": (None, 16384, 8, ("cnn", "equivariant")),
}


def main(envs: list[str] | None = None) -> None:
    header(
        "environment",
        "threshold",
        "network",
        "seeds",
        "steps",
        "median steps to threshold",
        "seeds above the threshold at the final evaluation",
        "final return: worst seed; quartiles",
    )
    for env in envs or TASKS:
        threshold, every, seeds, networks = TASKS[env]
        for network in networks:
            with tempfile.TemporaryDirectory() as folder:
                finish(Path(folder), "--env", env, "--network", network, "--seeds", seeds, "--eval-every", every)
                curve = read_curve(Path(folder))
            finals = curve.returns[:, -1]
            threshold = np.median(finals) if threshold is None else threshold
            first = steps_to(threshold, curve.steps, curve.returns).value
            steps = (f"{x:,.0f}" if x < np.inf else "never" for x in (curve.steps[-1], first))
            quartiles = ", ".join(f"{value:.4g}" for value in np.percentile(finals, [25, 50, 75]))
            there = f"{np.mean(finals >= threshold):.1%}"
            row(env, f"{threshold:.3g}", network, seeds, *steps, there, f"{finals.min():.4g}; {quartiles}")


if __name__ == "__main__":
    main(sys.argv[1:])
