"""Whether a network fits its environment. distrax broadcasts wrong shapes, and gymnax takes any action."""

import distrax
import jax
import numpy as np

from equijax.errors import InputError
from equijax.ppo.rollout import Simulator
from equijax.ppo.sampling import is_gaussian


def require_fit(simulator: Simulator, obs: jax.Array, distribution: distrax.Distribution, value: jax.Array) -> None:
    """Refuse a network's outputs on a batch of observations, unless they suit PPO and the action space."""
    if not value.shape == tuple(distribution.batch_shape) == (len(obs),):
        raise InputError(
            f"For observations of shape {obs.shape}, the network gave a value of shape {value.shape} and "
            f"a distribution with batch shape {distribution.batch_shape}; both must be ({len(obs)},). "
            f"Give ActorCritic obs_ndim={obs.ndim - 1}. In a network of your own, squeeze the value, and wrap "
            "per-axis distributions in distrax.Independent."
        )
    if type(distribution) is not distrax.Categorical and not is_gaussian(distribution):  # spare them the tracing
        _require_entropy(distribution)
    space, choices = simulator.env.action_space(simulator.env_params), getattr(distribution, "num_categories", None)
    if hasattr(space, "n"):
        fits, wanted = not distribution.event_shape and choices in (None, space.n), f"one of {space.n} actions"
    elif hasattr(space, "low"):
        fits = choices is None and np.prod(distribution.event_shape) == np.prod(space.shape)
        wanted = f"real actions of shape {space.shape}"
    else:
        return
    if not fits:
        given = f"one of {choices}" if choices else f"real samples of shape {distribution.event_shape}"
        raise InputError(
            f"The environment takes {wanted}, but the network gives {given}. Build it for env.action_space(params)."
        )


def _require_entropy(distribution: distrax.Distribution) -> None:
    try:
        distribution.entropy()
    except NotImplementedError:
        raise InputError(
            f"PPO needs the policy's entropy, and distrax has none for this {type(distribution).__name__}. Return the "
            "distribution from before the transformation. For tanh, end in ej.GaussianHead(space, squash=True), and "
            "give the network that head's `actions` as an attribute."
        ) from None
