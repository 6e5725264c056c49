"""What each preset learns, on seeds that tuning never saw."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import header, row, train_command

# Environment: threshold, evaluation interval, seeds, networks.
# Without a threshold, it is the median final return of the first network.
TASKS = {
    "CartPole-v1": (475, 512, 256, ("equivariant", "mlp", "nullspace", "random")),
    "Acrobot-v1": (-100, 1024, 32, ("equivariant", "mlp")),
    "Pendulum-v1": (-200, 1024, 32, ("equivariant", "mlp")),
    "Reacher-misc": (50, 8192, 32, ("equivariant", "mlp")),
    "Swimmer-misc": (300, 4096, 32, ("equivariant", "mlp")),
    "PredatorPrey-v0": (0, 256, 16, ("equivariant", "cnn")),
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
        "there at the end",
        "final return: worst seed; quartiles",
    )
    for env in envs or TASKS:
        threshold, every, seeds, networks = TASKS[env]
        for network in networks:
            with tempfile.TemporaryDirectory() as folder:
                flags = ["--env", env, "--network", network, "--seeds", seeds, "--eval-every", every]
                subprocess.run(train_command(Path(folder), *flags), check=True, stdout=subprocess.DEVNULL)
                table = np.genfromtxt(Path(folder, "metrics.csv"), delimiter=",", names=True).reshape(seeds, -1)
            threshold = np.median(table["eval_return"][:, -1]) if threshold is None else threshold
            reached = table["eval_return"] >= threshold
            first = np.where(reached, table["step"], np.inf).min(axis=1)
            median = np.quantile(first, 0.5, method="higher")
            quartiles = ", ".join(f"{value:.4g}" for value in np.percentile(table["eval_return"][:, -1], [25, 50, 75]))
            budget, first_step = f"{table['step'].max():,.0f}", f"{median:,.0f}" if median < np.inf else "never"
            finals = f"{table['eval_return'][:, -1].min():.4g}; {quartiles}"
            row(env, f"{threshold:.3g}", network, seeds, budget, first_step, f"{reached[:, -1].mean():.1%}", finals)


if __name__ == "__main__":
    main(sys.argv[1:])
