"""A run's metrics as TensorBoard's event files, with one folder for each seed. Imports no JAX."""

import struct
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import google_crc32c
import numpy as np
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from equijax.runs import layout
from equijax.runs.run_folder import RunFolder
from equijax.runs.writing import write_whole, writing

if TYPE_CHECKING:
    from equijax.runner.result import Result

_NAME = "events.out.tfevents.{}.equijax"


class EventFiles:
    """It has the methods of `RunTables`. tensorboardX's own writer would hold a file and a thread for every seed."""

    def __init__(self, folder: RunFolder, seeds: np.ndarray) -> None:
        # A TensorBoard that is running reads on from where it was, so each start needs a name that sorts later.
        name = _NAME.format(f"{time.time():.6f}")
        self._files = [Path(folder.path, layout.EVENTS, f"seed-{seed}", name) for seed in seeds]

    def rewrite(self, result: "Result | None") -> None:
        """Hold exactly a result's evaluations, so that no step after a checkpoint appears twice."""
        start = time.time() - (result.seconds if result else 0)
        restart = SessionLog(status=SessionLog.START)  # it makes a running TensorBoard forget the earlier file
        for row, file in enumerate(self._files):
            events = [Event(wall_time=start, file_version="brain.Event:2"), Event(wall_time=start, session_log=restart)]
            for column, step in enumerate(result.steps if result else ()):
                assert result is not None
                values = {name: own[row, column] for name, own in result.metrics.items()}
                events.append(_event(start + result.train_seconds[column], step, values))
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                for earlier in file.parent.glob(_NAME.format("*")):
                    earlier.unlink()
            write_whole(file, _records(events))

    def append(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        for row, file in enumerate(self._files):
            with writing(file), file.open("ab") as opened:
                opened.write(_records([_event(time.time(), step, {name: own[row] for name, own in metrics.items()})]))


def _event(wall_time: float, step: int, values: dict[str, float]) -> Event:
    known = [Summary.Value(tag=name, simple_value=value) for name, value in values.items() if not np.isnan(value)]
    return Event(wall_time=wall_time, step=step, summary=Summary(value=known))


def _records(events: Iterable[Event]) -> bytes:
    """TFRecords: the length and then the content, each followed by its checksum."""
    contents = (event.SerializeToString() for event in events)
    parts = (part for content in contents for part in (struct.pack("<Q", len(content)), content))
    return b"".join(part + _checksum(part) for part in parts)


def _checksum(part: bytes) -> bytes:
    """A CRC-32C, rotated and shifted as the format asks. tensorboardX's own loops over the bytes in Python."""
    crc = google_crc32c.value(part)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
