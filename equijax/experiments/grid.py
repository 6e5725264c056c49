"""A sweep's grid: lists of values for settings, and how their combinations fall into batches. Imports no JAX."""

import dataclasses
import itertools
import math
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from equijax.errors import InputError, require_integer
from equijax.experiments.config import (
    INTEGER_SETTINGS,
    MAX_SEEDS,
    OPERATIONAL,
    TrainConfig,
    parse_integer,
    read_settings,
    require_each_param_once,
    resolve,
)
from equijax.ppo.config import Hyperparameters
from equijax.runs.folders import format_version, read_json

Grid = dict[str, list[Any]]
"""For each setting that the user gave, its alternatives."""
Score = Literal["final", "mean"]

MAX_CANDIDATES = 10_000
LIST_SETTINGS = ("hidden", "kernels", "strides", "env_params", "actor_obs", "critic_obs")
_SHARED = ("seeds", "seed", *OPERATIONAL)


class Candidate(NamedTuple):
    number: int
    choices: dict[str, Any]
    """Of the settings that have several values."""
    config: TrainConfig


def values_of_flag(name: str, uses: Sequence[Sequence[str]]) -> list[Any]:
    """The alternatives in each use of a flag. A setting that is itself a list takes one per use, or words like 8,8."""
    if name not in LIST_SETTINGS:
        words = [word for use in uses for word in use or ["all" if name == "augment" else "true"]]
        if isinstance(getattr(TrainConfig, name), str):
            return words
        return [_parsed(name, part) for word in words for part in word.strip(",").split(",")]
    if name == "env_params":
        for use in uses:
            require_each_param_once(use)
        return [list(use) for use in uses]
    lists = [[[word] for word in use] if any("," in word for word in use) else [use] for use in uses]
    return [[_parsed(name, part) for part in re.findall(r"[^,\s]+", " ".join(words))] for use in lists for words in use]


def read_grid(path: Path) -> Grid:
    """A config file in which any setting may be a list of alternatives."""
    grid = {}
    for name, value in read_settings(path).items():
        nested = isinstance(value, list) and value and all(isinstance(entry, list) for entry in value)
        grid[name] = value if (nested if name in LIST_SETTINGS else isinstance(value, list)) else [value]
    return grid


def resumed_grid(folder: Path, given: Grid, score: Score | None) -> tuple[Grid, Score]:
    """A started sweep's grid and score. What is given must agree with them, unless it changes no result."""
    format_version(folder)
    saved = read_json(folder / "sweep.json")
    if changed := [name for name in given if given[name] != saved["grid"].get(name) and name not in OPERATIONAL]:
        raise InputError(f"The sweep in {folder} was started with other values of {changed[0]}. Start a new one.")
    if score not in (None, saved["score"]):
        raise InputError(f"The sweep in {folder} was started with --score {saved['score']}. Start a new one.")
    return saved["grid"] | given, saved["score"]


def candidates(grid: Grid) -> list[Candidate]:
    """Every combination, each on top of its preset and checked."""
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
    settings = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    if "ppo" in grid.get("algorithm", ()):  # beside PPO, these two are meant for it alone
        settings = [own | {"epochs": 1, "minibatches": 1} if own["algorithm"] == "a2c" else own for own in settings]
        settings = [
            own for number, own in enumerate(settings) if own["algorithm"] != "a2c" or own not in settings[:number]
        ]
    found = [Candidate(n, {name: own[name] for name in swept}, resolve(**own)) for n, own in enumerate(settings)]
    first = found[0].config
    require_integer("Combinations × seeds", count * first.seeds, most=MAX_SEEDS)
    require_integer("The last of the fresh seeds", first.seed + 2 * first.seeds - 1, most=2**31 - 1)
    return found


def batches(everyone: list[Candidate]) -> list[list[Candidate]]:
    """Candidates that differ only in rates share a batch, and so a compilation."""
    found: dict[TrainConfig, list[Candidate]] = {}
    for candidate in everyone:
        alike: dict[str, Any] = dict.fromkeys(Hyperparameters._fields, 1)
        found.setdefault(dataclasses.replace(candidate.config, **alike), []).append(candidate)
    return list(found.values())


def _parsed(name: str, word: str) -> Any:
    """A number or a boolean. Anything else stays text, for the setting's own check to name."""
    parsers = (int, float, lambda text: tomllib.loads(f"x = {text.lower()}")["x"])
    for parse in (parse_integer,) if name in INTEGER_SETTINGS else parsers:
        try:
            return parse(word)
        except ValueError:
            continue
    return word
