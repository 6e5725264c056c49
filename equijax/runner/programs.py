"""A trainer's functions, compiled for chunks of seeds that fit in memory."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import proclimits

from equijax.errors import InputError
from equijax.runner.placement import Sharding
from equijax.runner.sharding import SeedSharding
from equijax.runner.trainer import Divisible, Trainer
from equijax.support.pytrees import bytes_of
from equijax.support.random_keys import unwrapped, wrapped

_HOST_COPIES = 3
"""A save holds all seeds' states three times: as the chunks, their concatenation and Orbax's buffers."""
_USABLE = 0.8
"""The share of a device's memory that a chunk may fill."""


class Carried(NamedTuple):
    """What a seed carries from one call to the next. Its state is `stripped`."""

    state: Any
    rates: dict[str, Any]
    """This seed's value of each hyperparameter that differs between seeds."""
    diagnostics: dict[str, Any]
    """The metrics of this seed's latest update."""


class Programs:
    """A trainer's `init`, `advance` and `evaluate`, compiled. If a chunk does not fit, smaller ones are tried."""

    def __init__(self, trainer: Trainer, sharding: Sharding, rate_names: Iterable[str] = ()) -> None:
        started, self.trainer = time.perf_counter(), trainer
        self._rates = dict.fromkeys(rate_names, np.zeros(sharding.seeds, np.float32))
        while (shortfall := self._compile(sharding)) > 1:
            if sharding.group == 1:
                raise InputError(
                    f"One seed on each of {sharding} needs more memory than there is. "
                    "Use narrower layers, fewer environments or more minibatches."
                )
            fitting = max(1, math.floor(sharding.group / shortfall))
            sharding = SeedSharding(sharding.seeds, sharding.devices, max_group=fitting)
        self.sharding, self.compile_seconds = sharding, time.perf_counter() - started

    def running(self, seeds: np.ndarray, updates: int, observer: Any) -> AbstractContextManager[None]:
        """Compiled programs hold nothing that must be opened or closed."""
        return nullcontext()

    def _compile(self, sharding: Sharding) -> float:
        """Returns the memory that a chunk needs, as a multiple of what it may use."""
        trainer, like = self.trainer, {}
        if sharding.devices_of_a_seed.size > 1:
            assert isinstance(trainer, Divisible)
            trainer = trainer.on_devices(sharding.devices_of_a_seed)

        def init(row: Any) -> Carried:
            first, like["state"] = first_carried(trainer, *row)
            return first

        def advance(row: Carried, updates: jax.Array) -> Carried:
            state, diagnostics = trainer.advance(restored(row.state, like["state"]), updates, row.rates)
            return Carried(stripped(state), row.rates, diagnostics)

        def evaluate(row: Carried, episodes: jax.Array) -> dict[str, jax.Array]:
            return trainer.evaluate(restored(row.state, like["state"]), episodes) | row.diagnostics

        # XLA compiles without the interpreter's lock, so one program compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            rows = sharding.scatter((np.zeros(sharding.seeds, np.uint32), self._rates))[0]
            first = sharding.jit(init).lower(sharding.placed(rows), ())
            chunk = first.out_info
            chunk_bytes = bytes_of(chunk)
            host_bytes = require_host_memory(chunk_bytes // sharding.rows * sharding.seeds)
            jobs = [pool.submit(first.compile)]
            for function in (sharding.jit(advance, donate=True), sharding.jit(evaluate)):
                jobs.append(pool.submit(function.lower(chunk, (np.int32(0),)).compile))
        try:
            self.init, self.advance, self.evaluate = (job.result() for job in jobs)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            return 2  # a TPU's compiler refuses what does not fit, so try half the seeds
        scratch = max(job.result().memory_analysis().temp_size_in_bytes for job in jobs)
        return (scratch + chunk_bytes * sharding.group / sharding.rows) / (
            _USABLE * _device_bytes(sharding, host_bytes)
        )


def first_carried(trainer: Trainer, seed: jax.Array, rates: dict[str, Any]) -> tuple[Carried, Any]:
    """What a seed starts from, and the shapes of its state before it is `stripped`."""
    state, unknown = trainer.init(jax.random.key(seed)), jnp.float32(jnp.nan)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), state)
    return Carried(stripped(state), rates, dict.fromkeys(trainer.diagnostic_names, unknown)), shapes


def stripped(state: Any) -> Any:
    """The state as NumPy and Orbax can hold it: random keys become their data, and empty arrays become None."""
    return jax.tree.map(lambda x: unwrapped(x) if x.size else None, state)


def restored(state: Any, like: Any) -> Any:
    return jax.tree.map(lambda own, x: wrapped(x, own) if own.size else jnp.zeros_like(own), like, state)


def require_host_memory(state_bytes: int) -> float:
    """Returns the bytes that all seeds' states leave free, of the job's quota or else of the machine's memory."""
    quota = proclimits.get_memory_budget()
    needed, total = (
        _HOST_COPIES * state_bytes,
        quota.limit if quota else proclimits.get_machine_memory_bytes() or math.inf,
    )
    if needed >= total:
        raise InputError(
            f"The states of these seeds need about {needed / 2**30:,.1f} GiB of memory, and this process may use "
            f"{total / 2**30:,.1f}. Use narrower layers, or split the seeds over several runs with --seed."
        )
    return total - state_bytes


def _device_bytes(sharding: Sharding, host_bytes: float) -> float:
    if sharding.on_cpu:
        return host_bytes / len(sharding.devices)
    # Some allocators, such as `platform`, keep no statistics.
    return (sharding.devices[0].memory_stats() or {}).get("bytes_limit", math.inf)
