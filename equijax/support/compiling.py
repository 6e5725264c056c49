"""The platform that a program is traced for, and XLA's options for our own programs."""

import os

import jax

_OPTIONS = {
    # Above its first level LLVM unrolls our small loops, which doubles compilation and gains nothing.
    "cpu": {"xla_backend_optimization_level": 1},
    # Merged into one, the two towers' first products can no longer add their biases and activations themselves.
    "gpu": {"xla_gpu_dot_merger_threshold_mb": 0},
}


def for_accelerator() -> bool:
    """Whether what is being traced will run on a GPU or TPU. It chooses between methods that give the same result.

    The mesh of `shard_map` or `jax.set_mesh` decides, or else the default device. jit retraces when either changes.
    """
    device = jax.sharding.get_abstract_mesh().abstract_device or jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) != "cpu"


def compiler_options(platform: str) -> dict[str, int] | None:
    """An option passed to the compiler would silently override the same one in XLA_FLAGS, so a user's comes first."""
    theirs = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in _OPTIONS.get(platform, {}).items() if name not in theirs} or None
