"""A trainer whose environments step on the host, behind the members that `Programs` has."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from equijax.runner.programs import Carried, first_carried, require_host_memory, restored, stripped
from equijax.runner.sharding import SeedSharding
from equijax.support.pytrees import bytes_of


class HostPrograms:
    """All of this process's seeds are one chunk."""

    def __init__(self, trainer: Any, sharding: SeedSharding, rate_names: Iterable[str] = ()) -> None:
        started, self.trainer, self.sharding = time.perf_counter(), trainer, sharding
        rates = dict.fromkeys(rate_names, np.float32(0))
        jobs: list[Future[Any]] = []

        def compile(function: Callable[..., Any], *shapes: Any) -> Callable[..., Any]:
            rows = jax.tree.map(lambda x: jax.ShapeDtypeStruct((sharding.rows, *x.shape), x.dtype), shapes)
            job = pool.submit(sharding.jit(lambda own: function(*own)).lower(rows, ()).compile)
            jobs.append(job)
            return lambda *arguments: job.result()(sharding.placed(arguments), ())

        def init(seed: jax.Array, rates: Any) -> Carried:
            first, like["state"] = first_carried(trainer, seed, rates)
            require_host_memory(bytes_of(like["state"]) * sharding.seeds)
            return first

        like: dict[str, Any] = {}
        # XLA compiles without the interpreter's lock, so one program compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            self._init = compile(init, np.uint32(0), rates)
            state = like["state"]
            self._loop = trainer.on_host(state, sharding.share, rates, compile)
            self._strip = compile(stripped, state)
            self._restore = compile(lambda own: restored(own, state), jax.eval_shape(stripped, state))
        for job in jobs:
            job.result()
        self.compile_seconds = time.perf_counter() - started

    @contextlib.contextmanager
    def running(self, seeds: np.ndarray, updates: int, observer: Any) -> Iterator[None]:
        """Hold this process's environments. The time that starting them takes counts as compilation."""
        started, own = time.perf_counter(), self.sharding.scatter(seeds)[0][: self.sharding.share]
        with self._loop.running(own, self.sharding.rows, updates, observer):
            self.compile_seconds += time.perf_counter() - started
            yield

    def init(self, rows: Any, _: tuple[()]) -> Carried:
        return self._init(*rows)

    def advance(self, chunk: Carried, shared: tuple[Any]) -> Carried:
        states, diagnostics = self._loop.advance(self._restore(chunk.state), int(shared[0]), chunk.rates)
        return Carried(self._strip(states), chunk.rates, diagnostics)

    def evaluate(self, chunk: Carried, shared: tuple[Any]) -> dict[str, Any]:
        return {**self._loop.evaluate(self._restore(chunk.state), int(shared[0])), **chunk.diagnostics}
