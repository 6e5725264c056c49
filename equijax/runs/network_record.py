"""network.json: all that is needed to build a network without its environment."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn

from equijax.algebra.arrays import Generators, SignedPermutations, as_generators
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.functional.layer import hashable
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import NetworkConfig
from equijax.runs.formats import matches, read_network_record
from equijax.spaces import ActionSpace, Box, Discrete, MultiDiscrete
from equijax.support.user_code import Given, describe_exception, import_function


def build_network(
    config: NetworkConfig, symmetry: Symmetry | None, space: ActionSpace, obs_shape: Any, obs_classes: Any
) -> nn.Module:
    """An `ActorCritic`, or what a user's `module:factory` makes of the arguments that it names."""
    if not config.has_factory:
        obs_ndim = _for_each_key(len, obs_shape)
        return ActorCritic.from_config(config, symmetry, space, obs_ndim=obs_ndim, obs_classes=obs_classes)
    factory = import_function(config.network)
    offered = {"symmetry": symmetry, "action_space": space, "obs_shape": obs_shape, "config": _own_part(config)}
    try:
        network = factory(**{name: offered[name] for name in inspect.signature(factory).parameters if name in offered})
    except Exception as error:
        raise InputError(
            f"Making {config.network} failed with {describe_exception(error)}. "
            f"A network's factory may take arguments named {', '.join(offered)}."
        ) from error
    if not isinstance(network, nn.Module):
        raise InputError(f"{config.network} must return a Flax Linen module, but returned {network!r}.")
    return network


def record_of_network(
    config: NetworkConfig, symmetry: Symmetry | None, space: ActionSpace, obs_shape: Any, obs_classes: Any
) -> dict[str, Any]:
    """The arguments of `build_network`, as JSON gives them back."""
    record = {
        "settings": dataclasses.asdict(_own_part(config)),
        "obs_shape": obs_shape,
        "obs_classes": obs_classes,
        "action_space": _record_of_space(space),
        "symmetry": symmetry and _record_of_symmetry(symmetry),
    }
    return json.loads(json.dumps(record))


def completed_settings(record: dict[str, Any]) -> dict[str, Any]:
    """The network's settings, with the defaults of those that are newer than the record."""
    return json.loads(json.dumps(dataclasses.asdict(NetworkConfig()))) | record["settings"]


def network_from_record(record: dict[str, Any], given: nn.Module | None = None) -> nn.Module:
    """`given` is the network of a run that was given it as an object."""
    if given is not None:
        if not isinstance(given, nn.Module) or Given(given, type(given).__name__) != record["settings"]["network"]:
            raise InputError(
                f"This run's network is {record['settings']['network']}, and not that {type(given).__name__}. "
                "Pass network= only for a module of your own that the run was given as an object."
            )
        return given
    config = NetworkConfig(**{name: hashable(value) for name, value in record["settings"].items()})
    symmetry = record["symmetry"] and _symmetry_from_record(record)
    space = space_from_record(record["action_space"])
    return build_network(config, symmetry, space, obs_shape_from_record(record), record["obs_classes"])


def require_same_network(path: Path, record: dict[str, Any]) -> None:
    """Refuse a network whose record differs from the one in a run's file."""
    saved = read_network_record(path)
    if differing := [name for name in record if not matches(record[name], saved.get(name))]:
        what = {"settings": "network"}.get(differing[0], differing[0])
        raise InputError(
            f"The run in {path.parent} was started with another {what}, as its {path.name} shows. "
            "Put back the environment and the files that it started with, or start a new run with --out."
        )


def space_from_record(record: dict[str, Any]) -> ActionSpace:
    if "n" in record:
        return Discrete(**record)
    if "nvec" in record:
        return MultiDiscrete(**{name: tuple(values) for name, values in record.items()})
    low = tuple(-math.inf if bound is None else bound for bound in record["low"])
    high = tuple(math.inf if bound is None else bound for bound in record["high"])
    return Box(low, high, tuple(record["shape"]))


def obs_shape_from_record(record: dict[str, Any]) -> Any:
    return _for_each_key(tuple, record["obs_shape"])


def _for_each_key(function: Callable[[Any], Any], value: Any) -> Any:
    return {key: function(entry) for key, entry in value.items()} if isinstance(value, dict) else function(value)


def _own_part(config: NetworkConfig) -> NetworkConfig:
    return NetworkConfig(**{field.name: getattr(config, field.name) for field in dataclasses.fields(NetworkConfig)})


def _record_of_symmetry(symmetry: Symmetry) -> dict[str, Any]:
    """For a dict observation, `obs`, `plane` and `shape` each hold an entry for each key."""
    sides = symmetry.to_generators()
    return {name: side if name == "shape" else _for_each_key(_record_of_maps, side) for name, side in sides.items()}


def _symmetry_from_record(record: dict[str, Any]) -> Symmetry:
    sides = dict(record["symmetry"])
    for name in sides.keys() - {"shape"}:
        is_by_key = isinstance(record["obs_shape"], dict) and name != "action"
        sides[name] = _for_each_key(_maps_from_record, sides[name]) if is_by_key else _maps_from_record(sides[name])
    return Symmetry.from_generators(**sides)


def _record_of_maps(maps: Generators) -> Any:
    """A table of `permutations` and `signs`, or else a list of matrices."""
    return maps.to_lists() if isinstance(maps, SignedPermutations) else maps.tolist()


def _maps_from_record(entry: Any) -> Generators:
    return as_generators(SignedPermutations(**entry) if isinstance(entry, dict) else entry)


def _record_of_space(space: ActionSpace) -> dict[str, Any]:
    if not isinstance(space, Box):
        return dataclasses.asdict(space)
    # JSON has no infinity, so an absent bound is null.
    low, high = ([bound if math.isfinite(bound) else None for bound in side] for side in (space.low, space.high))
    return {"low": low, "high": high, "shape": space.shape}
