"""Running a one-seed function for many seeds on all devices."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

CPU_GROUP = 8
"""Seeds vmapped together on one core: enough to share each kernel's launch, few enough to stay in cache."""


def use_all_cores() -> None:
    """Make each CPU core a JAX device, unless the user chose a number. Call it before JAX starts its backend."""
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen:
        jax.config.update(
            "jax_num_cpu_devices", len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        )


class Fleet:
    """Splits seeds into waves of equal size. A wave is sharded over the devices and vmapped on each.

    One compilation serves every wave. An accelerator takes all its seeds in a single one.
    """

    def __init__(
        self, seeds: int, devices: Sequence[Any] | None = None, max_group: int | None = None, cpu_group: int = CPU_GROUP
    ) -> None:
        self.seeds = seeds
        self.devices = list(devices or jax.local_devices())[:seeds]
        self.on_cpu = self.devices[0].platform == "cpu"
        per_device = math.ceil(seeds / len(self.devices))
        max_group = max_group or (cpu_group if self.on_cpu else per_device)
        self.waves = math.ceil(per_device / max_group)
        self.group = math.ceil(per_device / self.waves)
        self.sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(self.devices), "seeds"), jax.P("seeds"))

    def __str__(self) -> str:
        first, count = self.devices[0], len(self.devices)
        return f"{count} CPU core{'s' * (count > 1)}" if self.on_cpu else f"{count} × {first.device_kind}"

    def scatter(self, tree: Any) -> list[Any]:
        """Host arrays with one row per seed, as waves. Copies of seeds fill the last one."""
        rows = np.arange(self.waves * len(self.devices) * self.group).reshape(self.waves, -1) % self.seeds
        return [jax.device_put(jax.tree.map(lambda x, wave=wave: x[wave], tree), self.sharding) for wave in rows]

    def gather(self, waves: list[Any]) -> Any:
        """Waves as host arrays with one row per seed. Random keys become their data."""
        waves = jax.tree.map(
            lambda x: jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x, waves
        )
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self.seeds], *jax.device_get(waves))

    def jit(self, function: Callable[..., Any], donate: bool = False) -> Any:
        """Turn `function(one_seed, *shared)` into the jitted `function(wave, *shared)`."""

        # Without this jit, constants become arguments of shard_map, and XLA can crash as it prunes the unused ones.
        @jax.jit
        def on_device(group: Any, shared: tuple[Any, ...]) -> Any:
            if self.group > 1:
                return jax.vmap(lambda seed: function(seed, *shared))(group)
            # A lone seed compiles faster without vmap.
            return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], group), *shared))

        def on_wave(wave: Any, *shared: Any) -> Any:
            mesh, spec = self.sharding.mesh, self.sharding.spec
            sharded = jax.shard_map(on_device, mesh=mesh, in_specs=(spec, jax.P()), out_specs=spec, check_vma=False)
            return sharded(wave, shared)

        # LLVM's higher levels unroll these small loops, which doubles compilation and gains nothing.
        options = {"xla_backend_optimization_level": 1} if self.on_cpu else None
        donated = (0,) if donate else ()
        return jax.jit(on_wave, out_shardings=self.sharding, donate_argnums=donated, compiler_options=options)
