"""The symmetry that a command's settings declare, and the check on it."""

from typing import Any

from rich.console import Console

from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.checker.check import check_symmetry
from equijax.envs.checker.report import Report
from equijax.envs.symmetries import KNOWN, state_map_of, symmetry_of
from equijax.envs.symmetry_file import read_symmetry
from equijax.errors import InputError, RunError
from equijax.experiments.config import EnvConfig, TrainConfig
from equijax.user_code import import_function


def declared_symmetry(config: EnvConfig, env: Any, params: Any, full: bool = False) -> Symmetry | None:
    """The one in the user's file, or else ours, or else None."""
    if config.symmetry:
        return read_symmetry(config.symmetry, env, params)
    return symmetry_of(config.env, full=full) if config.env in KNOWN else None


def check_declared(config: EnvConfig, env: Any, params: Any, seed: int = 0) -> Report:
    symmetry = declared_symmetry(config, env, params, full=True)
    if symmetry is None:
        raise InputError(f"No symmetry is known for {config.env}. Declare one with --symmetry FILE.toml.")
    state_map = import_function(config.state_map) if config.state_map else state_map_of(config.env, symmetry)
    return check_symmetry(env, params, symmetry, state_map=state_map, seed=seed)


def caveat_of(config: EnvConfig) -> str | None:
    """A sentence, if the symmetry is one of ours that is only approximate."""
    known = None if config.symmetry else KNOWN.get(config.env)
    return f"The symmetry of {config.env} is approximate: {known.caveat}." if known and known.caveat else None


def announce_symmetry(config: TrainConfig, symmetry: Symmetry | None, simulator: Any, console: Console) -> None:
    """Before training: check a user's symmetry, or say if ours is approximate."""
    if caveat := caveat_of(config):
        console.print(caveat)
    if config.symmetry and symmetry and isinstance(image := symmetry.obs, ImageRep):
        console.print(
            f"Reading images as {image.shape[0]} × {image.shape[1]} pixels of {image.channels.dim} channel(s)."
        )
    if config.approximate or not (config.symmetry or config.state_map):
        return
    report = check_declared(config, simulator.env, simulator.env_params)
    if report.verdict == "fail":
        raise RunError(
            f"The environment does not have this symmetry.\n{report}\n"
            "Correct the file, or add --approximate if the symmetry is meant to hold only roughly."
        )
    console.print("The symmetry passes its check." if report else f"{report}\nTraining on it unconfirmed.")
