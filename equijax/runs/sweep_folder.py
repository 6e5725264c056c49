"""A sweep's folder: its grid, its batches' checkpoints, its ranking and its winners' runs. Imports no JAX."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from equijax.errors import InputError
from equijax.runs import formats, layout
from equijax.runs.formats import TaskRecord
from equijax.runs.run_folder import RunFolder, config_text
from equijax.runs.writing import csv_text, locked, read_json, write_if_absent, write_json, write_whole

_CONTENTS = (layout.SWEEP, layout.METRICS, layout.RANKING, layout.BATCHES, layout.CONFIG)


@dataclass(frozen=True)
class SweepFolder:
    """What other packages may ask of a sweep's folder, or write to it. The folder need not exist yet."""

    path: Path

    @property
    def ranking_file(self) -> Path:
        return self.path / layout.RANKING

    @property
    def is_started(self) -> bool:
        return (self.path / layout.SWEEP).is_file()

    @property
    def symmetry_file(self) -> Path:
        """Where a sweep keeps the symmetry that it has discovered."""
        return self.path / layout.SYMMETRY

    def require_started(self) -> None:
        if not self.is_started:
            raise InputError(f"{self.path} has no {layout.SWEEP}, so there is nothing to resume. Check the path.")

    @contextlib.contextmanager
    def claimed(self, is_new: bool) -> Iterator[None]:
        """Keep other processes out of the folder. A new sweep must find all its names free."""
        with locked(self.path):
            if is_new:
                winners = (path.name for path in self.path.glob(f"{layout.BEST}*"))
                layout.require_none_of(self.path, (*_CONTENTS, *winners))
            yield

    def write_checked(self, grid: Any, score: str, identities: list[Any], tasks: Sequence[TaskRecord]) -> None:
        """Record the grid, each combination's settings and each batch's task. From then on it can be resumed."""
        record = {"format_version": formats.FORMAT_VERSION, "grid": grid, "score": score, "settings": identities}
        write_json(self.path / layout.SWEEP, record | {"batches": [task._asdict() for task in tasks]})

    def grid_and_score(self) -> tuple[Any, Any]:
        formats.format_version(self.path)
        record = self._record()
        return record["grid"], record["score"]

    def settings(self) -> list[dict[str, Any]]:
        """What each combination started with. It goes on with those, even if a preset has changed since."""
        return list(map(formats.upgraded_settings, self._record().get("settings", ())))

    def require_same_settings(self, identities: list[Any]) -> None:
        if not formats.matches(identities, self._record().get("settings")):
            raise InputError(
                f"The grid or a symmetry file has changed since the sweep in {self.path} began. Start a new one."
            )

    def tasks(self, batches: int) -> list[TaskRecord]:
        return formats.tasks_of_batches(self._record(), batches)

    def checkpoints(self, batch: int) -> Path:
        return self.path / layout.BATCHES / str(batch)

    def write_ranking(self, rows: Iterable[Iterable[Any]]) -> None:
        write_whole(self.ranking_file, csv_text(rows))

    def winner(self, method: Sequence[str] = ()) -> RunFolder:
        """The run of the best combination of all, or of those with one environment or network."""
        return RunFolder(self.path / re.sub(r"[^\w-]+", "-", "-".join([layout.BEST, *method])))

    def config_of(self, winner: RunFolder) -> Path:
        return self.path / f"{winner.path.name}.toml"

    def write_configs(self, winner: RunFolder, settings: dict[str, Any], is_best_of_all: bool) -> None:
        """Write a winner's settings beside its run. Once that has started, a file that the user edited is kept."""
        for path in {self.config_of(winner), self.config_of(self.winner() if is_best_of_all else winner)}:
            if not (winner.is_started and path.exists()):
                write_if_absent(path, config_text(settings))

    def _record(self) -> dict[str, Any]:
        return read_json(self.path / layout.SWEEP)
