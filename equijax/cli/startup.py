"""Starting JAX for a command."""

import atexit
import gc
import importlib.util
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

from equijax.cli.common import JobFlags
from equijax.errors import InputError, RunError, require_integer
from equijax.support.extras import ignore_warnings_of_libraries


def start_jax(job: JobFlags | None = None) -> None:
    """The process-wide settings that a command may make and a library may not."""
    if job and job.num_processes is not None:
        require_integer("num_processes", job.num_processes)
        require_integer("process_id", job.process_id or 0, least=0, most=job.num_processes - 1)
    if job and job.coordinator is not None and not re.fullmatch(r".+:\d{1,5}", job.coordinator):
        raise InputError(f"--coordinator must be HOST:PORT, got {job.coordinator!r}.")
    # Imports and tracing make millions of objects that all stay alive, so frequent collections find nothing.
    gc.set_threshold(200_000, 50, 1_000)
    atexit.register(gc.freeze)  # likewise the last collections, which take most of a second
    ignore_warnings_of_libraries()
    import jax
    import platformdirs

    from equijax.runner import hosts, sharding

    sharding.use_all_cores()
    cache = jax.config.values["jax_compilation_cache_dir"] or platformdirs.user_cache_dir("equijax")
    # On a GPU, XLA raises if it cannot write its autotuning results there.
    jax.config.update("jax_compilation_cache_dir", cache if "://" in cache or _can_write(Path(cache)) else None)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_traceback_in_locations_limit", 0)  # XLA would copy each operation's traceback in every pass
    if job and job.several_hosts:
        hosts.join(job.coordinator, job.num_processes, job.process_id)
    if _has_gpu_plugin() and not jax.config.values["jax_platforms"]:
        _report_unused_gpu()


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _has_gpu_plugin() -> bool:
    plugins = importlib.util.find_spec("jax_plugins")
    folders = plugins.submodule_search_locations if plugins else []
    return any(module.name.startswith("xla_cuda") for module in pkgutil.iter_modules(folders))


def _report_unused_gpu() -> None:
    import jax

    remedy = (
        "Check that nvidia-smi shows a GPU. With a driver older than 580, or a GPU as old as the V100, install "
        "equijax[cuda12] in place of equijax[cuda]. To choose the CPU, set JAX_PLATFORMS=cpu."
    )
    try:
        backend = jax.default_backend()
    except RuntimeError as error:
        raise RunError(f"JAX cannot start: {str(error).splitlines()[0].rstrip('.')}. {remedy}") from error
    if backend == "cpu":
        print(
            f"JAX's CUDA plugin is installed but found no usable GPU, so this runs on the CPU. {remedy}",
            file=sys.stderr,
        )
