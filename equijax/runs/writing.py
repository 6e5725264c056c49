"""Locking an output folder, and writing to it so that a kill or a full disk leaves whole files. Imports no JAX."""

import contextlib
import csv
import errno
import io
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from equijax.errors import InputError, RunError
from equijax.runs import layout
from equijax.support.files import write_atomically

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder, and keep other processes out of it. If it is left empty, what was created is removed."""
    lock = filelock.FileLock(folder / layout.LOCK, blocking=False)
    try:
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        _acquire(lock, folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / layout.LOCK).unlink()
        lock.release()
        with contextlib.suppress(OSError):  # rmdir spares a folder that holds anything
            for path in created:
                path.rmdir()


def _acquire(lock: filelock.BaseFileLock, folder: Path) -> None:
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another process is running in {folder}. Wait for it, or choose another folder. "
            f"If you are sure that none is, delete {folder / layout.LOCK}."
        ) from None
    except (OSError, NotImplementedError) as error:  # some versions of filelock turn ENOSYS into the latter
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        print(
            f"The file system of {folder} has no locks, so the run goes on without one. "
            "Do not resume it while it is still running.",
            file=sys.stderr,
        )


def write_if_absent(path: Path, text: str) -> bool:
    """Write a file, or accept one that already has this text. Returns whether it was written."""
    if path.is_file() and path.read_bytes() == text.encode():
        return False
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and this job would replace it. Move it away, or choose another --out.")
    write_whole(path, text)
    return True


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error.strerror) from error


def cannot_write(path: Path, reason: object) -> RunError:
    return RunError(f"Cannot write {path}: {reason}. Make room. Any earlier checkpoint is safe for --resume.")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file in one step."""
    with writing(path):
        write_atomically(path, content.encode() if isinstance(content, str) else content)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json_text(content))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give the whole folder of a run.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object. Copy the whole folder again.")
    return content
