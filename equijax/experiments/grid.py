"""A sweep's grid: lists of values for settings, and how their combinations fall into batches. Imports no JAX."""

import dataclasses
import itertools
import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

from equijax.errors import InputError, require_integer
from equijax.experiments.config import (
    AUTO,
    MAX_SEEDS,
    OPERATIONAL,
    SymmetryFile,
    TrainConfig,
    fixed_by_algorithm,
    names_a_file,
    read_settings,
    resolve,
)
from equijax.ppo.config import Hyperparameters
from equijax.runs.sweep_folder import SweepFolder

Grid = dict[str, list[Any]]
"""For each setting that the user gave, its alternatives."""
Score = Literal["final", "mean"]

MAX_CANDIDATES = 10_000
LIST_SETTINGS = ("hidden", "kernels", "strides", "env_params", "actor_obs", "critic_obs", "ignore_obs")
_SHARED = ("seeds", "seed", *OPERATIONAL)


class Candidate(NamedTuple):
    """One combination of a grid's values."""

    number: int
    choices: dict[str, Any]
    """Its value of each setting that has several."""
    config: TrainConfig


def read_grid(path: Path) -> Grid:
    """A config file in which any setting may be a list of alternatives."""
    grid = {}
    for name, value in read_settings(path).items():
        nested = isinstance(value, list) and value and all(isinstance(entry, list) for entry in value)
        grid[name] = value if (nested if name in LIST_SETTINGS else isinstance(value, list)) else [value]
    return grid


def resumed_grid(folder: SweepFolder, given: Grid, score: Score | None) -> tuple[Grid, Score]:
    """A started sweep's grid and score. What is given must agree with them, unless it changes no result."""
    grid, own_score = folder.grid_and_score()
    if AUTO in given.get("symmetry", ()):
        given = given | {"symmetry": with_discovered(given["symmetry"], folder)}
    if changed := [name for name in given if given[name] != grid.get(name) and name not in OPERATIONAL]:
        raise InputError(f"The sweep in {folder.path} was started with other values of {changed[0]}. Start a new one.")
    if score not in (None, own_score):
        raise InputError(f"The sweep in {folder.path} was started with --score {own_score}. Start a new one.")
    return grid | given, own_score


def with_discovered(symmetries: list[Any], folder: SweepFolder) -> list[Any]:
    """The alternatives for the symmetry, with the sweep's file of what it discovered in place of `AUTO`."""
    return [str(folder.symmetry_file.resolve()) if own == AUTO else own for own in symmetries]


def candidates(grid: Grid) -> list[Candidate]:
    """Every combination, each on top of its preset and checked."""
    if any(grid.get("init_from", ())):
        raise InputError(
            "A sweep confirms its winner on fresh seeds, which an earlier run does not have. "
            "Use --init-from with equijax train, once for each setting."
        )
    for name, values in grid.items():
        if not values or (name in _SHARED and len(values) > 1):
            raise InputError(f"Give {name} {'one value, which all settings share' if values else 'a value'}.")
        if repeated := [value for number, value in enumerate(values) if value in values[:number]]:
            raise InputError(f"{name} lists {repeated[0]} twice. Remove one.")
    if not (swept := [name for name, values in grid.items() if len(values) > 1]):
        raise InputError(
            "Nothing to sweep. Give a setting several values, as in --lr 0.001 0.003. A setting that is a list "
            "takes its flag again for each: --hidden 16 --hidden 32 32."
        )
    count = require_integer("The number of combinations", math.prod(map(len, grid.values())), most=MAX_CANDIDATES)
    if "symmetry" in grid:  # so that all combinations share one reading of each file
        grid = grid | {"symmetry": [SymmetryFile.at(x) if names_a_file(x) else x for x in grid["symmetry"]]}
    settings = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    if "ppo" in grid.get("algorithm", ()):  # beside PPO, the values that another algorithm fixes are for PPO alone
        fixed = (own | fixed_by_algorithm(own) for own in settings)
        settings = list({repr(own): own for own in fixed}.values())
    found = [Candidate(n, {name: own[name] for name in swept}, resolve(**own)) for n, own in enumerate(settings)]
    first = found[0].config
    require_integer("Combinations × seeds", count * first.seeds, most=MAX_SEEDS)
    require_integer("The last of the fresh seeds", first.seed + 2 * first.seeds - 1, most=2**31 - 1)
    return found


def batches(everyone: list[Candidate]) -> list[list[Candidate]]:
    """Candidates that differ only in their `Hyperparameters` share a batch, and so a compilation."""
    found: dict[TrainConfig, list[Candidate]] = {}
    for candidate in everyone:
        alike: dict[str, Any] = dict.fromkeys(Hyperparameters._fields, 1)
        found.setdefault(dataclasses.replace(candidate.config, **alike), []).append(candidate)
    return list(found.values())
