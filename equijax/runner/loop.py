"""Training many seeds in step with each other, so that they can be evaluated, saved and stopped together."""

import math
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from equijax.errors import InputError, require_integer
from equijax.ppo.evaluation import CUT_NOTICE
from equijax.ppo.training import CUT_EPISODES, PPO
from equijax.ppo.update import DIAGNOSTICS
from equijax.runner import hosts
from equijax.runner.programs import Carried, Programs
from equijax.runner.result import Result
from equijax.runner.sharding import SeedSharding
from equijax.runner.signals import Stopped

_SECONDS_PER_PASS = 2.0
"""All seeds advance about this long between two chances to save or stop. It changes no result."""


class Observer:
    """What a run reports to and asks. This one only warns of cut episodes."""

    checkpoint_seconds: float = math.inf

    def advanced(self, fraction: float) -> None:
        """That much of the training is done."""

    def evaluated(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        """Each metric has one entry per seed."""

    def episodes_cut(self) -> None:
        """An evaluation has met the bound on an episode's length, for the first time."""
        warnings.warn(CUT_NOTICE, stacklevel=1)

    def save(self, result: Result) -> None:
        """A checkpoint is due."""

    def stop_signal(self) -> int:
        """The number of a signal that asks the run to stop, or 0."""
        return 0


def run_seeds(
    ppo: PPO, seeds: int | Iterable[int], rates: Mapping[str, Any] | None = None, *, chunk_seeds: int = 0
) -> Result:
    """Train seeds on all devices, as the command does. Seed n trains from `jax.random.key(n)`.

    Args:
        seeds: Their number, counting from 0, or the seeds themselves. They may repeat.
        rates: For any of PPO's rates, one value per seed. They are batched in one compilation.
        chunk_seeds: The most seeds that a device runs at once. 0 chooses by the device and its memory.
    """
    listed = seeds if isinstance(seeds, Iterable) else range(require_integer("seeds", seeds))
    numbers = np.array([require_integer("Each seed", seed, 0, 2**31) for seed in listed], np.uint32)
    require_integer("The number of seeds", len(numbers))
    rates = {name: np.asarray(values, float) for name, values in (rates or {}).items()}
    for name, values in rates.items():
        if values.shape != numbers.shape:
            raise InputError(
                f"rates[{name!r}] must have one value for each of {len(numbers)} seeds, got {values.shape}."
            )
        for value in (values.min(), values.max()):
            ppo.config.rates({name: float(value)})
    fleet = SeedSharding(len(numbers), max_group=require_integer("chunk_seeds", chunk_seeds, least=0))
    return Run(Programs(ppo, fleet, rates), numbers, rates).finish()


class Run:
    """Seeds on their way through training, from the start or from an earlier `Result`."""

    def __init__(
        self, programs: Programs, seeds: np.ndarray, rates: Mapping[str, np.ndarray], start: Result | None = None
    ) -> None:
        self.programs, self.fleet, self.config, self.seeds = programs, programs.fleet, programs.ppo.config, seeds
        own_rates, started = {name: np.float32(values) for name, values in rates.items()}, time.perf_counter()
        self.evaluations: list[dict[str, np.ndarray]] = []
        if start is None:
            rows = self.fleet.scatter((seeds.astype(np.uint32), own_rates))
            waves = [self.fleet.offload(programs.init(self.fleet.placed(wave), ())) for wave in rows]
            self.waves = jax.block_until_ready(waves)
            self.updates, self.seconds, self.train_seconds = 0, time.perf_counter() - started, []
        else:
            self.waves = self.fleet.scatter(Carried(start.states, own_rates, start.diagnostics))
            self.updates, self.seconds, self.train_seconds = start.updates, start.seconds, start.train_seconds.tolist()
            self.evaluations = [{name: x[:, n] for name, x in start.metrics.items()} for n in range(len(start.steps))]
        self._stride, self._saved_at, self._cut_reported = 1, time.perf_counter(), False

    def finish(self, observer: Observer | None = None) -> Result:
        """Train to the end. If the observer has a stop signal, save and raise `Stopped`."""
        observer, config = observer or Observer(), self.config
        for due, (_, episodes) in list(zip(config.eval_updates, config.periods, strict=True))[len(self.evaluations) :]:
            while self.updates < due:
                self._advance(min(self._stride, due - self.updates), observer)
            self._evaluate(episodes, observer)
        return self.result()

    def result(self) -> Result:
        carried, rows = self.fleet.gather(self.waves), self.evaluations
        return Result(
            seeds=self.seeds,
            states=carried.state,
            diagnostics=carried.diagnostics,
            metrics={name: np.stack([row[name] for row in rows], axis=1) for name in (rows[0] if rows else ())},
            steps=np.array(self.config.eval_updates[: len(rows)], int) * self.config.batch_size,
            train_seconds=np.array(self.train_seconds),
            seconds=self.seconds,
            compile_seconds=self.programs.compile_seconds,
        )

    def _advance(self, updates: int, observer: Observer) -> None:
        started, waves = time.perf_counter(), self.waves
        for number in range(len(waves)):
            waves[number] = self.programs.advance(self.fleet.placed(waves[number]), (np.int32(updates),))
            waves[number] = self.fleet.offload(waves[number])
            jax.block_until_ready(waves[max(0, number - 1)])  # one wave stays queued, so that no device idles
            observer.advanced((self.updates + updates * number / len(waves)) / self.config.updates)
        jax.block_until_ready(waves[-1])
        now = time.perf_counter()
        elapsed, unsaved, stop = hosts.largest(now - started, now - self._saved_at, observer.stop_signal())
        self.updates, self.seconds = self.updates + updates, self.seconds + elapsed
        fitting = updates * min(_SECONDS_PER_PASS, observer.checkpoint_seconds) / elapsed
        self._stride = max(1, min(16 * self._stride, int(fitting)))
        observer.advanced(self.updates / self.config.updates)
        if stop or unsaved >= observer.checkpoint_seconds:
            self._save(observer, int(stop))

    def _evaluate(self, episodes: int, observer: Observer) -> None:
        outcomes = []
        for wave in self.waves:
            if not observer.stop_signal():  # an evaluation can be long, and a resumed run repeats it
                outcome = self.programs.evaluate(self.fleet.placed(wave), (np.int32(episodes),))
                outcomes.append(jax.block_until_ready(outcome))
        if stop := int(hosts.largest(observer.stop_signal())[0]):
            self._save(observer, stop)
        metrics = self.fleet.gather(outcomes)
        if metrics.pop(CUT_EPISODES).any() and not self._cut_reported:
            self._cut_reported = True
            observer.episodes_cut()
        self.evaluations.append({name: metrics[name] for name in metric_names(metrics)})
        self.train_seconds.append(self.seconds)
        observer.evaluated(self.updates * self.config.batch_size, self.evaluations[-1], self.seconds)

    def _save(self, observer: Observer, stop: int) -> None:
        observer.save(self.result())
        self._saved_at = time.perf_counter()
        if stop:
            raise Stopped(stop)


def metric_names(names: Iterable[str]) -> list[str]:
    """In the order of the columns of metrics.csv."""
    return list(dict.fromkeys(("eval_return", *DIAGNOSTICS, *sorted(names))))
