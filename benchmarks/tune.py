"""Tune a preset by successive halving. Every network gets the same candidates and the same seeds.

    uv run benchmarks/tune.py CartPole-v1 equivariant mlp nullspace random

A network such as `equivariant:2` uses the subgroup of that many generators.
Prints the winner as TOML. Tuning uses seeds from 1,000,000 up; report on lower ones.
"""

import dataclasses
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import tomli_w

from equijax.experiments.config import TrainConfig
from equijax.experiments.setup import set_up
from equijax.functional.layer import hashable
from equijax.ppo.config import Hyperparameters
from equijax.runner.sharding import CPU_GROUP, use_all_cores
from equijax.symmetry.known import KNOWN

FIRST_SEED = 1_000_000


def draw_candidates(search: dict, random: np.random.Generator) -> list[tuple[int, dict]]:
    """(shape number, rates). Hyperparameters are log-uniform; gamma and gae_lambda by their distance from 1."""

    def draw(name: str, low: float, high: float) -> float:
        near_one = name in ("gamma", "gae_lambda")
        ends = np.log([1 - high, 1 - low] if near_one else [low, high])
        value = float(f"{np.exp(random.uniform(*ends)):.2g}")
        return round(1 - value, 6) if near_one else value

    return [
        (number, {name: draw(name, *ends) for name, ends in search["rates"].items()})
        for number in range(len(search["shapes"]))
        for _ in range(search["draws"])
    ]


def make_trial(config: TrainConfig, search: dict):
    """A function from rates and seeds to the (seeds, checkpoints + 1) evaluations, the last at the end."""
    experiment, checkpoints = set_up(config), search["checkpoints"]
    ppo = dataclasses.replace(experiment.ppo, monitors={})
    updates = np.diff([0, *(step // config.batch_size for step in checkpoints), config.updates])

    def returns(seed, rates):
        def period(state, count):
            state, _ = ppo.advance(state, count, rates)
            return state, ppo.evaluate(state, search.get("episodes", 32))["eval_return"]

        return jax.lax.scan(period, ppo.init(jax.random.key(seed)), updates)[1]

    run = experiment.sharding(CPU_GROUP * jax.local_device_count()).jit(returns)

    def trial(rates: dict, seeds: np.ndarray) -> np.ndarray:
        sharding = experiment.sharding(len(seeds))
        return sharding.gather(
            [run(chunk, (Hyperparameters(*np.float32(config.rates(rates))),)) for chunk in sharding.scatter(seeds)]
        )

    return trial


def score(returns: np.ndarray, search: dict) -> float:
    """Reaching the threshold early, and three times over, ending above it. Without one, the mean return."""
    returns = np.nan_to_num(returns, nan=-1e9)
    if "threshold" not in search:
        return float(returns[:, -search.get("last", 1) :].mean())
    reached = np.maximum.accumulate(returns[:, :-1], axis=1) >= search["threshold"]
    # A small share of the return itself ranks candidates that never reach the threshold.
    progress = returns.mean() / (abs(search["threshold"]) or 1)
    ended = returns[:, -1] >= search.get("final_threshold", search["threshold"])
    return float(reached.mean() + 3 * ended.mean() + 0.1 * progress)


def tune(env: str, network: str, search: dict) -> dict:
    network, _, generators = network.partition(":")
    if generators:
        KNOWN[env] = KNOWN[env]._replace(used=int(generators))
    base = TrainConfig(env=env, network=network)
    symmetry = set_up(base).symmetry
    settings = []
    for shape in (search["fixed"] | shape for shape in search["shapes"]):
        # Shapes give widths in features, so that every network is equally wide.
        per_channel = 1 if network in ("mlp", "cnn", "averaged") else symmetry.group.order
        settings.append({**shape, "hidden": [n // per_channel for n in shape["hidden"]]})
    configs = [dataclasses.replace(base, **{k: hashable(v) for k, v in shape.items()}) for shape in settings]
    trials = [make_trial(config, search) for config in configs]

    candidates, first = draw_candidates(search, np.random.default_rng(0)), FIRST_SEED
    results = [np.empty((0, len(search["checkpoints"]) + 1))] * len(candidates)
    ranking = list(range(len(candidates)))
    for seeds, survivors in search["rounds"]:
        for index in ranking:
            number, rates = candidates[index]
            results[index] = np.vstack([results[index], trials[number](rates, np.arange(first, first + seeds))])
        ranking = sorted(ranking, key=lambda index: -score(results[index], search))[:survivors]
        first += seeds
        for index in ranking:
            medians = np.median(results[index], axis=0).round(1)
            print(
                f"{score(results[index], search):.3f} {medians} {candidates[index]}",
                file=sys.stderr,
                flush=True,
            )
    number, rates = candidates[ranking[0]]
    return {**settings[number], **rates}


if __name__ == "__main__":
    use_all_cores()
    env, *networks = sys.argv[1:]
    searches = tomllib.loads(Path(__file__).with_name("searches.toml").read_text())
    for network in networks:
        print(tomli_w.dumps({network: tune(env, network, searches[env])}), flush=True)
