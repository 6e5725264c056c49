"""The settings of a run: from the preset, then a config file, then flags. Imports no JAX."""

import dataclasses
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any, Literal, Self, TypeGuard, get_args, get_type_hints

from equijax.errors import InputError, require_bool, require_choice, require_integer, require_number
from equijax.policies.config import Copies, NetworkConfig
from equijax.ppo.config import EVAL_SHARE, EVALUATION_SETTINGS, PPOConfig
from equijax.runs.formats import upgraded_settings
from equijax.support.files import expand_home
from equijax.support.toml_files import read_toml

Augment = Literal["off", Copies]

AUTO = "auto"
"""In place of a symmetry file: discover the symmetry."""
MAX_SEEDS = 1_000_000
MAX_TENSORBOARD_SEEDS = 10_000
OPERATIONAL = ("tensorboard", "checkpoint_seconds", "chunk_seeds", "devices_per_seed")
"""The settings that may change when a run is resumed."""
_EARLY_EVALUATIONS, _REGULAR_EVALUATIONS = 4, 16
_PRESETS = resources.files(__package__) / "presets"


class SymmetryFile(str):
    """The path of a symmetry file, which keeps the file's content once it has been read.

    The preset, the run's record and the run folder's copy then all see one content, however often it is asked for.
    """

    @classmethod
    def at(cls, path: str) -> Self:
        return path if isinstance(path, cls) else cls(path)

    @classmethod
    def holding(cls, text: str, name: str = "the discovered symmetry") -> Self:
        """A file that exists only in memory, until a run folder keeps a copy."""
        file = cls(name)
        file.tables = tomllib.loads(text)
        return file

    @cached_property
    def tables(self) -> dict[str, Any]:
        from equijax.symmetry.blocks.block_file import read_standalone  # late, because it imports the algebra

        return read_standalone(expand_home(self))

    @property
    def is_flat(self) -> bool:
        """Whether it has blocks, or generators of which none says how pixels move."""
        generators = self.tables.get("generator")
        return "blocks" in self.tables or (isinstance(generators, list) and not any(map(_moves_pixels, generators)))


def names_a_file(symmetry: object) -> TypeGuard[str]:
    """Whether a value of the setting `symmetry` is a path, and so neither empty nor `AUTO`."""
    return isinstance(symmetry, str) and symmetry not in ("", AUTO)


def _moves_pixels(table: object) -> bool:
    """For a dict observation, `obs_plane` stands in the table of one of its keys."""
    return isinstance(table, dict) and ("obs_plane" in table or any(map(_moves_pixels, table.values())))


@dataclass(frozen=True, kw_only=True)
class EnvConfig:
    """An environment and its symmetry."""

    env: str = "CartPole-v1"
    """A gymnax id, gymnasium/ID, envpool/ID, playground/NAME, or module:factory for a function that makes one."""
    env_params: tuple[str, ...] = ()
    """Overrides of the environment's parameters, each as name=value."""
    symmetry: str = ""
    """A TOML file with the symmetry, or for train and sweep, auto to discover it."""
    state_map: str = ""
    """module:function, a map (generator's number, state) -> state for checking hidden or integer state."""

    @property
    def symmetry_file(self) -> SymmetryFile:
        return SymmetryFile.at(self.symmetry)


@dataclass(frozen=True, kw_only=True)
class RunConfig(EnvConfig):
    """The settings of a run that belong to neither its network nor PPO."""

    approximate: bool = False
    """Train on the symmetry without checking it first. The run folder records that."""
    augment: Augment = "off"
    """Train on all transformed copies of each minibatch (also plain --augment), or one at random per sample."""
    seeds: int = 16
    """How many seeds to train."""
    seed: int = 0
    """The first seed. A seed's key depends on its number alone."""
    init_from: str = ""
    """A run folder whose seeds this run starts from, with their normaliser, reward scale and optimiser. Its settings
    are the defaults."""
    tensorboard: bool = False
    """Also write the metrics as TensorBoard's event files, into the run folder."""
    checkpoint_seconds: float = 60.0
    """How often a long run saves, so that it can be resumed."""
    chunk_seeds: int = 0
    """The most seeds that a device runs at once. 0 chooses by the device and its memory."""
    devices_per_seed: int = 0
    """How many devices share each seed's environments. 0 chooses, and uses spare accelerators."""


