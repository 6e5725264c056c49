"""network.json: all that is needed to rebuild a network without its environment."""

import dataclasses
import math
from typing import Any

from equijax.algebra.spaces import Box, Discrete
from equijax.algebra.symmetry import Symmetry
from equijax.functional.layer import hashable
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import NetworkConfig


def record_of_network(network: ActorCritic, obs_shape: tuple[int, ...]) -> dict[str, Any]:
    symmetry = network.symmetry
    return {
        "settings": dataclasses.asdict(network.config),
        "obs_shape": obs_shape,
        "obs_classes": network.obs_classes,
        "action_space": _record_of_space(network.action_space),
        "symmetry": symmetry and symmetry.to_generators(),
    }


def network_from_record(record: dict[str, Any]) -> ActorCritic:
    config = NetworkConfig(**{name: hashable(value) for name, value in record["settings"].items()})
    symmetry = record["symmetry"] and Symmetry.from_generators(**record["symmetry"])
    observations = {"obs_ndim": len(record["obs_shape"]), "obs_classes": record["obs_classes"]}
    return ActorCritic.from_config(config, symmetry, _space_from_record(record["action_space"]), **observations)


def _record_of_space(space: Discrete | Box) -> dict[str, Any]:
    if isinstance(space, Discrete):
        return {"n": space.n}
    # JSON has no infinity, so an absent bound is null.
    low, high = ([bound if math.isfinite(bound) else None for bound in side] for side in (space.low, space.high))
    return {"low": low, "high": high, "shape": space.shape}


def _space_from_record(record: dict[str, Any]) -> Discrete | Box:
    if "n" in record:
        return Discrete(record["n"])
    low = tuple(-math.inf if bound is None else bound for bound in record["low"])
    high = tuple(math.inf if bound is None else bound for bound in record["high"])
    return Box(low, high, tuple(record["shape"]))
