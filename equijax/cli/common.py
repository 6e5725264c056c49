"""What several commands share: exit statuses, and where output goes."""

import contextlib
import os
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from equijax.cli.parsing import CommonFlags
from equijax.errors import InputError
from equijax.runs.run_folder import RunFolder
from equijax.runs.sweep_folder import SweepFolder
from equijax.support.files import expand_home

DONE, FAILED, BAD_INPUT, CANNOT_TELL, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True, kw_only=True)
class JobFlags(CommonFlags):
    """Where a job writes, and which hosts share it."""

    settings: dict[str, Any] = field(default_factory=dict)
    """The settings of a run that were given as flags. Each field of `TrainConfig` has a flag."""
    config: Path | None = None
    """A TOML file of settings, such as the one in an earlier run's folder."""
    out: Path | None = None
    """The folder to write; by default a new one under runs/. Another run is never overwritten."""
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

    def folder_to_resume[Folder: (RunFolder, SweepFolder)](self, kind: type[Folder]) -> Folder | None:
        """The folder of a job that has been started, or None for a new job."""
        if self.resume is None:
            return None
        folder = kind(expand_home(self.resume))
        if self.out is None:
            folder.require_started()
        elif expand_home(self.out).resolve() != folder.path.resolve():
            raise InputError("A resumed run stays in its folder. Leave out --out, or copy the folder first.")
        return folder if folder.is_started else None

    def new_folder(self, title: str) -> Path:
        name = re.sub(r"[^\w-]+", "-", f"{title}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        return expand_home(self.out or Path("runs", name))


@contextlib.contextmanager
def resumable(command: str, folder: RunFolder | SweepFolder) -> Iterator[None]:
    """Say how to continue if the block is interrupted."""
    try:
        yield
    except KeyboardInterrupt as stop:
        if folder.is_started:
            stop.add_note(f"Continue with: equijax {command} --resume {shlex.quote(str(folder.path))}")
        raise
