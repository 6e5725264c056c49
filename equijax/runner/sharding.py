"""Running a one-seed function for many seeds on all devices."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from equijax.runner import hosts
from equijax.support.compiling import compiler_options
from equijax.support.cores import usable_cores
from equijax.support.device_axis import ONE_DEVICE
from equijax.support.pytrees import first_row

CPU_GROUP = 8
"""Seeds vmapped together on one core: enough to share each kernel's launch, few enough to stay in cache."""


def use_all_cores() -> None:
    """Make each CPU core a JAX device, unless the user chose a number. Call it before JAX starts its backend."""
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen:
        jax.config.update("jax_num_cpu_devices", usable_cores())


class SeedSharding:
    """Splits this process's share of the seeds into chunks of equal size, each sharded over its devices.

    A device vmaps its group of a chunk, and one compilation serves every chunk. An accelerator takes all its seeds
    in a single chunk, unless `max_group` says otherwise.
    """

    devices_of_a_seed = ONE_DEVICE

    def __init__(
        self, seeds: int, devices: Sequence[Any] | None = None, max_group: int | None = None, cpu_group: int = CPU_GROUP
    ) -> None:
        self.seeds, self.share = seeds, math.ceil(seeds / jax.process_count())
        self.devices = list(devices or jax.local_devices())[: self.share]
        per_device = math.ceil(self.share / len(self.devices))
        max_group = max_group or (cpu_group if self.on_cpu else per_device)
        self.chunks = math.ceil(per_device / max_group)
        self.group = math.ceil(per_device / self.chunks)
        self.rows = self.group * len(self.devices)
        self._layout = jax.NamedSharding(jax.sharding.Mesh(np.array(self.devices), "seeds"), jax.P("seeds"))

    @property
    def on_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    def __str__(self) -> str:
        own, processes = describe_devices(self.devices), jax.process_count()
        if processes == 1:
            return own
        alike = len({len(jax.local_devices(number)) for number in range(processes)}) == 1
        return f"{own} in {'each' if alike else 'one'} of {processes} processes"

    def scatter(self, tree: Any) -> list[Any]:
        """Host arrays with one row per seed, as chunks. Copies of seeds fill the last one."""
        places = np.arange(self.chunks * self.rows).reshape(self.chunks, -1)
        rows = (jax.process_index() * self.share + places % self.share) % self.seeds
        return [jax.tree.map(lambda x, chunk=chunk: x[chunk], tree) for chunk in rows]

    def placed(self, chunk: Any) -> Any:
        """A chunk on the devices. With several processes, jit refuses to shard host arrays by itself."""
        return jax.device_put(chunk, self._layout) if jax.process_count() > 1 else chunk

    def offload(self, chunk: Any) -> Any:
        """Move a chunk to the host between calls, if the accelerator cannot hold all chunks at once."""
        return chunk if self.on_cpu or self.chunks == 1 else jax.device_get(chunk)

    def gather(self, chunks: list[Any]) -> Any:
        """The chunks of all processes, as host arrays with one row per seed."""
        own = jax.tree.map(lambda *parts: np.concatenate(parts)[: self.share], *jax.device_get(chunks))
        return jax.tree.map(lambda rows: rows[: self.seeds], hosts.concatenated(own))

    def jit(self, function: Callable[..., Any], donate: bool = False) -> Any:
        """Turn `function(one_seed, *shared)` into the jitted `function(chunk, shared)`."""
        return jit_over_seeds(function, self._layout, self.group, donate)


def jit_over_seeds(function: Callable[..., Any], layout: Any, group_size: int, donate: bool) -> Any:
    """Each device maps the function over its group of the seeds."""

    # Without this jit, constants become arguments of shard_map, and XLA can crash as it prunes the unused ones.
    @jax.jit
    def on_device(group: Any, shared: tuple[Any, ...]) -> Any:
        if group_size > 1:
            return jax.vmap(lambda seed: function(seed, *shared))(group)
        # A lone seed compiles faster without vmap.
        return jax.tree.map(lambda x: x[None], function(first_row(group), *shared))

    def on_chunk(chunk: Any, shared: tuple[Any, ...]) -> Any:
        mesh, spec = layout.mesh, layout.spec
        sharded = jax.shard_map(on_device, mesh=mesh, in_specs=(spec, jax.P()), out_specs=spec, check_vma=False)
        return sharded(chunk, shared)

    return jax.jit(
        on_chunk,
        in_shardings=(layout, None),
        out_shardings=layout,
        donate_argnums=(0,) if donate else (),
        compiler_options=compiler_options(layout.mesh.devices.flat[0].platform),
    )


def describe_devices(devices: Sequence[Any]) -> str:
    """Such as `2 CPU cores` or `8 × NVIDIA H100`."""
    if devices[0].platform != "cpu":
        return f"{len(devices)} × {devices[0].device_kind}"
    return "1 CPU core" if len(devices) == 1 else f"{len(devices)} CPU cores"
