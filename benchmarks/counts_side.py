"""Compile one update for an H100 that is not there, and print its counts as JSON. It needs JAX's CUDA plugin.

counts_side.py equijax|rejax JSON
"""

import json
import math
import re
import sys
from collections import Counter
from typing import Any

import jax
from jax.experimental import topologies

H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 13 }
dnn_version_info { major: 9 minor: 12 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  device_memory_size: 85049802752  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
}
"""
"""The SXM card, as XLA describes it."""

_INSTRUCTION = re.compile(r"%(?P<name>\S+) = (?P<result>.*?) (?P<opcode>[\w-]+)\(")
_KERNELS = {"fusion", "custom-call", "copy", "sort"}


def counts_in(hlo: str) -> Counter:
    """A loop counts as often as it runs, or once if that is unknown. An update in place writes nothing new."""
    computations: dict[str, list[str]] = {}
    for line in hlo.splitlines():
        if line.startswith(("%", "ENTRY")):
            body = computations[line.split()[0]] = []
        elif _INSTRUCTION.search(line):
            body.append(line)

    def total(name: str) -> Counter:
        counts = Counter()
        for line in computations[name]:
            name, result, opcode = _INSTRUCTION.search(line).groups()
            if opcode in _KERNELS:
                counts.update(launches=1, bytes=0 if re.search("dynamic.update.slice", name) else _bytes_of(result))
            elif opcode in ("while", "call"):
                trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
                inner = total(re.search(r"(?:body|to_apply)=([^\s,]+)", line)[1])
                counts.update({key: value * int(trips[1] if trips else 1) for key, value in inner.items()})
                counts.update(unbounded=int(opcode == "while" and not trips))
            counts.update(conditionals=int(opcode == "conditional"), unbounded=0)
        return counts

    return total("ENTRY")


def _bytes_of(result: str) -> int:
    arrays = re.findall(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]", result)
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", shape))) for bits, shape in arrays)


def cards(count: int) -> list[Any]:
    return topologies.get_topology_desc("h100", "cuda", target_config=H100, topology=f"1x1x{count}").devices


def lowered_by_equijax(settings: dict) -> Any:
    """As the command would, with its sharding and its compiler's options."""
    from equijax.experiments.config import resolve
    from equijax.experiments.setup import set_up
    from equijax.runner.env_sharding import EnvSharding
    from equijax.runner.sharding import SeedSharding

    config = resolve(**settings)
    ppo, devices = set_up(config).ppo, cards(config.devices_per_seed or 1)
    sharding = (EnvSharding if config.devices_per_seed else SeedSharding)(config.seeds, devices)
    states = jax.eval_shape(jax.vmap(ppo.init), jax.random.split(jax.random.key(0), config.seeds))
    ppo = ppo.on_devices(sharding.devices_of_a_seed)
    return sharding.jit(lambda state: ppo.advance(state, 1), donate=True).lower(states, ())


def lowered_by_rejax(settings: dict) -> Any:
    from rejax_side import at_equal_work

    ppo = at_equal_work(settings)
    states = jax.eval_shape(jax.vmap(ppo.init_state), jax.random.split(jax.random.key(0), settings["seeds"]))
    on_card = jax.sharding.SingleDeviceSharding(cards(1)[0])
    return jax.jit(jax.vmap(ppo.train_iteration), in_shardings=on_card, donate_argnums=0).lower(states)


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    lowered = {"equijax": lowered_by_equijax, "rejax": lowered_by_rejax}[sys.argv[1]](json.loads(sys.argv[2]))
    print(json.dumps(counts_in(lowered.compile({"xla_gpu_autotune_level": 0}).as_text())))
