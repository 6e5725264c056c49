"""network.json: all that is needed to build a network without its environment."""

import dataclasses
import inspect
import json
import math
from pathlib import Path
from typing import Any

import flax.linen as nn

from equijax.algebra.arrays import Generators, SignedPermutations, as_generators
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.functional.layer import hashable
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import NetworkConfig
from equijax.runs.folders import read_json
from equijax.runs.settings import matches
from equijax.spaces import ActionSpace, Box, Discrete
from equijax.support.user_code import describe_exception, import_function


def build_network(
    config: NetworkConfig, symmetry: Symmetry | None, space: ActionSpace, obs_shape: tuple[int, ...], obs_classes: int
) -> nn.Module:
    """An `ActorCritic`, or what a user's `module:factory` makes of the arguments that it names."""
    if not config.has_factory:
        return ActorCritic.from_config(config, symmetry, space, obs_ndim=len(obs_shape), obs_classes=obs_classes)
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
    config: NetworkConfig, symmetry: Symmetry | None, space: ActionSpace, obs_shape: tuple[int, ...], obs_classes: int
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


def network_from_record(record: dict[str, Any]) -> nn.Module:
    config = NetworkConfig(**{name: hashable(value) for name, value in record["settings"].items()})
    symmetry = record["symmetry"] and _symmetry_from_record(record["symmetry"])
    space = space_from_record(record["action_space"])
    return build_network(config, symmetry, space, tuple(record["obs_shape"]), record["obs_classes"])


def require_same_network(path: Path, record: dict[str, Any]) -> None:
    saved = read_json(path)
    if saved.get("symmetry"):  # formats 1 and 2 hold matrices, also for permutations
        saved["symmetry"] = {
            name: entry if name == "shape" else _record_of_maps(_maps_from_record(entry))
            for name, entry in saved["symmetry"].items()
        }
    if differing := [name for name in record if not matches(record[name], saved.get(name))]:
        what = {"settings": "network"}.get(differing[0], differing[0])
        raise InputError(
            f"The run in {path.parent} was started with another {what}, as its {path.name} shows. "
            "Put back the environment and the files that it started with, or start a new run with --out."
        )


def space_from_record(record: dict[str, Any]) -> ActionSpace:
    if "n" in record:
        return Discrete(record["n"])
    low = tuple(-math.inf if bound is None else bound for bound in record["low"])
    high = tuple(math.inf if bound is None else bound for bound in record["high"])
    return Box(low, high, tuple(record["shape"]))


def _own_part(config: NetworkConfig) -> NetworkConfig:
    return NetworkConfig(**{field.name: getattr(config, field.name) for field in dataclasses.fields(NetworkConfig)})


def _record_of_symmetry(symmetry: Symmetry) -> dict[str, Any]:
    reps, shape = {"obs": channels_of(symmetry.obs), "action": symmetry.action}, {}
    if isinstance(symmetry.obs, ImageRep):
        reps["plane"], shape = symmetry.obs.plane, {"shape": symmetry.obs.shape}
    return {name: _record_of_maps(rep.steps or rep.generators) for name, rep in reps.items()} | shape


def _symmetry_from_record(record: dict[str, Any]) -> Symmetry:
    sides = {name: _maps_from_record(entry) for name, entry in record.items() if name != "shape"}
    return Symmetry.from_generators(**sides, shape=record.get("shape"))


def _record_of_maps(maps: Generators) -> Any:
    """A table of `permutations` and `signs`, or else a list of matrices."""
    if isinstance(maps, SignedPermutations):
        return {name: array.tolist() for name, array in maps._asdict().items()}
    return maps.tolist()


def _maps_from_record(entry: Any) -> Generators:
    return as_generators(SignedPermutations(**entry) if isinstance(entry, dict) else entry)


def _record_of_space(space: ActionSpace) -> dict[str, Any]:
    if isinstance(space, Discrete):
        return {"n": space.n}
    # JSON has no infinity, so an absent bound is null.
    low, high = ([bound if math.isfinite(bound) else None for bound in side] for side in (space.low, space.high))
    return {"low": low, "high": high, "shape": space.shape}
