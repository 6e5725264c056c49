"""Owning an output folder, and writing to it so that a kill or a full disk leaves whole files. Imports no JAX."""

import contextlib
import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from equijax.errors import InputError, RunError

FORMAT_VERSION = 2
_LOCK = ".lock"


@contextlib.contextmanager
def owned(folder: Path) -> Iterator[None]:
    """Create a folder, and keep other processes out of it. If it is left empty, what was created is removed."""
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    with chosen_by("--out", folder):
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is running in {folder}. Wait for it, or choose another folder."
            ) from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        with contextlib.suppress(OSError):  # rmdir spares a folder that holds anything
            for path in created:
                path.rmdir()


@contextlib.contextmanager
def chosen_by(flag: str, path: Path) -> Iterator[None]:
    """Turn a failure to write where a flag says into bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another {flag}.") from None


def require_none_of(folder: Path, names: Iterable[str]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        command = "sweep" if (folder / "sweep.json").exists() else "train"
        raise InputError(
            f"{folder} already holds a run ({taken[0]}). Choose another --out, or continue it with "
            f"equijax {command} --resume."
        )


def hint_for_sweep(folder: Path) -> str:
    """For a folder that was given as a run's, and is not one."""
    if not (folder / "sweep.json").exists():
        return "Check the path."
    runs = ", ".join(str(path) for path in sorted(folder.glob("best*")) if path.is_dir())
    return f"It is a sweep: its runs are {runs}." if runs else "It is an unfinished sweep: use equijax sweep --resume."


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
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give the whole folder of a run.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object. Copy the whole folder again.")
    return content


def format_version(folder: Path) -> int:
    """Of a run's or a sweep's folder. One that is newer than this code is refused."""
    files = [path for name in ("summary.json", "run.json", "sweep.json") if (path := folder / name).exists()]
    versions = [read_json(path).get("format_version") for path in files] or [FORMAT_VERSION]
    if unknown := [version for version in versions if version not in range(1, FORMAT_VERSION + 1)]:
        raise InputError(
            f"{folder} has format version {unknown[0]}, and this equijax reads 1 to {FORMAT_VERSION}. Upgrade equijax."
        )
    return max(versions)  # type: ignore[type-var, return-value]
