"""The settings of a run: from the preset, then a config file, then flags. Imports no JAX."""

import dataclasses
import tomllib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from equijax.errors import InputError, require_choice, require_integer
from equijax.policies.config import NetworkConfig
from equijax.ppo.config import PPOConfig

MAX_SEEDS = 1_000_000
_PRESETS = resources.files(__package__) / "presets"


@dataclass(frozen=True, kw_only=True)
class _Task:
    env: str = "CartPole-v1"
    """A gymnax environment's id."""
    seeds: int = 16
    """How many seeds to train."""
    seed: int = 0
    """The first seed. A seed's key depends on its number alone."""


@dataclass(frozen=True, kw_only=True)
class TrainConfig(PPOConfig, NetworkConfig, _Task):
    """Every setting of a run. `resolve` fills them in from the environment's preset."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type in (bool, str) and not isinstance(value, field.type):
                expected = "true or false" if field.type is bool else "text in quotes"
                raise InputError(f"{field.name} must be {expected}, got {value!r}.")
        require_integer("seeds", self.seeds, most=MAX_SEEDS)
        require_integer("seed", self.seed, least=0, most=2**31 - self.seeds)
        NetworkConfig.__post_init__(self)
        PPOConfig.__post_init__(self)


SETTINGS = tuple(field.name for field in dataclasses.fields(TrainConfig))


def resolve(**settings: Any) -> TrainConfig:
    """These settings, on top of the preset for their environment and network."""
    for name in settings:
        require_choice("setting", name, SETTINGS)
    env, network = settings.get("env", TrainConfig.env), settings.get("network", TrainConfig.network)
    merged = {**preset(str(env), str(network)), **settings}
    return TrainConfig(**{name: tuple(v) if isinstance(v, list) else v for name, v in merged.items()})  # type: ignore[arg-type]


def preset(env: str, network: str) -> dict[str, Any]:
    """The top-level settings of the environment's preset file, then those of the network's table in it."""
    files = {file.name: file for file in _PRESETS.iterdir()}
    tables = tomllib.loads(files.get(f"{env}.toml", files["default.toml"]).read_text())
    return {name: value for name, value in tables.items() if name in SETTINGS} | tables.get(network, {})


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file that a user wrote."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Write each setting as name = value.") from None


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a config file. Names may be spelled with dashes, like the flags."""
    settings: dict[str, Any] = {}
    for spelling, value in read_toml(path).items():
        name = spelling.replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"{path} has a table [{spelling}]. Put every setting at the top level.")
        require_choice(f"setting in {path}:", name, SETTINGS)
        if name in settings:
            raise InputError(f"{path} sets {name} twice. Remove one.")
        settings[name] = value
    return settings
