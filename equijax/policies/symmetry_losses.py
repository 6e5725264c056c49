"""Using a symmetry without building it into the network: plain functions that `make_ppo` takes."""

from collections.abc import Callable
from typing import Any, get_args

import distrax
import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import per_axis
from equijax.algebra.action_checks import require_preserved
from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_choice
from equijax.policies.config import Copies
from equijax.policies.heads import is_squashed
from equijax.policies.transforms import aligned, orbit, orbit_of_samples, parameters_of
from equijax.spaces import Discrete, describe_space

PolicyFunction = Callable[[jax.Array], distrax.Distribution]


def augmentation(symmetry: Symmetry, action_space: Any, copies: Copies = "all") -> Callable[[Any, jax.Array], Any]:
    """`(minibatch, key) -> minibatch`, with every transform of each sample, or one at random in its place.

    A transformed sample keeps its log-probability: that is how likely the transformed policy, which could
    have collected it, was to act so.
    """
    require_choice("copies", copies, get_args(Copies))
    space = describe_space(action_space)
    require_preserved(space, symmetry.action)

    def augment(batch: Any, key: jax.Array) -> Any:
        order, size = symmetry.group.order, len(batch.obs)
        every = jax.tree.map(lambda x: jnp.broadcast_to(x, (order, *x.shape)), batch)._replace(
            obs=_orbit_of_obs(symmetry, batch.obs), sample=orbit_of_samples(symmetry.action, space, batch.sample)
        )
        if copies == "all":
            return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), every)
        elements = jax.random.randint(key, (size,), 0, order)
        return jax.tree.map(lambda x: x[elements, jnp.arange(size)], every)

    return augment


def mirror_loss(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, jax.Array], jax.Array]:
    """`(policy, obs) -> loss`: the mean squared difference between π(g·obs) and g·π(obs).

    It compares probabilities, or means and deviations in half-widths of the box. Those of a squashed
    `GaussianHead` are compared before the tanh, where they have the same units.
    """
    differences = _differences(symmetry, action_space)
    return lambda policy, obs: jnp.mean(differences(policy, obs) ** 2)


def symmetry_error(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, jax.Array], jax.Array]:
    """`(policy, obs) -> error`: the largest of `mirror_loss`'s differences, averaged over the observations."""
    differences = _differences(symmetry, action_space)
    return lambda policy, obs: jnp.abs(differences(policy, obs)).max(axis=(0, 2)).mean()


def _differences(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, jax.Array], jax.Array]:
    space = describe_space(action_space)
    require_preserved(space, symmetry.action)

    def differences(policy: PolicyFunction, obs: jax.Array) -> jax.Array:
        """(order − 1, batch, parameters); the identity's zeros only if there is no other element."""
        # A network is only promised one batch axis.
        distribution = policy(jax.lax.collapse(_orbit_of_obs(symmetry, obs), 0, 2))
        if isinstance(space, Discrete) != isinstance(distribution, distrax.Categorical):
            raise InputError(
                "symmetry_error and the mirror loss need a distrax.Categorical for discrete actions, and real samples "
                f"for a Box. The network gives a {type(distribution).__name__} for a {type(space).__name__} space."
            )
        parameters, copies = parameters_of(distribution, batch_axes=1), symmetry.group.order
        each = space.dim if isinstance(space, Discrete) else 2 * space.dim
        if parameters.size != copies * len(obs) * each:
            raise InputError(
                f"The network's distribution does not fit the symmetry's {space.dim} actions or action axes. "
                "Build it for env.action_space(params)."
            )
        parameters = aligned(symmetry.action, parameters.reshape(copies, len(obs), each))
        if isinstance(space, Discrete):
            parameters = jnp.exp(parameters)
        elif not is_squashed(distribution):
            parameters = parameters / per_axis(np.tile(space.radius, 2), parameters)
        return parameters[min(1, len(parameters) - 1) :] - parameters[:1]

    return differences


def _orbit_of_obs(symmetry: Symmetry, obs: jax.Array) -> jax.Array:
    """(order, batch, ...): every transform of a batch of observations, which may be indices."""
    rep = symmetry.obs
    if isinstance(rep, ImageRep):
        return orbit(rep, obs.astype(jnp.float32))
    if obs.ndim == 1 and rep.dim > 1:
        if not rep.only_permutes:
            raise InputError("These observations are indices, which a symmetry can only permute. Remove its signs.")
        return orbit_of_samples(rep, Discrete(rep.dim), obs.astype(int))
    features = obs.reshape(len(obs), -1).astype(jnp.float32)
    rep.require_features(features.shape)
    return orbit(rep, features).reshape(-1, *obs.shape)
