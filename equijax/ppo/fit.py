"""Whether a network fits its environment. distrax broadcasts wrong shapes, and gymnax takes any action."""

import math
from collections.abc import Mapping
from typing import Any

import distrax
import jax

from equijax.actions import ActionMap, MultiCategorical, categorical_in
from equijax.errors import InputError
from equijax.ppo.network import Agent, Outputs
from equijax.ppo.rollout import EnvCarry, is_gaussian
from equijax.spaces import ActionSpace, Box, Discrete, describe_space
from equijax.support.pytrees import count_rows, types_and_shapes


def require_fit(env: Any, agent: Agent, position: EnvCarry, outputs: Outputs) -> None:
    """Refuse a network's outputs on a batch of observations, unless they suit PPO and the action space."""
    (distribution, value, memory), batch = outputs, (count_rows(position.obs),)
    if value.shape != batch or tuple(distribution.batch_shape) != batch:
        shapes, ndim = (jax.tree.map(part, position.obs) for part in (lambda x: x.shape, lambda x: x.ndim - 1))
        raise InputError(
            f"For observations of shape {shapes}, the network gave a value of shape {value.shape} and "
            f"a distribution with batch shape {distribution.batch_shape}; both must be {batch}. "
            f"Give ActorCritic obs_ndim={ndim}. In a network of your own, squeeze the value, and wrap "
            "per-axis distributions in distrax.Independent."
        )
    indices, known = env.obs_classes, getattr(agent.network, "obs_classes", None)
    if isinstance(indices, Mapping) and indices and known is not None and known != indices:
        raise InputError(f"Some keys of the observation are indices. Give ActorCritic obs_classes={dict(indices)}.")
    before, after = types_and_shapes(position.memory), types_and_shapes(memory)
    if before != after or any(leaf.shape[:1] != batch for leaf in jax.tree.leaves(memory)):
        raise InputError(
            f"initial_memory({batch}) gives {before}, and the network then returns {after}. Both must be alike, "
            "and start with the batch's axes."
        )
    if categorical_in(distribution) is None and not is_gaussian(distribution):  # spare those the tracing
        _require_entropy(distribution)
    if isinstance(actions := agent.actions, ActionMap):
        _require_actions(describe_space(env.action_space, bounds=False), actions.space, distribution)


def _require_actions(space: ActionSpace, own_space: ActionSpace, distribution: distrax.Distribution) -> None:
    choices = getattr(getattr(distribution, "distribution", distribution), "num_categories", None)
    event = tuple(distribution.event_shape)
    if isinstance(space, Box):
        fits, wanted = choices is None and math.prod(event) == space.dim, f"real actions of shape {space.shape}"
    elif isinstance(space, Discrete):
        fits, wanted = not event and choices in (None, space.n), f"one of {space.n} actions"
    else:
        padded = isinstance(distribution, MultiCategorical) or len(set(space.nvec)) == 1
        fits = event == (len(space.nvec),) and choices == max(space.nvec) and padded
        wanted = f"{len(space.nvec)} choices among {list(space.nvec)}, as from ej.CategoricalHead(space)"
    if not fits:
        given = (
            f"one of {choices}" if choices and not event else f"{'' if choices else 'real '}samples of shape {event}"
        )
        raise InputError(
            f"The environment takes {wanted}, but the network gives {given}. Build it for env.action_space(params)."
        )
    if not isinstance(space, Box) and own_space != space:
        raise InputError(f"The environment takes {space}, but the network was built for {own_space}. Build it anew.")


def _require_entropy(distribution: distrax.Distribution) -> None:
    try:
        distribution.entropy()
    except NotImplementedError:
        raise InputError(
            f"PPO needs the policy's entropy, and distrax has none for this {type(distribution).__name__}. Return the "
            "distribution from before the transformation. For tanh, end in ej.GaussianHead(space, squash=True), and "
            "give the network that head's `actions` as an attribute."
        ) from None
