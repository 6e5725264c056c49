"""Checkpoints, through Orbax: one numbered folder each, which appears whole or not at all."""

import contextlib
import logging
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import traverse_util

from equijax.errors import InputError
from equijax.experiments.folders import cannot_write
from equijax.experiments.result import Result


def numbered(folder: Path) -> list[Path]:
    """The whole checkpoints in a folder, oldest first."""
    found = [path for path in folder.iterdir() if path.name.isdecimal()] if folder.is_dir() else []
    return sorted(found, key=lambda path: int(path.name))


def save(folder: Path, result: Result, keep: int) -> None:
    """Add a checkpoint. Only then are all but the newest `keep` deleted."""
    # Orbax refuses empty arrays, such as the steps before a first evaluation.
    arrays = {path: np.asarray(leaf) for path, leaf in _by_path(result).items() if np.size(leaf)}
    arrays["checksum",] = _checksum(arrays)
    earlier = numbered(folder)
    target = folder / str(int(earlier[-1].name) + 1 if earlier else 1)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _checkpointer() as checkpointer:
            checkpointer.save(target.resolve(), traverse_util.unflatten_dict(arrays))
        for old in [*earlier, target][:-keep]:
            old.rename(old.with_suffix(".old"))  # so that no half-deleted checkpoint ever has a number
    except Exception as error:  # Orbax and TensorStore raise many types
        raise cannot_write(target, getattr(error, "strerror", None) or str(error).split(" [")[0][-200:]) from error
    finally:
        for leftover in (path for ending in (".old", "-tmp") for path in folder.glob(f"*{ending}")):
            shutil.rmtree(leftover, ignore_errors=True)


def read(path: Path, checked: bool = True) -> dict[str, Any]:
    """One checkpoint's arrays, as a nested dict. Format version 1 has no checksum."""
    try:
        with _checkpointer() as checkpointer:
            arrays = traverse_util.flatten_dict(checkpointer.restore(path.resolve()))
        if checked and arrays.pop(("checksum",)) != _checksum(arrays):
            raise ValueError("wrong checksum")
    except Exception as error:  # Orbax reports damage with exceptions of every type
        earlier = ", or delete it to go back to the one before" * (len(numbered(path.parent)) > 1)
        raise InputError(f"The checkpoint {path} is missing or damaged. Copy it again{earlier}.") from error
    return traverse_util.unflatten_dict(arrays)


def restore(path: Path, seeds: np.ndarray, like: Any) -> Result:
    """The result in a checkpoint, which must be of these seeds, with states of the shapes in `like` for each."""
    saved = read(path)
    arrays = traverse_util.flatten_dict(saved.get("states", {}))
    shapes = {key: ((len(seeds), *leaf.shape), leaf.dtype) for key, leaf in _by_path(like).items()}
    found = {key: (array.shape, array.dtype) for key, array in arrays.items()}
    if differing := sorted(key for key in shapes.keys() | found.keys() if shapes.get(key) != found.get(key)):
        raise InputError(
            f"The checkpoint {path} is of another network or environment: {'/'.join(differing[0])} differs. "
            "Put back the code and the checkpoint that the run started with, or start a new run."
        )
    if not np.array_equal(saved["seeds"], seeds):
        raise InputError(f"The checkpoint {path} is of other seeds. Put back this run's own, or start a new run.")
    return Result(
        seeds=seeds,
        states=jax.tree.unflatten(jax.tree.structure(like), [arrays[key] for key in shapes]),
        diagnostics=saved["diagnostics"],
        metrics=saved.get("metrics", {}),
        steps=saved.get("steps", np.zeros(0, int)),
        train_seconds=saved.get("train_seconds", np.zeros(0)),
        seconds=float(saved["seconds"]),
        compile_seconds=float(saved["compile_seconds"]),
    )


def _by_path(tree: Any) -> dict[tuple[str, ...], Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {tuple(jax.tree_util.keystr((key,), simple=True) for key in path): leaf for path, leaf in leaves}


def _checksum(arrays: dict[tuple[str, ...], Any]) -> np.ndarray:
    """Compressed chunks carry none, so a flipped bit could otherwise pass as a weight."""
    total = 0
    for path in sorted(arrays):
        total = zlib.crc32(np.ravel(arrays[path]).view(np.uint8).data, zlib.crc32("/".join(path).encode(), total))
    return np.array(total, np.uint32)


@contextlib.contextmanager
def _checkpointer() -> Iterator[ocp.Checkpointer]:
    # A process reads and writes whole host arrays by itself, and must not wait for the others.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=own, active_processes={own}, barrier_sync_key_prefix=str(own)
    )
    # The default OCDBT layout globs its own path, and so loses the data in a folder named like runs/[32].
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    # Orbax warns at every save in this layout, and logs a traceback for each error that it also raises.
    logger, silent = logging.getLogger("absl"), lambda _: False
    logger.addFilter(silent)
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        logger.removeFilter(silent)
