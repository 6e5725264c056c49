"""Training all the seeds of an experiment."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from equijax.errors import InputError
from equijax.experiments.fleet import Fleet
from equijax.ppo.training import DIAGNOSTICS, PPO, TrainState

_STEPS_PER_CALL = 2**14
"""A call to the devices takes each seed at most about this far, so that progress and Ctrl-C stay prompt."""


class Result(NamedTuple):
    """A finished run, on the host."""

    seeds: np.ndarray
    states: TrainState
    """With one row per seed."""
    steps: np.ndarray
    """(evaluations,): steps per seed."""
    metrics: dict[str, np.ndarray]
    """Each (seeds, evaluations)."""
    train_seconds: np.ndarray
    """(evaluations,): cumulative, without compilation and evaluation."""
    compile_seconds: float
    devices: list[str]

    @property
    def final_returns(self) -> np.ndarray:
        return self.metrics["eval_return"][:, -1]

    @property
    def failed_seeds(self) -> list[int]:
        """The seeds that turned non-finite."""
        return self.seeds[~np.isfinite(self.final_returns)].tolist()

    @property
    def parameter_count(self) -> int:
        return sum(leaf[0].size for leaf in jax.tree.leaves(self.states.params))


class Runner:
    """PPO's functions, compiled for a fleet. Creating one compiles them."""

    def __init__(self, ppo: PPO, fleet: Fleet) -> None:
        self.config, self.fleet = ppo.config, fleet
        started = time.perf_counter()
        # XLA compiles without the interpreter's lock, so one program compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            seeds = fleet.scatter(np.zeros(fleet.seeds, np.uint32))[0]
            init = fleet.jit(lambda seed: ppo.init(jax.random.key(seed))).lower(seeds)
            state = init.out_info
            state_bytes = fleet.waves * sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
            _require_memory(2 * state_bytes)
            jobs = [pool.submit(init.compile)]
            for function in (fleet.jit(ppo.advance, donate=True), fleet.jit(ppo.evaluate)):
                jobs.append(pool.submit(function.lower(state, np.int32(0)).compile))
        self._init, self._advance, self._evaluate = (job.result() for job in jobs)
        if fleet.on_cpu:
            programs = (self._advance, self._evaluate)
            scratch_bytes = max(program.memory_analysis().temp_size_in_bytes for program in programs)
            _require_memory(state_bytes + len(fleet.devices) * scratch_bytes)
        self.compile_seconds = time.perf_counter() - started

    def run(self, first_seed: int = 0, report: Callable[[float, np.ndarray | None], None] = lambda *_: None) -> Result:
        """Train the fleet's seeds. `report` gets the fraction done, and the returns after each evaluation."""
        config, fleet = self.config, self.fleet
        seeds = np.arange(first_seed, first_seed + fleet.seeds, dtype=np.uint32)
        stride = max(1, _STEPS_PER_CALL // config.batch_size)
        rows: list[dict[str, Any]] = []
        seconds, done, started = [], 0, time.perf_counter()
        waves = [self._init(wave) for wave in fleet.scatter(seeds)]
        diagnostics: list[Any] = [None] * len(waves)
        for period, episodes in config.periods:
            due = done + period
            while updates := min(stride, due - done):
                for number in range(len(waves)):
                    advanced = self._advance(waves[number], np.int32(updates))
                    waves[number], diagnostics[number] = jax.block_until_ready(advanced)
                    report((done + updates * (number + 1) / len(waves)) / config.updates, None)
                done += updates
            seconds.append(time.perf_counter() - started)
            evaluation = fleet.gather([self._evaluate(wave, np.int32(episodes)) for wave in waves])
            rows.append(evaluation | fleet.gather(diagnostics))
            report(done / config.updates, evaluation["eval_return"])
            started = time.perf_counter()
        return Result(
            seeds=seeds,
            states=fleet.gather(waves),
            steps=np.array(config.eval_updates) * config.batch_size,
            metrics={
                name: np.stack([row[name] for row in rows], axis=1)
                for name in dict.fromkeys(("eval_return", *DIAGNOSTICS, *evaluation))
            },
            train_seconds=np.cumsum(seconds),
            compile_seconds=self.compile_seconds,
            devices=[device.device_kind for device in fleet.devices],
        )


def _require_memory(needed: int) -> None:
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"This run needs about {needed / 2**30:,.0f} GiB of memory, and the machine has {total / 2**30:,.0f}. "
            "Use fewer seeds, narrower layers or a smaller batch."
        )