@dataclass(frozen=True, kw_only=True)
class TrainConfig(PPOConfig, NetworkConfig, RunConfig):
    """Every setting of a run. `resolve` fills them in from the environment's preset."""

    def __post_init__(self) -> None:
        for name in ("env", "symmetry", "state_map", "init_from"):
            if not isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be text in quotes, got {getattr(self, name)!r}.")
        require_bool("approximate", self.approximate)
        require_bool("tensorboard", self.tensorboard)
        if not isinstance(self.env_params, tuple) or not all(isinstance(entry, str) for entry in self.env_params):
            raise InputError(f"env_params must be a table, or a list of name=value texts, got {self.env_params!r}.")
        require_choice("augment", self.augment, get_args(Augment))
        require_integer("seeds", self.seeds, most=MAX_SEEDS)
        if self.tensorboard:
            require_integer("With a folder of event files for each, seeds", self.seeds, most=MAX_TENSORBOARD_SEEDS)
        require_integer("seed", self.seed, least=0, most=2**31 - self.seeds)
        require_number("checkpoint_seconds", self.checkpoint_seconds, 0)
        require_integer("chunk_seeds", self.chunk_seeds, least=0)
        require_integer("devices_per_seed", self.devices_per_seed, least=0)
        NetworkConfig.__post_init__(self)
        PPOConfig.__post_init__(self)


SETTINGS = tuple(field.name for field in dataclasses.fields(TrainConfig))
INTEGER_SETTINGS = tuple(
    name
    for name, kind in get_type_hints(TrainConfig).items()
    if kind in (int, int | None, tuple[int, ...], tuple[int, ...] | None)
)


def resolve(**settings: Any) -> TrainConfig:
    """These settings, on top of the preset for their environment and network."""
    for name in settings:
        require_choice("setting", name, SETTINGS)
    settings = {name: _plain(value) for name, value in settings.items()}
    settings |= {name: _whole(value) for name, value in settings.items() if name in INTEGER_SETTINGS}
    env = settings.get("env", TrainConfig.env)
    network = settings.get("network", _preset_tables(str(env)).get("network", TrainConfig.network))
    is_flat = False
    if names_a_file(path := settings.get("symmetry")):
        settings["symmetry"] = SymmetryFile.at(path)
        is_flat = settings["symmetry"].is_flat
    tuned = preset(str(env), str(network), is_flat)
    if isinstance(parent := settings.get("init_from"), str) and parent:
        settings["init_from"] = str(expand_home(parent).resolve())
    if settings.get("eval_share") is None:  # an evaluation that the user asks for is never thinned
        settings["eval_share"] = EVAL_SHARE if settings.keys().isdisjoint(EVALUATION_SETTINGS) else 1.0
    if settings.get("env_params") or ":" in str(network):  # either may count the features differently
        tuned.pop("ignore_obs", None)
    # The preset's convolutions reach only as far as the layers that the user asks for.
    for name, bound in (("kernels", "hidden"), ("strides", "kernels")):
        if name in tuned and isinstance(layers := (tuned | settings).get(bound), list | tuple):
            tuned[name] = tuned[name][: len(layers)]
    if any(settings.get(name, value) != value for name, value in fixed_by_algorithm(settings).items()):
        raise InputError("a2c takes one gradient step on each rollout. Set epochs and minibatches to 1, or use ppo.")
    merged: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in (tuned | settings).items()}
    config = TrainConfig(**_evaluations(settings, merged) | merged)
    if "kernels" in tuned:  # a file cannot say None, and without the key it would mean the preset's
        config = dataclasses.replace(config, kernels=tuple(size for _, size, _ in config.convolutions))
    return config


