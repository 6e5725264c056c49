"""CartPole with its velocities hidden: an equivariant GRU and a plain one, tuned alike and reported on other seeds."""

import tempfile
import tomllib
from pathlib import Path

import jax
import numpy as np
from common import HERE, finish, header, row, summary_of

import equijax as ej
from equijax.analysis.comparison import read_curve
from equijax.analysis.statistics import interquartile_mean, steps_to

METHODS = {
    "equivariant GRU": "--network equivariant --memory 16 --hidden 16",
    "plain GRU": "--network mlp --memory 32 --hidden 32",
    "equivariant, no memory": "--network equivariant --hidden 16,16",
}
TUNING_SEEDS, FIRST_TUNING_SEED, HELD_OUT_SEEDS, THRESHOLD = 4, 1_000_000, 32, 475


def trajectory_error(policy: ej.Policy) -> float:
    """The largest difference from the mirrored probabilities, over 500 steps of the policy's own play."""
    env, params = ej.make_env("blind_cartpole:make")

    def step(carry: tuple, key: jax.Array) -> tuple:
        obs, state, memory = carry
        distribution, memory = policy(jax.numpy.stack([obs, -obs]), memory)
        obs, state, *_ = env.step_env(key, state, distribution.sample(seed=key)[0], params)
        return (obs, state, memory), abs(distribution.probs[0] - distribution.probs[1, ::-1]).max()

    start = (*env.reset(jax.random.key(0), params), policy.initial_memory((2,)))
    return float(jax.lax.scan(step, start, jax.random.split(jax.random.key(1), 500))[1].max())


def main() -> None:
    header("network", "parameters", "lr, λ", "steps to 475", "final return", "seeds at 475 or more", "symmetry error")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, flags) in enumerate(METHODS.items()):
            search, run = Path(folder, f"sweep-{number}"), Path(folder, f"run-{number}")
            tuning = ["--seeds", TUNING_SEEDS, "--seed", FIRST_TUNING_SEED, "--score", "mean", *flags.split()]
            finish(search, "--config", HERE / "memory" / "sweep.toml", *tuning, command="sweep")
            finish(run, "--config", search / "best.toml", "--seeds", HELD_OUT_SEEDS, "--seed", 0)
            config, curve = tomllib.loads((search / "best.toml").read_text()), read_curve(run)
            row(
                name,
                f"{summary_of(run)['parameter_count']:,}",
                f"{config['lr']}, {config['gae_lambda']}",
                f"{steps_to(THRESHOLD, curve.steps, curve.returns):,.0f}",
                f"{interquartile_mean(curve.returns[:, -1]):.0f}",
                f"{np.sum(curve.returns[:, -1] >= THRESHOLD)} of {HELD_OUT_SEEDS}",
                f"{max(trajectory_error(ej.load_policy(run, seed)) for seed in range(4)):.1g}",
            )
