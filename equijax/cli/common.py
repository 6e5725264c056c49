"""What several commands share: exit statuses, where output goes, and starting JAX."""

import atexit
import contextlib
import gc
import os
import re
import shlex
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from equijax.errors import InputError, require_integer
from equijax.experiments.folders import hint_for_sweep

DONE, FAILED, BAD_INPUT, CANNOT_TELL, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True, kw_only=True)
class JobFlags:
    """Where a job writes, and which hosts share it."""

    config: Path | None = None
    """A TOML file of settings, such as an earlier run's config.toml."""
    out: Path | None = None
    """The folder to write; a new one under runs/ if None. Another run is never overwritten."""
    resume: Path | None = None
    """A folder to continue. If --out names it too, the job is started if need be."""
    distributed: bool = False
    """Share the seeds among the processes of a cluster that JAX detects, such as Slurm's."""
    coordinator: str | None = None
    """HOST:PORT of process 0, for several hosts outside such a cluster."""
    num_processes: int | None = None
    """How many processes share the seeds."""
    process_id: int | None = None
    """This process's number, from 0."""

    @property
    def several_hosts(self) -> bool:
        return self.distributed or any(x is not None for x in (self.coordinator, self.num_processes, self.process_id))

    def folder_to_resume(self, marker: str) -> Path | None:
        """None for a new job. `marker` is the file that a started one has."""
        if self.resume is None:
            return None
        folder = self.resume.expanduser()
        if self.out and self.out.expanduser().resolve() != folder.resolve():
            raise InputError("A resumed run stays in its folder. Leave out --out, or copy the folder first.")
        if not (folder / marker).is_file() and not self.out:
            hint = hint_for_sweep(folder) if marker == "config.toml" else "Check the path."
            raise InputError(f"{folder} has no {marker}, so there is nothing to resume. {hint}")
        return folder if (folder / marker).is_file() else None

    def new_folder(self, title: str) -> Path:
        name = re.sub(r"[^\w-]+", "-", f"{title}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        return (self.out or Path("runs", name)).expanduser()


@contextlib.contextmanager
def resumable(command: str, folder: Path, marker: str) -> Iterator[None]:
    """Say how to continue if the block is interrupted."""
    try:
        yield
    except KeyboardInterrupt as stop:
        if (folder / marker).exists():
            stop.add_note(f"Continue with: equijax {command} --resume {shlex.quote(str(folder))}")
        raise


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
