"""Running a one-seed function with each seed spread over several devices, which may belong to several hosts."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from equijax.runner import hosts
from equijax.runner.sharding import describe_devices, jit_over_seeds
from equijax.support.device_axis import DeviceAxis


class EnvSharding:
    """One mesh of (seeds, devices of a seed) over all processes. It has the members of `SeedSharding`.

    Each device of a seed holds that seed's whole state between calls, so a checkpoint suits any number of devices.
    """

    chunks = group = 1

    def __init__(self, seeds: int, devices: Sequence[Any]) -> None:
        self.seeds = self.rows = seeds
        self.devices = [device for device in devices if device.process_index == jax.process_index()]
        self.devices_of_a_seed = DeviceAxis(len(devices) // seeds)
        mesh = jax.sharding.Mesh(np.reshape(devices, (seeds, -1)), ("seeds", self.devices_of_a_seed.name))
        self._layout = jax.NamedSharding(mesh, jax.P("seeds"))

    @property
    def on_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    def __str__(self) -> str:
        own, processes = describe_devices(self.devices), jax.process_count()
        where = own if processes == 1 else f"{own} in each of {processes} processes"
        return f"{where}, {self.devices_of_a_seed.size} to a seed"

    def scatter(self, tree: Any) -> list[Any]:
        return [tree]

    def placed(self, chunk: Any) -> Any:
        """Every process has the same host arrays, and gives its own devices their rows."""

        def place(x: Any) -> jax.Array:
            return x if isinstance(x, jax.Array) else jax.make_array_from_callback(x.shape, self._layout, x.__getitem__)

        return jax.tree.map(place, chunk)

    def offload(self, chunk: Any) -> Any:
        return chunk

    def gather(self, chunks: list[Any]) -> Any:
        return jax.tree.map(self._whole, chunks[0])

    def jit(self, function: Callable[..., Any], donate: bool = False) -> Any:
        return jit_over_seeds(function, self._layout, 1, donate)

    def _whole(self, array: Any) -> np.ndarray:
        return np.asarray(array) if getattr(array, "is_fully_addressable", True) else hosts.replicated(array)
