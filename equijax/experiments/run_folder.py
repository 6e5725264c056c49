"""The run folder: claiming it, writing a result to it, and loading a policy from it."""

import contextlib
import csv
import dataclasses
import json
import logging
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import tomli_w
from flax import serialization

from equijax.envs.symmetry_file import write_symmetry
from equijax.errors import InputError
from equijax.experiments.config import TrainConfig
from equijax.experiments.network_record import network_from_record, record_of_network
from equijax.ppo.advantages import ReturnScale
from equijax.ppo.policy import Policy

if TYPE_CHECKING:
    from equijax.experiments.runner import Result
    from equijax.experiments.setup import Experiment

FORMAT_VERSION = 1
_SYMMETRY = "run_symmetry.toml"
_CONTENTS = (
    "config.toml",
    "metrics.csv",
    "timing.csv",
    "summary.json",
    "network.json",
    "curve.png",
    "checkpoint",
    _SYMMETRY,
)
_LIBRARIES = ("equijax", "jax", "jaxlib", "flax", "optax", "distrax", "gymnax", "numpy", "orbax-checkpoint")

# Orbax warns of this at every save in the layout that _checkpointer chooses.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge of OCDBT" not in str(record.msg))


@contextlib.contextmanager
def claim(folder: Path, config: TrainConfig) -> Iterator[None]:
    """Reserve a folder by writing its config.toml. A run that stops before it has results gives it back."""
    try:
        if taken := [name for name in _CONTENTS if (folder / name).exists()]:
            raise InputError(f"{folder} already holds a run ({taken[0]}). Choose another --out, or delete it.")
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "config.toml").open("xb") as file:  # exclusive, so that only one of two racing runs wins
            # The folder keeps its own copy of the symmetry, so that the run can be repeated from it alone.
            settings = dataclasses.asdict(config) | {"symmetry": config.symmetry and _SYMMETRY}
            tomli_w.dump({name: value for name, value in settings.items() if value is not None}, file)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    except BaseException:
        if not any((folder / name).exists() for name in _CONTENTS[1:]):
            (folder / "config.toml").unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # rmdir spares a folder that something else has written to
                for path in created:
                    path.rmdir()
        raise


def write_result(folder: Path, experiment: "Experiment", result: "Result") -> None:
    """Write a finished run. summary.json comes last, so it marks a complete folder."""
    _write_csv(
        folder / "metrics.csv",
        ["seed", "step", *result.metrics],
        (
            [seed, step, *(values[row, column] for values in result.metrics.values())]
            for row, seed in enumerate(result.seeds)
            for column, step in enumerate(result.steps)
        ),
    )
    _write_csv(folder / "timing.csv", ["step", "train_seconds"], zip(result.steps, result.train_seconds, strict=True))
    if experiment.config.symmetry and experiment.symmetry:
        write_symmetry(folder / _SYMMETRY, experiment.symmetry)
    _write_json(folder / "network.json", record_of_network(experiment.network, experiment.obs_shape))
    with _checkpointer() as checkpointer:
        # Orbax refuses empty arrays, which an environment's state may hold.
        states = jax.tree.map(lambda x: x if x.size else None, serialization.to_state_dict(result.states))
        checkpointer.save((folder / "checkpoint").resolve(), states)
    summary = {
        "format_version": FORMAT_VERSION,
        "env_steps": int(result.steps[-1]) * len(result.seeds),
        "compile_seconds": result.compile_seconds,
        "train_seconds": result.train_seconds[-1],
        "parameter_count": result.parameter_count,
        "seeds": result.seeds.tolist(),
        "final_returns": [float(value) if np.isfinite(value) else None for value in result.final_returns],
        "failed_seeds": result.failed_seeds,
        "versions": {name: metadata.version(name) for name in _LIBRARIES},
        "devices": result.devices,
    }
    _write_json(folder / "summary.json", summary)


def load_policy(folder: str | Path, seed: int | None = None) -> Policy:
    """One seed's policy from a run folder; by default the first seed's. Imports no environment."""
    folder = Path(folder).expanduser()
    summary = _read_json(folder / "summary.json")
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {summary['format_version']}, and this equijax reads up to "
            f"{FORMAT_VERSION}. Upgrade equijax."
        )
    seeds = summary["seeds"]
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise InputError(f"{folder} has no seed {seed!r}. Choose one from {seeds[0]} to {seeds[-1]}.")
    if seed in summary["failed_seeds"]:
        raise InputError(f"Seed {seed} of {folder} turned non-finite in training. Choose another seed.")
    record = _read_json(folder / "network.json")
    network = network_from_record(record)
    try:
        with _checkpointer() as checkpointer:
            states = checkpointer.restore((folder / "checkpoint").resolve())
    except Exception as error:  # Orbax reports damage with exceptions of every type
        raise InputError(f"The checkpoint in {folder} is missing or damaged. Copy the whole folder again.") from error
    variables, return_scale = jax.tree.map(
        lambda rows: jnp.asarray(rows[seeds.index(seed)]), (states["variables"], states["return_scale"])
    )
    return Policy(network, network.actions, variables, ReturnScale(**return_scale).scale, tuple(record["obs_shape"]))


def _checkpointer() -> ocp.Checkpointer:
    # The default OCDBT layout globs its own path, and so loses the data in a folder named like runs/[32].
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_ocdbt=False))


def _write_csv(path: Path, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give the folder of a finished run.") from None
