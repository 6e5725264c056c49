"""The settings in a run folder: writing them as a run starts, and holding a resumed run to them. Imports no JAX."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from equijax.errors import InputError
from equijax.experiments.config import OPERATIONAL, TrainConfig, read_settings, resolve
from equijax.runs.folders import (
    FORMAT_VERSION,
    hint_for_sweep,
    json_text,
    owned,
    require_none_of,
    run_record,
    write_if_absent,
)
from equijax.support.files import expand_home
from equijax.support.toml_files import read_toml

SYMMETRY = "run_symmetry.toml"
_LATER = ("metrics.csv", "timing.csv", "summary.json", "network.json", "curve.png", "checkpoint")


def holds_run(folder: Path) -> bool:
    return (folder / "config.toml").is_file()


def config_text(config: TrainConfig) -> str:
    return tomli_w.dumps({name: value for name, value in dataclasses.asdict(config).items() if value is not None})


@contextlib.contextmanager
def claimed(folder: Path, new: TrainConfig | None) -> Iterator[None]:
    """Keep other processes out of a run's folder, and write the settings if the run is new."""
    with owned(folder), _started(folder, new) if new else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def _started(folder: Path, config: TrainConfig) -> Iterator[None]:
    """Write a new run's settings. If it then fails before its first checkpoint, they are taken back."""
    require_none_of(folder, ("config.toml", "sweep.json", *_LATER))
    texts = {}
    # The folder keeps its own copy, so that the run can be repeated from it alone. The user's file may be that copy.
    if config.symmetry and expand_home(config.symmetry).resolve() != folder.resolve() / SYMMETRY:
        texts[SYMMETRY] = _symmetry_text(config)
    texts["run.json"] = json_text(first_record(config))
    # Last, because it marks a folder that can be resumed.
    texts["config.toml"] = config_text(dataclasses.replace(config, symmetry=config.symmetry and SYMMETRY))
    written: list[str] = []
    try:
        for name, text in texts.items():
            if write_if_absent(folder / name, text):  # a start that was killed may have written it already
                written.append(name)
        yield
    except Exception:
        if not (folder / "checkpoint").exists():
            for name in (*_LATER, *reversed(written)):
                (folder / name).unlink(missing_ok=True)
        raise


def first_record(config: TrainConfig) -> dict[str, Any]:
    """run.json, before the environment is made and its symmetry is checked."""
    return {"format_version": FORMAT_VERSION, "settings": identity(config)}


def saved_config(folder: Path, **settings: Any) -> TrainConfig:
    """A run's settings. Those given must agree with them, unless they change no result."""
    if not holds_run(folder):
        raise InputError(f"{folder} holds no run: it has no config.toml. {hint_for_sweep(folder)}")
    first = run_record(folder).get("settings", {})
    saved = read_settings(folder / "config.toml")
    config = resolve(**saved | settings)
    for name, value in identity(config).items():
        if name in first and value != first[name]:
            difference = "another symmetry" if name == "symmetry" else f"{name} = {first[name]}, not {value}"
            raise InputError(
                f"The run in {folder} was started with {difference}. A run keeps its settings: "
                "undo the change, or start a new run with --out."
            )
    return config


def identity(config: TrainConfig) -> dict[str, Any]:
    """The settings that decide a run's results, as JSON gives them back, with a symmetry file's content."""
    settings = {name: value for name, value in dataclasses.asdict(config).items() if name not in OPERATIONAL}
    return json.loads(json.dumps(settings | {"symmetry": _symmetry_text(config)}))


def _symmetry_text(config: TrainConfig) -> str:
    return config.symmetry and tomli_w.dumps(read_toml(expand_home(config.symmetry)))


def matches(ours: Any, saved: Any) -> bool:
    """Whether JSON that a run saved still holds. Keys that it lacks are newer, and rounding may differ by machine."""
    if isinstance(ours, dict) and isinstance(saved, dict):
        return all(matches(ours.get(key), value) for key, value in saved.items())
    if isinstance(ours, list) and isinstance(saved, list):
        return len(ours) == len(saved) and all(map(matches, ours, saved))
    return ours == saved or (isinstance(ours, float) and isinstance(saved, float) and abs(ours - saved) < 1e-9)
