"""network.json: all that is needed to rebuild a network without its environment."""

import dataclasses
from typing import Any

from equijax.algebra.symmetry import Symmetry
from equijax.policies.actions import Discrete
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import NetworkConfig


def record_of_network(network: ActorCritic, obs_shape: tuple[int, ...]) -> dict[str, Any]:
    symmetry = network.symmetry
    return {
        "settings": dataclasses.asdict(network.config),
        "obs_shape": obs_shape,
        "action_space": dataclasses.asdict(network.action_space),
        "symmetry": symmetry
        and {"obs": symmetry.obs.generators.tolist(), "action": symmetry.action.generators.tolist()},
    }


def network_from_record(record: dict[str, Any]) -> ActorCritic:
    config = NetworkConfig(**{**record["settings"], "hidden": tuple(record["settings"]["hidden"])})
    symmetry = record["symmetry"] and Symmetry.from_generators(**record["symmetry"])
    return ActorCritic.from_config(config, symmetry, Discrete(**record["action_space"]), len(record["obs_shape"]))
