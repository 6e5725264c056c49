"""A trained `ActorCritic` policy as plain arrays and settings. numpy_policy.py reads them."""

from typing import Any

import numpy as np

from equijax.algebra.arrays import SignedPermutations
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import plain
from equijax.errors import InputError
from equijax.export.networks import plain_params
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import PLAIN_KINDS
from equijax.policies.heads import LOG_STD_PARAMETER_RANGE, deviation_rep
from equijax.policies.moments import Moments, standardizer
from equijax.policies.towers import convolutions
from equijax.policies.transforms import deviation_maps, element_maps
from equijax.ppo.policy import Policy
from equijax.spaces import Box
from equijax.support.names import STATISTICS


def plain_policy(policy: Policy) -> tuple[dict[str, Any], dict[str, Any]]:
    """The policy's arrays, as a nested dict, and the settings that say how to apply them."""
    network = policy.network
    if not isinstance(network, ActorCritic):
        raise InputError(
            "This policy has a network of your own, so say what it observes: "
            "export_weights(path, policy.network, policy.variables, obs)."
        )
    obs = np.zeros(policy.obs_shape, np.int32 if network.obs_classes else np.float32)
    rep_obs = network.rep_of_input((network.obs_classes,) if network.obs_classes else obs.shape)
    arrays = plain_params(network, policy.variables, obs) | {"value_scale": policy.value_scale}
    if network.normalize_obs:
        moments = Moments(**policy.variables[STATISTICS]["normalizer"])
        arrays["normalizer"] = standardizer(moments, network.kept_by_normalizer(rep_obs))._asdict()
    settings = {
        **{name: getattr(network.config, name) for name in ("activation", "trunk", "mean", "std", "squash")},
        "obs_shape": obs.shape,
        "obs_classes": network.obs_classes,
        "input_shape": (rep_obs.dim,),
        "convolutions": [],
        "pool": network.pool if network.config.convolutions else "flatten",
    }
    if isinstance(rep_obs, ImageRep):
        shape = rep_obs.shape
        settings["input_shape"] = (*shape, rep_obs.channels.dim)
        for layer in convolutions(ImageRep(plain(2), plain(1), shape), network.config, "equivariant"):
            window = layer.window()
            geometry = {"stride": layer.strides, "margins": window.margins(shape), "circular": window.circular}
            settings["convolutions"].append(geometry)
            shape = window.output_shape(shape)
    if isinstance(network.action_space, Box):
        _add_gaussian(arrays, network)
        settings["action_shape"] = network.action_space.shape
    if network.kind == "averaged" and network.symmetry:
        action = network.symmetry.action
        maps = {
            "obs": element_maps(channels_of(rep_obs)),
            "action_inverse": element_maps(action, inverse=True),
            "std_inverse": deviation_maps(action),
            **({"plane": rep_obs.plane.matrices} if isinstance(rep_obs, ImageRep) else {}),
        }
        arrays["group"] = {
            name: own._asdict() if isinstance(own, SignedPermutations) else own for name, own in maps.items()
        }
    return arrays, settings


def _add_gaussian(arrays: dict[str, Any], network: ActorCritic) -> None:
    """Give each axis of the action its own deviation, and add the constants of the head and the box."""
    box, head = network.action_space, arrays["actor_head"]
    symmetry = None if network.kind in (*PLAIN_KINDS, "averaged") else network.symmetry
    rep_action = symmetry.action if symmetry else plain(box.dim)
    rep, feature_of_axis = deviation_rep(rep_action)
    if network.std == "parameter":
        head["log_std"] = np.clip(head["log_std"], *LOG_STD_PARAMETER_RANGE)[rep.block_numbers[feature_of_axis]]
    else:
        head["std"] = {name: array[..., feature_of_axis] for name, array in head["std"].items()}
    head |= network.action_head(rep_action, rep_action, parent=None).constants()._asdict()
    arrays["box"] = {name: getattr(box, name) for name in ("low", "high", "center", "radius")}
