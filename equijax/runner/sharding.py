"""Running a one-seed function for many seeds on all devices."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import proclimits

from equijax.runner import hosts

CPU_GROUP = 8
"""Seeds vmapped together on one core: enough to share each kernel's launch, few enough to stay in cache."""

_LEVEL = "xla_backend_optimization_level"
"""Above 1, LLVM unrolls these small loops, which doubles compilation and gains nothing.

An option passed to the compiler would silently override the same one in a user's XLA_FLAGS, so theirs comes first.
"""


def use_all_cores() -> None:
    """Make each CPU core a JAX device, unless the user chose a number. Call it before JAX starts its backend."""
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen:
        jax.config.update("jax_num_cpu_devices", usable_cores())


def usable_cores() -> int:
    """The cores that this process may run on, or fewer under a container's or a job's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))


class SeedSharding:
    """Splits this process's share of the seeds into waves of equal size, each sharded over its devices.

    A device vmaps its group of a wave, and one compilation serves every wave. An accelerator takes all its seeds
    in a single wave, unless `max_group` says otherwise.
    """

    def __init__(
        self, seeds: int, devices: Sequence[Any] | None = None, max_group: int | None = None, cpu_group: int = CPU_GROUP
    ) -> None:
        self.seeds, self.share = seeds, math.ceil(seeds / jax.process_count())
        self.devices = list(devices or jax.local_devices())[: self.share]
        per_device = math.ceil(self.share / len(self.devices))
        max_group = max_group or (cpu_group if self.on_cpu else per_device)
        self.waves = math.ceil(per_device / max_group)
        self.group = math.ceil(per_device / self.waves)
        self.sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(self.devices), "seeds"), jax.P("seeds"))

    @property
    def on_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    def __str__(self) -> str:
        first, count, processes = self.devices[0], len(self.devices), jax.process_count()
        cores = "1 CPU core" if count == 1 else f"{count} CPU cores"
        own = cores if self.on_cpu else f"{count} × {first.device_kind}"
        if processes == 1:
            return own
        alike = len({len(jax.local_devices(number)) for number in range(processes)}) == 1
        return f"{own} in {'each' if alike else 'one'} of {processes} processes"

    def scatter(self, tree: Any) -> list[Any]:
        """Host arrays with one row per seed, as waves. Copies of seeds fill the last one."""
        places = np.arange(self.waves * len(self.devices) * self.group).reshape(self.waves, -1)
        rows = (jax.process_index() * self.share + places % self.share) % self.seeds
        return [jax.tree.map(lambda x, wave=wave: x[wave], tree) for wave in rows]

    def placed(self, wave: Any) -> Any:
        """A wave on the devices. With several processes, jit refuses to shard host arrays by itself."""
        return jax.device_put(wave, self.sharding) if jax.process_count() > 1 else wave

    def offload(self, wave: Any) -> Any:
        """A wave between two calls. An accelerator runs several only because it cannot hold them all."""
        return wave if self.on_cpu or self.waves == 1 else jax.device_get(wave)

    def gather(self, waves: list[Any]) -> Any:
        """The waves of all processes, as host arrays with one row per seed."""
        own = jax.tree.map(lambda *parts: np.concatenate(parts)[: self.share], *jax.device_get(waves))
        return jax.tree.map(lambda rows: rows[: self.seeds], hosts.concatenated(own))

    def jit(self, function: Callable[..., Any], donate: bool = False) -> Any:
        """Turn `function(one_seed, *shared)` into the jitted `function(wave, shared)`."""

        # Without this jit, constants become arguments of shard_map, and XLA can crash as it prunes the unused ones.
        @jax.jit
        def on_device(group: Any, shared: tuple[Any, ...]) -> Any:
            if self.group > 1:
                return jax.vmap(lambda seed: function(seed, *shared))(group)
            # A lone seed compiles faster without vmap.
            return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], group), *shared))

        def on_wave(wave: Any, shared: tuple[Any, ...]) -> Any:
            mesh, spec = self.sharding.mesh, self.sharding.spec
            sharded = jax.shard_map(on_device, mesh=mesh, in_specs=(spec, jax.P()), out_specs=spec, check_vma=False)
            return sharded(wave, shared)

        return jax.jit(
            on_wave,
            in_shardings=(self.sharding, None),
            out_shardings=self.sharding,
            donate_argnums=(0,) if donate else (),
            compiler_options={_LEVEL: 1} if self.on_cpu and _LEVEL not in os.environ.get("XLA_FLAGS", "") else None,
        )
