"""A trained `ActorCritic` policy as plain arrays and settings. numpy_policy.py reads them."""

from typing import Any

import jax
import numpy as np

from equijax.algebra.arrays import SignedPermutations
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, plain
from equijax.errors import InputError
from equijax.export.networks import plain_params
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import NetworkConfig
from equijax.policies.heads import LOG_STD_PARAMETER_RANGE, deviation_rep
from equijax.policies.ignoring import used_features
from equijax.policies.linear import FREE
from equijax.policies.normalizer import Moments, standardizer
from equijax.policies.towers import convolutions, named
from equijax.policies.transforms import deviation_maps, element_maps
from equijax.ppo.policy import Policy
from equijax.spaces import ACTION_MASK, Box, Discrete, MultiDiscrete, by_key
from equijax.support.names import STATISTICS


def plain_policy(policy: Policy) -> tuple[dict[str, Any], dict[str, Any]]:
    """The policy's arrays, as a nested dict, and the settings that say how to apply them."""
    network = policy.network
    if not isinstance(network, ActorCritic):
        raise InputError(
            "This policy has a network of your own, so say what it observes: "
            "export_weights(path, policy.network, policy.variables, obs), followed for a recurrent one by its memory."
        )
    shapes, classes, space = by_key(policy.obs_shape), by_key(network.obs_classes), network.action_space
    obs = {key: np.zeros(shape, np.int32) for key, shape in shapes.items()}
    arguments = (obs.get("", obs), *([network.initial_memory()] if network.memory else []))
    arrays = _with_free_parts_added(plain_params(network, policy.variables, *arguments)) | {
        "value_scale": policy.value_scale
    }
    settings = {name: getattr(network, name) for name in ("activation", "trunk", "mean", "std", "squash")}
    settings["pool"] = network.pool if network.config.convolutions else "flatten"
    reps, inputs = network.reps_of_inputs(shapes), {}
    for key, rep in reps.items():
        inputs[key] = {"obs_shape": shapes[key], "obs_classes": classes.get(key, 0)} | _geometry(rep, network.config)
        if network.normalize_obs:
            moments = Moments(**policy.variables[STATISTICS][named("normalizer", key)])
            arrays[named("normalizer", key)] = standardizer(moments, network.kept_by_normalizer(rep))._asdict()
        if network.ignore_obs:  # a scale of 0 ignores a feature
            used = used_features(key, rep, network.config.ignored_ranges)
            own = arrays.get("normalizer", {"mean": 0 * used, "scale": 1, "bound": used + np.inf})
            arrays["normalizer"] = own | {"scale": own["scale"] * used}
    if "" in inputs:
        settings |= inputs[""]
    else:
        settings["inputs"] = {key: own | {"suffix": named("", key)} for key, own in inputs.items()}
        settings |= {"keys": network.keys_seen(shapes), "masked": ACTION_MASK in shapes}
    if network.memory:
        settings["memory_shape"] = next(iter(network.initial_memory().values())).shape
    if isinstance(space, Box):
        _add_gaussian(arrays, network, space)
        settings["action_shape"] = space.shape
    elif space != Discrete(space.dim):
        choices = space.nvec if isinstance(space, MultiDiscrete) else (space.n,)
        settings["choices"] = {"counts": choices, "start": space.start, "shape": space.shape}
    if network.architecture.averaged and network.symmetry:
        arrays["group"] = _group_arrays(reps, network.symmetry.action)
    return arrays, settings


def _with_free_parts_added(params: dict[str, Any]) -> dict[str, Any]:
    """A relaxed layer is one ordinary layer, whose kernel and bias are the sums of its two parts'."""
    for part in params.values():
        for name in [name for name in part if name.endswith(FREE)]:
            part[name.removesuffix(FREE)] = jax.tree.map(np.add, part[name.removesuffix(FREE)], part.pop(name))
    return params


def _geometry(rep: Rep | ImageRep, config: NetworkConfig) -> dict[str, Any]:
    """The shape that one array takes as the network's input, and where the convolutions' windows lie on it."""
    if isinstance(rep, Rep):
        return {"input_shape": (rep.dim,), "convolutions": []}
    shape, windows = rep.shape, []
    for layer in convolutions(ImageRep(plain(2), plain(1), shape), config, "equivariant"):
        window = layer.window()
        windows.append({"stride": layer.strides, "margins": window.margins(shape), "circular": window.circular})
        shape = window.output_shape(shape)
    return {"input_shape": (*rep.shape, rep.channels.dim), "convolutions": windows}


def _group_arrays(reps: dict[str, Rep | ImageRep], action: Rep) -> dict[str, Any]:
    """How each element moves the inputs, and how its inverse moves the outputs."""
    maps = {"action_inverse": element_maps(action, inverse=True), "std_inverse": deviation_maps(action)}
    for key, rep in reps.items():
        maps[named("obs", key)] = element_maps(channels_of(rep))
        if isinstance(rep, ImageRep):
            maps[named("plane", key)] = rep.plane.matrices
    return {name: own._asdict() if isinstance(own, SignedPermutations) else own for name, own in maps.items()}


def _add_gaussian(arrays: dict[str, Any], network: ActorCritic, box: Box) -> None:
    """Give each axis of the action its own deviation, and add the constants of the head and the box."""
    head, rep_action = arrays["actor_head"], network.rep_of_outputs
    rep, feature_of_axis = deviation_rep(rep_action)
    if network.std == "parameter":
        head["log_std"] = np.clip(head["log_std"], *LOG_STD_PARAMETER_RANGE)[rep.block_numbers[feature_of_axis]]
    else:
        head["std"] = {name: array[..., feature_of_axis] for name, array in head["std"].items()}
    head |= network.action_head(rep_action, rep_action, parent=None).constants()._asdict()
    arrays["box"] = {name: getattr(box, name) for name in ("low", "high", "center", "radius")}
