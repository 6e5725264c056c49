"""What several commands share: exit statuses, and where output goes."""

import contextlib
import os
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from equijax.cli.parsing import CommonFlags
from equijax.errors import InputError
from equijax.runs.folders import hint_for_sweep
from equijax.support.files import expand_home

DONE, FAILED, BAD_INPUT, CANNOT_TELL, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True, kw_only=True)
class JobFlags(CommonFlags):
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
        folder = expand_home(self.resume)
        if self.out and expand_home(self.out).resolve() != folder.resolve():
            raise InputError("A resumed run stays in its folder. Leave out --out, or copy the folder first.")
        if not (folder / marker).is_file() and not self.out:
            hint = hint_for_sweep(folder) if marker == "config.toml" else "Check the path."
            raise InputError(f"{folder} has no {marker}, so there is nothing to resume. {hint}")
        return folder if (folder / marker).is_file() else None

    def new_folder(self, title: str) -> Path:
        name = re.sub(r"[^\w-]+", "-", f"{title}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        return expand_home(self.out or Path("runs", name))


@contextlib.contextmanager
def resumable(command: str, folder: Path, marker: str) -> Iterator[None]:
    """Say how to continue if the block is interrupted."""
    try:
        yield
    except KeyboardInterrupt as stop:
        if (folder / marker).exists():
            stop.add_note(f"Continue with: equijax {command} --resume {shlex.quote(str(folder))}")
        raise
