"""Settings that are given from Python as objects, and not by name."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import numpy as np

from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.registry import make_env
from equijax.errors import InputError
from equijax.experiments.config import SymmetryFile, TrainConfig
from equijax.policies.actor_critic import ActorCritic
from equijax.spaces import describe_space
from equijax.support.user_code import Given
from equijax.symmetry.file_writing import file_text, table_of
from equijax.symmetry.known import known_for, symmetry_of


def as_settings(settings: dict[str, Any], env: Any = None, symmetry: Any = None, network: Any = None) -> dict[str, Any]:
    """The settings with these three, as a config can hold them. None leaves one out."""
    settings = dict(settings)
    if isinstance(params := settings.get("env_params"), Mapping):
        settings["env_params"] = [f"{name}={as_text(value)}" for name, value in params.items()]
    if env is not None:
        settings["env"] = env if isinstance(env, str) else _given_env(env)
    if type(network) is ActorCritic:
        settings |= _settings_of(network, settings)
        if isinstance(symmetry, Symmetry) and network.symmetry not in (None, symmetry):
            raise InputError("The network was built on another symmetry than the one given. Leave out symmetry.")
        symmetry = network.symmetry if symmetry is None else symmetry
    elif isinstance(network, nn.Module):
        settings["network"] = Given(network, type(network).__name__)
    elif isinstance(network, str):
        settings["network"] = network
    elif network is not None:
        raise InputError(f"network must be a name or a Flax Linen module, got {network!r}.")
    if isinstance(symmetry, str | os.PathLike):
        settings["symmetry"] = os.fspath(symmetry)
    elif isinstance(symmetry, Symmetry):
        settings["symmetry"] = _file_of(symmetry, settings.get("env", TrainConfig.env))
    elif symmetry is not None:
        raise InputError(f'symmetry must be a Symmetry, the path of a file or "auto", got {symmetry!r}.')
    return settings


def as_text(value: Any) -> str:
    """A parameter's value as it is typed after `name=`."""
    return value if isinstance(value, str) else json.dumps(value, default=lambda own: np.asarray(own).tolist())


def _given_env(env: Any) -> Given:
    pair = env if isinstance(env, tuple) and len(env) == 2 else (env, None)
    if not (hasattr(pair[0], "step") or hasattr(pair[0], "open") or callable(pair[0])):
        raise InputError(
            f"env must be a name, an environment, (env, params) or a function that makes one, got {env!r}."
        )
    own = pair[0] if isinstance(pair[0], type) else getattr(pair[0], "unwrapped", pair[0])
    return Given(pair, getattr(own, "__name__", type(own).__name__))


def _settings_of(network: ActorCritic, others: dict[str, Any]) -> dict[str, Any]:
    """The run builds an equal network from these, so that its folder can be loaded without the object."""
    own = dataclasses.asdict(network.config)
    if twice := sorted(own.keys() & others.keys()):
        raise InputError(f"The ActorCritic already has its {twice[0]}. Leave that setting out, or name the network.")
    env = as_environment(*make_env(name := others.get("env", TrainConfig.env), others.get("env_params", ())))
    if network.action_space != describe_space(env.action_space):
        raise InputError(f"The network was built for other actions than those of {name}. Build it anew, or set env.")
    return own


def _file_of(symmetry: Symmetry, env: str) -> str:
    """The built-in symmetry needs no file."""
    if known_for(env) and symmetry == symmetry_of(env):
        return ""
    return SymmetryFile.holding(
        file_text(table_of(symmetry, int(g)) for g in symmetry.group.generators), "the symmetry"
    )
