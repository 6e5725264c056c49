"""Choosing how seeds share the devices."""

from typing import Any

import jax

from equijax.errors import InputError
from equijax.runner.env_sharding import EnvSharding
from equijax.runner.sharding import CPU_GROUP, SeedSharding
from equijax.runner.trainer import Divisible, HostTrainer

Sharding = SeedSharding | EnvSharding


def choose_sharding(
    trainer: Any, seeds: int, chunk_seeds: int = 0, devices_per_seed: int = 0, cpu_group: int = CPU_GROUP
) -> Sharding:
    """Whole seeds on each device, unless `devices_per_seed` or spare devices ask for several devices to a seed.

    The cores of one CPU share a seed by themselves only if its simulator is slow, since they wait for each other at
    every gradient step.
    """
    possible = _possible_counts(trainer, seeds)
    if devices_per_seed > 1 and devices_per_seed not in possible:
        raise InputError(f"Cannot give each of {seeds} seed(s) {devices_per_seed} devices. {_why(trainer, possible)}")
    if possible and not devices_per_seed:
        on_accelerators, idle_hosts = jax.devices()[0].platform != "cpu", seeds < jax.process_count()
        devices_per_seed = possible[-1] if on_accelerators or idle_hosts or trainer.is_slow else 1
    if devices_per_seed > 1:
        each = seeds * devices_per_seed // jax.process_count()
        return EnvSharding(seeds, [device for own in _devices_by_process() for device in own[:each]])
    # On the host, all seeds act in one call.
    return SeedSharding(seeds, None, seeds if isinstance(trainer, HostTrainer) else chunk_seeds, cpu_group)


def _possible_counts(trainer: Any, seeds: int) -> list[int]:
    """The numbers of devices, above 1, that can share a seed while every process uses equally many."""
    if not isinstance(trainer, Divisible):
        return []
    processes = jax.process_count()
    most = processes * min(map(len, _devices_by_process())) // seeds
    return [n for n in range(2, most + 1) if trainer.most_devices % n == 0 and seeds * n % processes == 0]


def _devices_by_process() -> list[list[Any]]:
    return [jax.local_devices(number) for number in range(jax.process_count())]


def _why(trainer: Any, possible: list[int]) -> str:
    if not isinstance(trainer, Divisible):
        return "Only environments that run inside JAX can be divided among devices. Leave out devices_per_seed."
    return (
        f"There are {jax.device_count()} in all, and the number must divide both num_envs and the rows of a minibatch. "
        f"Here devices_per_seed can be {', '.join(map(str, [1, *possible]))}."
    )
