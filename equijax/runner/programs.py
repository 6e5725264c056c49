"""PPO's functions, compiled for a fleet whose waves fit in memory."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import proclimits

from equijax.errors import InputError
from equijax.ppo.training import PPO
from equijax.ppo.update import DIAGNOSTICS
from equijax.runner.sharding import SeedSharding
from equijax.support.pytrees import bytes_of
from equijax.support.random_keys import unwrapped, wrapped

_HOST_COPIES = 3
"""Of all seeds' states, while they are saved: the waves, their concatenation and Orbax's buffers."""
_USABLE = 0.8


class Carried(NamedTuple):
    """What a seed carries from one call to the next. Its state is `stripped`."""

    state: Any
    rates: dict[str, Any]
    """Those that differ between seeds."""
    diagnostics: dict[str, Any]
    """Of its latest update."""


class Programs:
    """`init`, `advance` and `evaluate` on waves. Creating them compiles them, again on smaller waves if need be."""

    def __init__(self, ppo: PPO, fleet: SeedSharding, rate_names: Iterable[str] = ()) -> None:
        started, self.ppo = time.perf_counter(), ppo
        self._rates = dict.fromkeys(rate_names, np.zeros(fleet.seeds, np.float32))
        while (shortfall := self._compile(fleet)) > 1:
            if fleet.group == 1:
                raise InputError(
                    f"One seed on each of {fleet} needs more memory than there is. "
                    "Use narrower layers, fewer environments or more minibatches."
                )
            fleet = SeedSharding(fleet.seeds, fleet.devices, max_group=max(1, math.floor(fleet.group / shortfall)))
        self.fleet, self.compile_seconds = fleet, time.perf_counter() - started

    def _compile(self, fleet: SeedSharding) -> float:
        """Returns the memory that a wave needs, as a multiple of what it may use."""
        ppo, like = self.ppo, {}

        def init(row: Any) -> Carried:
            seed, rates = row
            state = ppo.init(jax.random.key(seed))
            like["state"] = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), state)
            return Carried(stripped(state), rates, dict.fromkeys(DIAGNOSTICS, jnp.float32(0)))

        def advance(row: Carried, updates: jax.Array) -> Carried:
            state, diagnostics = ppo.advance(_restored(row.state, like["state"]), updates, row.rates)
            return Carried(stripped(state), row.rates, diagnostics)

        def evaluate(row: Carried, episodes: jax.Array) -> dict[str, jax.Array]:
            return ppo.evaluate(_restored(row.state, like["state"]), episodes) | row.diagnostics

        # XLA compiles without the interpreter's lock, so one program compiles while the next is traced.
        with ThreadPoolExecutor() as pool:
            rows = fleet.scatter((np.zeros(fleet.seeds, np.uint32), self._rates))[0]
            first = fleet.jit(init).lower(fleet.placed(rows), ())
            wave = first.out_info
            wave_bytes = bytes_of(wave)
            host_bytes = require_host_memory(wave_bytes * fleet.waves * jax.process_count())
            jobs = [pool.submit(first.compile)]
            for function in (fleet.jit(advance, donate=True), fleet.jit(evaluate)):
                jobs.append(pool.submit(function.lower(wave, (np.int32(0),)).compile))
        try:
            self.init, self.advance, self.evaluate = (job.result() for job in jobs)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            return 2  # a TPU's compiler refuses what does not fit, so try half the seeds
        scratch = max(job.result().memory_analysis().temp_size_in_bytes for job in jobs)
        return (scratch + wave_bytes / len(fleet.devices)) / (_USABLE * _device_bytes(fleet, host_bytes))


def stripped(state: Any) -> Any:
    """Random keys as their data, which NumPy can hold, and no empty arrays, on which XLA and Orbax fail."""
    return jax.tree.map(lambda x: unwrapped(x) if x.size else None, state)


def _restored(state: Any, like: Any) -> Any:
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


def _device_bytes(fleet: SeedSharding, host_bytes: float) -> float:
    if fleet.on_cpu:
        return host_bytes / len(fleet.devices)
    # Some allocators, such as `platform`, keep no statistics.
    return (fleet.devices[0].memory_stats() or {}).get("bytes_limit", math.inf)
