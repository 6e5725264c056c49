"""Training many seeds in step with each other, so that they can be evaluated, saved and stopped together."""

import contextlib
import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import numpy as np

from equijax.errors import InputError, require_integer
from equijax.runner import hosts
from equijax.runner.best import Best, improved
from equijax.runner.host_programs import HostPrograms
from equijax.runner.placement import choose_sharding
from equijax.runner.programs import Carried, Programs
from equijax.runner.result import Result
from equijax.runner.signals import Stopped
from equijax.runner.trainer import EVAL_RETURN, HoldsPolicy, HostTrainer, Trainer, metric_names
from equijax.support.names import CUT_EPISODES

Callback = Callable[[int, dict[str, np.ndarray]], object]
"""Called after each evaluation with its step and its metrics, which hold one entry per seed and include `seed`."""

_SECONDS_PER_PASS = 2.0
"""All seeds advance about this long between two chances to save or stop. It changes no result."""


class Observer:
    """Follows a run, saves it, and may stop it. This base class only warns of episodes that were cut short.

    With several processes, `started`, `evaluated` and `save` are called in the first alone, so they may write files.
    """

    checkpoint_seconds: float = math.inf

    def started(self, start: Result | None) -> None:
        """Training begins, or continues from an earlier result."""

    def advanced(self, fraction: float) -> None:
        """This fraction of all updates is done."""

    def evaluated(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        """An evaluation has ended. Each metric has one entry per seed."""

    def episodes_cut(self) -> None:
        """An evaluation has met the bound on an episode's length, for the first time."""
        warnings.warn(
            "Some episodes did not end, so evaluation cut them short and counts their rewards so far. "
            "Check that the environment has a time limit, and that each step counts towards it.",
            stacklevel=1,
        )

    def notify(self, text: str) -> None:
        """Something has gone wrong with one of this process's seeds, and the run goes on."""
        warnings.warn(text, stacklevel=1)

    def save(self, result: Result, is_final: bool) -> None:
        """A checkpoint is due, because its time has come, the run is stopping, or the run has ended."""

    def stop_signal(self) -> int:
        """The number of a signal that asks the run to stop, or 0."""
        return 0


def run_seeds(
    ppo: Trainer,
    seeds: int | Iterable[int],
    rates: Mapping[str, Any] | None = None,
    *,
    chunk_seeds: int = 0,
    devices_per_seed: int = 0,
    callback: Callback | None = None,
) -> Result:
    """Train seeds on all devices, as the command does. Seed n trains from `jax.random.key(n)`.

    Args:
        ppo: A trainer, as from `make_ppo`.
        seeds: Their number, counting from 0, or the seeds themselves. They may repeat.
        rates: For any of the trainer's hyperparameters, such as `lr`, one value per seed. They share one compilation.
        chunk_seeds: The most seeds that a device runs at once. 0 chooses by the device and its memory.
        devices_per_seed: How many devices share each seed's environments. 0 chooses, and uses spare accelerators.
        callback: Called after each evaluation as `callback(step, metrics)`. Each metric is (seeds,), as is `seed`.

    Returns:
        A `Result`. Its `metrics` have the shape (seeds, evaluations), `steps` (evaluations,) and `final_returns`
        (seeds,). Its `states` have one row per seed. Nothing is written to disk.

    Example:
        >>> import equijax as ej
        >>> env, params = ej.make_env("CartPole-v1")
        >>> network = ej.ActorCritic(None, env.action_space(params), kind="mlp", hidden=())
        >>> ppo = ej.make_ppo(env, params, network, ej.PPOConfig(steps=128))
        >>> run_seeds(ppo, [0, 0], rates={"lr": [0.001, 0.01]}).metrics["eval_return"].shape
        (2, 1)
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
    for name, value in (("chunk_seeds", chunk_seeds), ("devices_per_seed", devices_per_seed)):
        require_integer(name, value, least=0)
    require_callback(callback)
    sharding = choose_sharding(ppo, len(numbers), chunk_seeds, devices_per_seed)
    return Run(compile_programs(ppo, sharding, rates), numbers, rates).finish(callback=callback)


def require_callback(callback: object) -> None:
    """Refuse at once what would fail at the first evaluation."""
    try:
        if callback is not None:
            inspect.signature(callback).bind(0, {})  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"callback must be a function of (step, metrics), got {callback!r}.") from None
    except ValueError:  # a function that is written in C may have no signature
        pass


def compile_programs(trainer: Trainer, sharding: Any, rate_names: Iterable[str]) -> Programs | HostPrograms:
    return (HostPrograms if isinstance(trainer, HostTrainer) else Programs)(trainer, sharding, rate_names)


class Run:
    """Seeds on their way through training, from the start or from an earlier `Result`.

    `inherit` changes the first states, which it gets on the host with one row per seed. To `keep_best`, the states
    must be `HoldsPolicy`.
    """

    def __init__(
        self,
        programs: Programs | HostPrograms,
        seeds: np.ndarray,
        rates: Mapping[str, np.ndarray],
        start: Result | None = None,
        inherit: Callable[[Any], Any] | None = None,
        keep_best: bool = False,
    ) -> None:
        self.programs, self.sharding, self.schedule = programs, programs.sharding, programs.trainer.config
        self.seeds, self._start, self._keeps_best, self.best = seeds, start, keep_best, start.best if start else None
        own_rates, started = {name: np.float32(values) for name, values in rates.items()}, time.perf_counter()
        self.evaluations: list[dict[str, np.ndarray]] = []
        if start is None:
            rows = self.sharding.scatter((seeds.astype(np.uint32), own_rates))
            chunks = [self.sharding.offload(programs.init(self.sharding.placed(chunk), ())) for chunk in rows]
            self.chunks = self._with_states(chunks, inherit) if inherit else jax.block_until_ready(chunks)
            self.updates, self.seconds, self.steps, self.train_seconds = 0, time.perf_counter() - started, [], []
        else:
            self.chunks = self.sharding.scatter(Carried(start.states, own_rates, start.diagnostics))
            self.updates, self.seconds = start.updates, start.seconds
            self.steps, self.train_seconds = start.steps.tolist(), start.train_seconds.tolist()
            self.evaluations = [{name: x[:, n] for name, x in start.metrics.items()} for n in range(len(start.steps))]
        self._updates_per_pass, self._saved_at, self._cut_reported = 1, time.perf_counter(), False

    def finish(self, observer: Observer | None = None, callback: Callback | None = None) -> Result:
        """Train to the end. If the observer has a stop signal, save and raise `Stopped`."""
        observer = observer or Observer()
        hosts.on_first(observer.started, self._start)
        schedule, evaluated = self.schedule, max(self.steps, default=-1)
        planned = zip(schedule.eval_updates, schedule.periods, strict=True)
        remaining = [(due, episodes) for due, (_, episodes) in planned if due * schedule.batch_size > evaluated]
        with contextlib.ExitStack() as stack:
            with hosts.together():
                stack.enter_context(self.programs.running(self.seeds, self.updates, observer))
            for due, episodes in remaining:
                while self.updates < due:
                    self._advance(min(self._updates_per_pass, due - self.updates), observer)
                self._evaluate(episodes, observer)
                if callback:
                    self._call(callback, observer)
        # Also the last save obeys a signal, so that a sweep does not go on to its next batch.
        return self._save(observer, is_final=True)

    def result(self) -> Result:
        carried, rows = self.sharding.gather(self.chunks), self.evaluations
        return Result(
            seeds=self.seeds,
            states=carried.state,
            diagnostics=carried.diagnostics,
            metrics={name: np.stack([row[name] for row in rows], axis=1) for name in (rows[0] if rows else ())},
            steps=np.array(self.steps, int),
            train_seconds=np.array(self.train_seconds),
            updates=self.updates,
            seconds=self.seconds,
            compile_seconds=self.programs.compile_seconds,
            best=self.best,
        )

    def _advance(self, updates: int, observer: Observer) -> None:
        started, chunks = time.perf_counter(), self.chunks
        with hosts.together():  # an environment on the host may fail in one process alone
            for number in range(len(chunks)):
                chunks[number] = self.programs.advance(self.sharding.placed(chunks[number]), (np.int32(updates),))
                chunks[number] = self.sharding.offload(chunks[number])
                jax.block_until_ready(chunks[max(0, number - 1)])  # one chunk stays queued, so that no device idles
                observer.advanced((self.updates + updates * number / len(chunks)) / self.schedule.updates)
            jax.block_until_ready(chunks[-1])
        now = time.perf_counter()
        elapsed, unsaved, stop = hosts.largest(now - started, now - self._saved_at, observer.stop_signal())
        self.updates, self.seconds = self.updates + updates, self.seconds + elapsed
        # The next pass makes as many updates as fit in its time, but at most 16 times as many as this one could.
        fitting = updates * min(_SECONDS_PER_PASS, observer.checkpoint_seconds) / elapsed
        self._updates_per_pass = max(1, min(16 * self._updates_per_pass, int(fitting)))
        observer.advanced(self.updates / self.schedule.updates)
        if stop or unsaved >= observer.checkpoint_seconds:
            self._save(observer)

    def _evaluate(self, episodes: int, observer: Observer) -> None:
        metrics, step = self._played(self.chunks, episodes, observer), self.updates * self.schedule.batch_size
        if self._keeps_best:
            self.best = self._best_after(step, metrics[EVAL_RETURN], episodes, observer)
        self.evaluations.append({name: metrics[name] for name in metric_names(self.programs.trainer, metrics)})
        self.steps.append(step)
        self.train_seconds.append(self.seconds)
        hosts.on_first(observer.evaluated, step, self.evaluations[-1], self.seconds)

    def _played(self, chunks: list[Any], episodes: int, observer: Observer) -> dict[str, np.ndarray]:
        outcomes = []
        with hosts.together():
            for chunk in chunks:
                if not observer.stop_signal():  # an evaluation can be long, and a resumed run repeats it
                    outcome = self.programs.evaluate(self.sharding.placed(chunk), (np.int32(episodes),))
                    outcomes.append(jax.block_until_ready(outcome))
        if hosts.largest(observer.stop_signal())[0]:
            self._save(observer)
        metrics = self.sharding.gather(outcomes)
        if np.any(metrics.pop(CUT_EPISODES, 0)) and not self._cut_reported:
            self._cut_reported = True
            observer.episodes_cut()
        return metrics

    def _best_after(self, step: int, returns: np.ndarray, episodes: int, observer: Observer) -> Best:
        """The best policies after an evaluation. After the last, they play further episodes."""
        states: list[HoldsPolicy] = [chunk.state for chunk in self.chunks]
        best = improved(self.best, self.sharding.gather([own.learned() for own in states]), step, returns)
        if self.updates < self.schedule.updates:
            return best
        if self.best is None:  # a lone evaluation has selected nothing, so its return is fair
            return best._replace(returns=returns)
        chunks = self._with_states(self.chunks, lambda states: states.replaying(best.learned))
        return best._replace(returns=self._played(chunks, episodes, observer)[EVAL_RETURN])

    def _with_states(self, chunks: list[Any], change: Callable[[Any], Any]) -> list[Any]:
        carried = self.sharding.gather(chunks)
        return self.sharding.scatter(carried._replace(state=change(carried.state)))

    def _call(self, callback: Callback, observer: Observer) -> None:
        """It gets copies, so that it cannot change the run. If it raises, the run is saved first."""
        metrics = {name: values.copy() for name, values in {"seed": self.seeds, **self.evaluations[-1]}.items()}
        try:
            hosts.on_first(callback, self.updates * self.schedule.batch_size, metrics)
        except Exception:
            self._save(observer)
            raise

    def _save(self, observer: Observer, is_final: bool = False) -> Result:
        """Let the observer save, and then raise `Stopped` if any process has had a signal."""
        result = self.result()
        hosts.on_first(observer.save, result, is_final)
        self._saved_at = time.perf_counter()
        if stop := int(hosts.largest(observer.stop_signal())[0]):
            raise Stopped(stop)
        return result
