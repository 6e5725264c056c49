"""The settings that make a run what it is: saving them as it starts, and holding it to them later. Imports no JAX."""

import contextlib
import dataclasses
import json
import os
from typing import Any

import tomli_w

from equijax.errors import InputError
from equijax.experiments.config import AUTO, OPERATIONAL, TrainConfig, fixed_by_algorithm, read_settings, resolve
from equijax.ppo.config import EVALUATION_SETTINGS
from equijax.runs.run_folder import NewRun, RunFolder
from equijax.support.files import expand_home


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


def with_inherited(settings: dict[str, Any]) -> dict[str, Any]:
    """A new run's settings, on top of those of the run that `init_from` names."""
    if not (isinstance(parent := settings.get("init_from"), str | os.PathLike) and parent):
        return settings
    folder = RunFolder(expand_home(parent))
    if not folder.is_started:
        raise InputError(f"init_from names {folder.path}, which holds no run. Give --init-from a run's folder.")
    inherited = {name: value for name, value in read_settings(folder.config_file).items() if name not in OPERATIONAL}
    inherited.pop("early_evaluations", None)
    if not settings.keys().isdisjoint(EVALUATION_SETTINGS):
        inherited.pop("eval_share", None)
    elif isinstance(steps := settings.get("steps"), int | float) and inherited["eval_every"]:  # as many evaluations
        inherited["eval_every"] = max(1, int(inherited["eval_every"] * steps / inherited["steps"]))
    if settings.keys() & {"env", "env_params"}:  # another task needs its own check
        inherited.pop("approximate", None)
    if "seed" in settings and "seeds" not in settings:
        inherited["seeds"] = 1
    overrides = inherited.pop("env_params", []) if settings.get("env", inherited["env"]) == inherited["env"] else []
    if isinstance(own := settings.get("env_params", []), list | tuple):
        names = {str(entry).partition("=")[0].strip() for entry in own}
        own = [*(entry for entry in overrides if entry.partition("=")[0].strip() not in names), *own]
    return inherited | fixed_by_algorithm(settings) | settings | {"env_params": own}
