"""Starting JAX for a command."""

import atexit
import gc
import re
import warnings

from equijax.cli.common import JobFlags
from equijax.errors import InputError, require_integer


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
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="tensorflow_probability")
    import jax
    import platformdirs

    from equijax.experiments import fleet, hosts

    fleet.use_all_cores()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("equijax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if job and job.several_hosts:
        hosts.join(job.coordinator, job.num_processes, job.process_id)
