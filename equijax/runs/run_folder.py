"""A run's folder, from its settings to its summary. Imports no JAX, so that a run can start before the slow imports."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from equijax.errors import InputError
from equijax.runs import formats, layout
from equijax.runs.formats import TaskRecord
from equijax.runs.writing import json_text, locked, write_if_absent, write_json
from equijax.support.files import expand_home, first_free, write_picture

_BEFORE_CHECKPOINTS = (layout.NETWORK, layout.METRICS, layout.TIMING)
_WRITTEN_LATER = (*_BEFORE_CHECKPOINTS, layout.CHECKPOINTS, layout.EVENTS, layout.CURVE, layout.SUMMARY)


class NewRun(NamedTuple):
    """What a run writes before anything else."""

    settings: dict[str, Any]
    """Every setting, for the config file. Its `symmetry` is the path of the user's file, or empty."""
    identity: dict[str, Any]
    """The settings that a resumed run is held to. Its `symmetry` is that file's text."""


@dataclass(frozen=True)
class RunFolder:
    """What other packages may ask of a run's folder, or write to it. The folder need not exist yet."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / layout.CONFIG

    @property
    def network_file(self) -> Path:
        return self.path / layout.NETWORK

    @property
    def checkpoints(self) -> Path:
        return self.path / layout.CHECKPOINTS

    @property
    def is_started(self) -> bool:
        return self.config_file.is_file()

    @property
    def is_checked(self) -> bool:
        """False for a run that was killed before its symmetry's check had ended."""
        return self.network_file.exists()

    @property
    def is_finished(self) -> bool:
        return (self.path / layout.SUMMARY).exists()

    @property
    def has_event_files(self) -> bool:
        return (self.path / layout.EVENTS).is_dir()

    def require_started(self) -> None:
        if not self.is_started:
            raise InputError(
                f"{self.path} holds no run: it has no {layout.CONFIG}, so there is nothing to resume or to load. "
                f"{layout.hint_for_sweep(self.path)}"
            )

    def require_free(self) -> None:
        """Refuse a folder in which a new run could not start."""
        layout.require_none_of(self.path, (layout.CONFIG, layout.SWEEP, *_WRITTEN_LATER))

    def require_resumable(self) -> None:
        if not formats.has_resumable_checkpoints(self.path) and self.is_finished:
            raise InputError(f"The run in {self.path} is finished, so there is nothing to resume.")

    @contextlib.contextmanager
    def claimed(self, new: NewRun | None) -> Iterator[None]:
        """Keep other processes out of the folder, and write the settings if the run is new."""
        with locked(self.path), self._starting(new) if new else contextlib.nullcontext():
            yield

    def identity(self) -> dict[str, Any]:
        """The settings that the run started with, and is held to."""
        return formats.read_run_record(self.path).get("settings", {})

    def task(self) -> TaskRecord:
        return formats.task_in(formats.read_run_record(self.path) if (self.path / layout.RUN).exists() else {})

    def network_record(self) -> dict[str, Any]:
        return formats.read_network_record(self.network_file)

    def write_checked(self, identity: dict[str, Any], task: TaskRecord, network_record: dict[str, Any]) -> None:
        """Record what the check found. The network comes last, so it marks a run that has been checked."""
        write_json(self.path / layout.RUN, _run_record(identity) | task._asdict())
        write_json(self.network_file, network_record)

    def write_finished(self, curve: bytes, summary: dict[str, Any]) -> None:
        """Write the learning curve's PNG. The summary comes last, so it marks a finished run."""
        write_picture(first_free(self.path / layout.CURVE), curve)  # the user may have drawn one of that name
        write_json(self.path / layout.SUMMARY, {"format_version": formats.format_version(self.path), **summary})

    def episode_file(self, seed: int, *variants: str) -> Path:
        """A free name for the GIF of an episode."""
        return first_free(self.path / f"{'-'.join([f'episode-seed{seed}', *variants])}.gif")

    def robustness_file(self) -> Path:
        """A free name for the table of returns under several parameters."""
        return first_free(self.path / layout.ROBUSTNESS)

    @contextlib.contextmanager
    def _starting(self, new: NewRun) -> Iterator[None]:
        """Write a new run's settings. If it then fails before its first checkpoint, they are taken back."""
        self.require_free()
        texts, symmetry = {}, new.settings["symmetry"]
        # The folder keeps a copy, so that the run can be repeated from it alone. The user's file may be that copy.
        if symmetry and expand_home(symmetry).resolve() != self.path.resolve() / layout.SYMMETRY:
            texts[layout.SYMMETRY] = new.identity["symmetry"]
        texts[layout.RUN] = json_text(_run_record(new.identity))
        # Last, because it marks a folder that can be resumed.
        texts[layout.CONFIG] = config_text(new.settings | {"symmetry": layout.SYMMETRY if symmetry else ""})
        written: list[str] = []
        try:
            for name, text in texts.items():
                if write_if_absent(self.path / name, text):  # a start that was killed may have written it already
                    written.append(name)
            yield
        except Exception:
            if not self.checkpoints.exists():
                for name in (*_BEFORE_CHECKPOINTS, *reversed(written)):
                    (self.path / name).unlink(missing_ok=True)
                shutil.rmtree(self.path / layout.EVENTS, ignore_errors=True)
            raise


def config_text(settings: dict[str, Any]) -> str:
    """The settings as a config file. TOML has no None, so such settings are left out."""
    return tomli_w.dumps({name: value for name, value in settings.items() if value is not None})


def _run_record(identity: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": formats.FORMAT_VERSION, "settings": identity}
