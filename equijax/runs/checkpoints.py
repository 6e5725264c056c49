"""Checkpoints, through Orbax: one numbered folder each, which appears whole or not at all.

Orbax's `CheckpointManager` is not used, because it gives a checkpoint its number and deletes the one before in a single
call, which leaves no moment to add the checksums. It also deletes in place, so a kill can leave half a checkpoint,
and it keeps the arrays one folder further down, so it cannot read those of earlier releases.
"""

import contextlib
import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import traverse_util

from equijax.errors import InputError
from equijax.runner.best import Best
from equijax.runner.programs import stripped
from equijax.runner.result import Result
from equijax.runner.trainer import Trainer, metric_names
from equijax.runs.formats import upgraded_checkpoint
from equijax.runs.layout import numbered
from equijax.runs.writing import cannot_write

_CHECKSUMS = "checksums.json"
_PARTIAL = "-tmp"
_OUR_PARTIAL = re.compile(r"\d+-tmp(\.orbax-checkpoint-tmp.*)?")
"""An unfinished checkpoint, under our name for it or under Orbax's."""


def save(folder: Path, result: Result, keep: int) -> None:
    """Add a checkpoint. Only then are all but the newest `keep` deleted."""
    # Orbax refuses empty arrays, such as the steps before a first evaluation.
    arrays = {tuple(map(_escaped, path)): np.asarray(leaf) for path, leaf in by_path(result).items() if np.size(leaf)}
    earlier = numbered(folder)
    target = folder / str(int(earlier[-1].name) + 1 if earlier else 1)
    partial = target.with_name(target.name + _PARTIAL)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_partial(folder)
        with _checkpointer() as checkpointer:
            checkpointer.save(partial.resolve(), traverse_util.unflatten_dict(arrays))
        _write_checksums(partial)
        partial.rename(target)
        for old in [*earlier, target][:-keep]:
            old.rename(old.with_name(old.name + _PARTIAL))  # so that no half-deleted checkpoint ever has a number
    except Exception as error:  # Orbax and TensorStore raise many types
        raise cannot_write(target, getattr(error, "strerror", None) or str(error).split(" [")[0][-200:]) from error
    finally:
        _remove_partial(folder)


def read(path: Path, checked: bool = True) -> dict[str, Any]:
    """One checkpoint's arrays, as a nested dict. If `checked`, they must match its checksums."""
    try:
        # Checked first: a flipped bit could pass as a weight, and a read that fails leaves Orbax printing tracebacks.
        for name, checksum in json.loads((path / _CHECKSUMS).read_bytes()).items() if checked else ():
            if zlib.crc32((path / name).read_bytes()) != checksum:
                raise ValueError(f"{name} has changed")
        with _checkpointer() as checkpointer:
            arrays = traverse_util.flatten_dict(checkpointer.restore(path.resolve()))
        return traverse_util.unflatten_dict({tuple(map(unquote, keys)): array for keys, array in arrays.items()})
    except Exception as error:  # Orbax reports damage with exceptions of every type
        earlier = ", or delete it to go back to the one before" if len(numbered(path.parent)) > 1 else ""
        raise InputError(f"The checkpoint {path} is missing or damaged. Copy it again{earlier}.") from error


def restore_newest(folder: Path, trainer: Trainer, seeds: np.ndarray) -> Result | None:
    """The result in a folder's newest checkpoint, if it has any. It must be of this trainer and these seeds."""
    if not (paths := numbered(folder)):
        return None
    path = paths[-1]
    like = state_shapes(trainer)
    saved = upgraded_checkpoint(read(path), getattr(like, "tally", None))
    arrays, metrics = by_path(saved.get("states")), saved.get("metrics", {})
    shapes = {key: ((len(seeds), *leaf.shape), leaf.dtype) for key, leaf in by_path(like).items()}
    found = {key: (array.shape, array.dtype) for key, array in arrays.items()}
    if differing := sorted(key for key in shapes.keys() | found.keys() if shapes.get(key) != found.get(key)):
        raise InputError(
            f"The checkpoint {path} is of another network or environment: {'/'.join(differing[0])} differs. "
            "Put back the code and the checkpoint that the run started with, or start a new run."
        )
    if not np.array_equal(saved["seeds"], seeds):
        raise InputError(f"The checkpoint {path} is of other seeds. Put back this run's own, or start a new run.")
    if best := saved.get("best"):
        learned, own = by_path(best["learned"]), like.learned()
        best = Best(**best | {"learned": jax.tree.unflatten(jax.tree.structure(own), map(learned.get, by_path(own)))})
    return Result(
        seeds=seeds,
        states=jax.tree.unflatten(jax.tree.structure(like), [arrays[key] for key in shapes]),
        diagnostics=saved.get("diagnostics", {}),
        metrics={name: metrics[name] for name in metric_names(trainer, metrics) if name in metrics},
        steps=saved.get("steps", np.zeros(0, int)),
        train_seconds=saved.get("train_seconds", np.zeros(0)),
        updates=int(saved["updates"]),
        seconds=float(saved["seconds"]),
        compile_seconds=float(saved["compile_seconds"]),
        best=best,
    )


def state_shapes(trainer: Trainer) -> Any:
    """The shapes of one seed's state, as a checkpoint holds it."""
    return jax.eval_shape(lambda: stripped(trainer.init(jax.random.key(0))))


def by_path(tree: Any) -> dict[tuple[str, ...], Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {tuple(jax.tree_util.keystr((key,), simple=True) for key in path): leaf for path, leaf in leaves}


def _escaped(key: str) -> str:
    """Orbax joins an array's keys with dots to name its folder, so punctuation in a key is written as in a URL."""
    return re.sub(r"[^\w -]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), key)


def _write_checksums(checkpoint: Path) -> None:
    files = [path for path in checkpoint.rglob("*") if path.is_file() and path.name != "commit_success.txt"]
    with (checkpoint / _CHECKSUMS).open("w") as file:
        json.dump({path.relative_to(checkpoint).as_posix(): zlib.crc32(path.read_bytes()) for path in files}, file)
        file.flush()
        os.fsync(file.fileno())


def _remove_partial(folder: Path) -> None:
    for leftover in folder.glob("*"):
        if _OUR_PARTIAL.fullmatch(leftover.name):
            shutil.rmtree(leftover, ignore_errors=True)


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