def _evaluations(given: Mapping[str, Any], merged: Mapping[str, Any]) -> dict[str, Any]:
    """A run's curve starts from the untrained policy, and unless the user spaces the evaluations, shows the rise."""
    if "eval_every" in given:
        return {"early_evaluations": 1 if given["eval_every"] else 0}
    steps = require_integer("steps", merged.get("steps", PPOConfig.steps))
    return {"early_evaluations": _EARLY_EVALUATIONS, "eval_every": max(1, steps // _REGULAR_EVALUATIONS)}


def fixed_by_algorithm(settings: Mapping[str, Any]) -> dict[str, int]:
    """The values that the algorithm in these settings leaves no choice about."""
    return {"epochs": 1, "minibatches": 1} if settings.get("algorithm") == "a2c" else {}


def preset(env: str, network: str, flat_symmetry: bool = False) -> dict[str, Any]:
    """The top-level settings of the environment's preset file, then those of the network's table in it."""
    tables = _preset_tables(env) or _preset_tables("default")
    if "kernels" in tables | tables.get("cnn", {}) and network != "cnn" and (network == "mlp" or flat_symmetry):
        return preset("default", network)  # the file's settings are for convolutions
    # Without a table of its own, a network takes that of the one whose widths count the same thing.
    alike = (tables.get("mlp") or tables.get("cnn")) if network in ("averaged", "cnn") else tables.get("equivariant")
    return {name: value for name, value in tables.items() if name in SETTINGS} | (tables.get(network) or alike or {})


def tuned_networks(env: str) -> list[str]:
    """The networks that have a preset for this environment."""
    return [name for name in _preset_tables(env) if name not in SETTINGS]


def _preset_tables(env: str) -> dict[str, Any]:
    """Empty if the environment has no preset. A robot has one for both Gymnasium and EnvPool."""
    simulator, _, task = env.partition("/")
    name = f"robot-{task}.toml" if simulator in ("gymnasium", "envpool") and task else f"{env}.toml"
    return next((tomllib.loads(file.read_text("utf-8")) for file in _PRESETS.iterdir() if file.name == name), {})


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a config file. Names may be spelled with dashes, like the flags. Paths start from its folder."""
    settings: dict[str, Any] = {}
    as_written = read_toml(path, parse_float=str)
    for spelling, value in read_toml(path).items():
        name = spelling.replace("-", "_")
        if name == "env_params" and isinstance(value, dict):
            value = [f"{parameter}={json.dumps(entry, default=str)}" for parameter, entry in value.items()]
        if name in INTEGER_SETTINGS and (text := _with_thousands_point(as_written[spelling])):
            raise InputError(f"{path} has {spelling} = {text}. Write a whole number without a point, or as in 1e6.")
        if name in INTEGER_SETTINGS:
            value = _whole(value)
        if name == "symmetry":
            value = [_beside(path, entry) for entry in value] if isinstance(value, list) else _beside(path, value)
        if name == "init_from" and isinstance(value, str) and value:
            value = str(path.parent / expand_home(value))
        if isinstance(value, dict):
            raise InputError(f"{path} has a table [{spelling}]. Put every setting at the top level.")
        require_choice(f"setting in {path}:", name, SETTINGS)
        if name in settings:
            raise InputError(f"{path} sets {name} twice. Remove one.")
        settings[name] = value
    if not settings:
        raise InputError(f"{path} holds no settings. Write some as name = value, or leave out --config.")
    return upgraded_settings(settings)


def parse_integer(text: str) -> int:
    """A whole number as it is typed on a command line, where 1e6 is one too. Anything else raises `ValueError`."""
    number = _whole(float(text))
    if not isinstance(number, int) or _with_thousands_point(text):
        raise ValueError(text)
    return number


def _whole(value: Any) -> Any:
    """Floats such as 1e6 as integers. Anything else stays, for the setting's own check to name."""
    if isinstance(value, list | tuple):
        return [_whole(entry) for entry in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _with_thousands_point(value: Any) -> str | None:
    """The first text like 100.000, which is a hundred to some people and a hundred thousand to others."""
    if isinstance(value, list):
        return next(filter(None, map(_with_thousands_point, value)), None)
    return value if isinstance(value, str) and re.fullmatch(r"\d{1,3}\.\d{3}", value) else None


def _plain(value: Any) -> Any:
    """Paths and NumPy's numbers as what a TOML file can hold."""
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def _beside(file: Path, name: object) -> object:
    """A path in a config file starts from that file's folder."""
    return str(file.parent / expand_home(name)) if names_a_file(name) else name
