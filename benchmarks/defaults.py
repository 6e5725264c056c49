"""The default settings: tuning them on eight tasks, and judging them on four others.

uv run benchmarks/defaults.py tune|judge

Tuning uses seeds from 1,000,000. Judging sweeps on seeds from 1,000, and reports on seeds from 0.
"""

import argparse
import itertools

import jax
import numpy as np
from common import header, row
from tune import FIRST_SEED, draw_candidates

import equijax as ej
from equijax.analysis.statistics import mean_of
from equijax.cli.startup import start_jax
from equijax.experiments.config import preset
from equijax.runner.sharding import SeedSharding

NETWORKS = ("equivariant", "mlp")
SEARCH = {
    "shapes": [
        {"num_envs": 16, "rollout_steps": 32, "epochs": 4, "minibatches": 4, "recompute_advantages": False},
        {"num_envs": 8, "rollout_steps": 64, "epochs": 8, "minibatches": 2, "recompute_advantages": False},
        {"num_envs": 8, "rollout_steps": 64, "epochs": 6, "minibatches": 2, "recompute_advantages": True},
    ],
    "draws": 8,
    "rates": {
        "lr": [0.001, 0.005],
        "critic_lr_scale": [1, 4],
        "gamma": [0.98, 0.995],
        "gae_lambda": [0.8, 0.95],
        "entropy_coef": [0.001, 0.02],
    },
}
FINALISTS, FINAL_SEEDS = 4, 2
SWEEP = {"lr": [0.0005, 0.001, 0.003, 0.008], "gamma": [0.97, 0.995], "entropy_coef": [0.001, 0.02]}
SWEEP_SEEDS, FRESH_SEEDS = 2, 8


def trainer(task: ej.Environment, network: str, **settings: object):
    """A function from lists of rates and of seeds to the (rates, seeds) returns, before training and after it."""
    config = ej.PPOConfig(**settings, eval_episodes=32, final_eval_episodes=64)
    widths = preset("default", network)
    ppo = ej.make_ppo(task, None, ej.ActorCritic(task.symmetry, task.action_space, network, **widths), config)

    def returns(own):
        def period(state, updates):
            state, _ = ppo.advance(state, updates, own[1])
            return state, ppo.evaluate(state)["eval_return"]

        return jax.lax.scan(period, ppo.init(jax.random.key(own[0])), np.array([0, config.updates]))[1]

    sharding = SeedSharding(2 * jax.local_device_count())
    run = sharding.jit(returns)

    def train(rates: list[dict], seeds: range) -> np.ndarray:
        rows = [(np.uint32(seed), config.rates(own)) for own in rates for seed in seeds]
        filled = rows + rows[:1] * (-len(rows) % sharding.rows)
        chunks = (filled[start : start + sharding.rows] for start in range(0, len(filled), sharding.rows))
        stacked = (jax.tree.map(lambda *column: np.array(column), *chunk) for chunk in chunks)
        results = np.concatenate([run(chunk, ()) for chunk in stacked])
        return results[: len(rows)].T.reshape(2, len(rates), len(seeds))

    return train


def tune(tasks: dict) -> None:
    """A return counts as the share of the way from the untrained policy's to the best that any run has reached."""
    candidates, shapes = draw_candidates(SEARCH, np.random.default_rng(0)), SEARCH["shapes"]
    arms = list(itertools.product(tasks, NETWORKS))
    trainers = {(*arm, n): trainer(tasks[arm[0]], arm[1], **shape) for arm in arms for n, shape in enumerate(shapes)}
    returns: dict[tuple[int, str], list[float]] = {}
    untrained: dict[str, list[float]] = {}
    kept = range(len(candidates))
    for seeds in (range(FIRST_SEED, FIRST_SEED + 1), range(FIRST_SEED + 1, FIRST_SEED + 1 + FINAL_SEEDS)):
        for (task, _, shape), train in trainers.items():
            if numbers := [number for number in kept if candidates[number][0] == shape]:
                before, after = train([candidates[number][1] for number in numbers], seeds)
                untrained.setdefault(task, []).extend(before.ravel())
                for number, own in zip(numbers, after, strict=True):
                    returns.setdefault((number, task), []).extend(own)
        lows = {task: np.mean(own) for task, own in untrained.items()}
        highs = {task: max(np.nanmax(own) for (_, name), own in returns.items() if name == task) for task in tasks}
        shares = {
            number: [
                np.nan_to_num((returns[number, own] - lows[own]) / (highs[own] - lows[own])).mean() for own in tasks
            ]
            for number in kept
        }
        ranking = sorted(kept, key=lambda number: -np.mean(shares[number]))
        header("mean", *tasks, "settings")
        for number in ranking:
            shape, rates = candidates[number]
            row(*(f"{own:.2f}" for own in (np.mean(shares[number]), *shares[number])), shapes[shape] | rates)
        kept = ranking[:FINALISTS]


def judge(tasks: dict) -> None:
    header("task", "untrained", "defaults", "the sweep's winner", "share", "mlp, defaults", "the winner's settings")
    grid = [dict(zip(SWEEP, values, strict=True)) for values in itertools.product(*SWEEP.values())]
    for name, task in tasks.items():
        equivariant, mlp = (trainer(task, network) for network in NETWORKS)
        winner = grid[np.nanargmax(equivariant(grid, range(1000, 1000 + SWEEP_SEEDS))[1].mean(axis=1))]
        before, (default, swept) = equivariant([{}, winner], range(FRESH_SEEDS))
        share = (default.mean() - before.mean()) / (swept.mean() - before.mean())
        cells = (f"{mean_of(own):.4g}" for own in (default, swept, mlp([{}], range(FRESH_SEEDS))[1, 0]))
        row(name, f"{before.mean():.3g}", next(cells), next(cells), f"{share:.0%}", next(cells), winner)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["tune", "judge"])
    job = parser.parse_args().job
    start_jax()
    from tasks import HELD_OUT, TUNING  # late, because gymnax starts JAX's backend

    tune(TUNING) if job == "tune" else judge(HELD_OUT)
