"""The settings that make a run what it is: saving them as it starts, and holding it to them later. Imports no JAX."""

import contextlib
import dataclasses
import json
from typing import Any

import tomli_w

from equijax.errors import InputError
from equijax.experiments.config import AUTO, OPERATIONAL, TrainConfig, read_settings, resolve
from equijax.runs.run_folder import NewRun, RunFolder


def identity(config: TrainConfig) -> dict[str, Any]:
    """The settings that decide a run's results, as JSON gives them back, with a symmetry file's content."""
    settings = {name: value for name, value in dataclasses.asdict(config).items() if name not in OPERATIONAL}
    symmetry = tomli_w.dumps(config.symmetry_file.tables) if config.symmetry else ""
    return json.loads(json.dumps(settings | {"symmetry": symmetry}))


def claimed(folder: RunFolder, config: TrainConfig, is_new: bool) -> contextlib.AbstractContextManager[None]:
    """Keep other processes out of a run's folder, and write the settings if the run is new."""
    return folder.claimed(NewRun(dataclasses.asdict(config), identity(config)) if is_new else None)


def saved_config(folder: RunFolder, /, **settings: Any) -> TrainConfig:
    """A run's settings. Those given must agree with them, unless they change no result."""
    folder.require_started()
    first = folder.identity()
    if settings.get("symmetry") == AUTO:  # the run has kept what it found
        del settings["symmetry"]
    config = resolve(**read_settings(folder.config_file) | settings)
    for name, value in identity(config).items():
        if name in first and value != first[name]:
            difference = "another symmetry" if name == "symmetry" else f"{name} = {first[name]}, not {value}"
            raise InputError(
                f"The run in {folder.path} was started with {difference}. A run keeps its settings: "
                "undo the change, or start a new run with --out."
            )
    return config
