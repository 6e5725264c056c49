"""Using a symmetry without building it into the network: plain functions that `make_ppo` takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

import distrax
import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap, per_axis
from equijax.algebra.action_checks import require_preserved
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_choice
from equijax.policies.config import Copies
from equijax.policies.heads import is_squashed
from equijax.policies.transforms import aligned, orbit_of_obs, orbit_of_samples, parameters_of
from equijax.spaces import ActionSpace, Box, describe_space
from equijax.support.pytrees import count_rows, merge_leading_axes, swap_leading_axes

PolicyFunction = Callable[[Any], distrax.Distribution]


def augmentation(symmetry: Symmetry, action_space: Any, copies: Copies = "all") -> Callable[[Any, jax.Array], Any]:
    """Train on transformed copies of the data. Pass the result to `make_ppo` as `augment`.

    A transformed sample keeps its log-probability: that is how likely the transformed policy, which could have
    collected it, was to act so. With memory, whole sequences are transformed, and each copy has its own memory.

    Args:
        symmetry: The environment's symmetry.
        action_space: Its action space.
        copies: `all` for every transform of each row, or `random` for one at random in its place.

    Returns:
        A function `(minibatch, key) -> minibatch`. With `all`, the result has `group.order` times the rows.

    Example:
        >>> import equijax as ej
        >>> env, params = ej.make_env("CartPole-v1")
        >>> augment = augmentation(ej.symmetry_of("CartPole-v1"), env.action_space(params), "random")
        >>> ppo = ej.make_ppo(env, params, ej.ActorCritic(None, env.action_space(params), kind="mlp"), augment=augment)
    """
    require_choice("copies", copies, get_args(Copies))
    space = describe_space(action_space)
    require_preserved(space, symmetry.action)
    return _Augmentation(symmetry, space, copies == "all")


def mirror_loss(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, Any], jax.Array]:
    """The mean squared difference between π(g·obs) and g·π(obs). Pass it to `make_ppo` as `mirror_loss`.

    It compares probabilities, or means and deviations in half-widths of the box. Those of a squashed
    `GaussianHead` are compared before the tanh, where they have the same units.

    Args:
        symmetry: The environment's symmetry.
        action_space: Its action space.

    Returns:
        A function from a policy and observations (batch, ...) to one number.

    Example:
        >>> import equijax as ej
        >>> from gymnax.environments.spaces import Discrete
        >>> always_left = lambda obs: distrax.Categorical(probs=jnp.tile(jnp.array([1.0, 0.0]), (len(obs), 1)))
        >>> float(mirror_loss(ej.symmetry_of("CartPole-v1"), Discrete(2))(always_left, jnp.ones((3, 4))))
        1.0
    """
    differences = _differences(symmetry, action_space)
    return lambda policy, obs: jnp.mean(differences(policy, obs) ** 2)


def symmetry_error(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, Any], jax.Array]:
    """How far a policy is from its symmetry: the largest of `mirror_loss`'s differences, averaged over observations.

    Args:
        symmetry: The environment's symmetry.
        action_space: Its action space.

    Returns:
        A function from a policy and observations (batch, ...) to one number, for the `monitors` of `make_ppo`.

    Example:
        >>> import equijax as ej
        >>> from gymnax.environments.spaces import Discrete
        >>> uniform = lambda obs: distrax.Categorical(logits=jnp.zeros((len(obs), 2)))
        >>> float(symmetry_error(ej.symmetry_of("CartPole-v1"), Discrete(2))(uniform, jnp.ones((3, 4))))
        0.0
    """
    differences = _differences(symmetry, action_space)
    return lambda policy, obs: jnp.abs(differences(policy, obs)).max(axis=(0, 2)).mean()


@dataclass(frozen=True)
class _Augmentation:
    symmetry: Symmetry
    space: ActionSpace
    keeps_all: bool

    def copies(self, obs: Any, batch_ndim: int) -> Any:
        """Every transform of the observations, along a new first axis."""
        return orbit_of_obs(self.symmetry, obs, batch_ndim)

    def __call__(self, batch: Any, key: jax.Array) -> Any:
        order, size = self.symmetry.group.order, len(batch.log_prob)
        every = jax.tree.map(lambda x: jnp.broadcast_to(x, (order, *x.shape)), batch)._replace(
            obs=self.copies(batch.obs, batch.log_prob.ndim),
            sample=orbit_of_samples(self.symmetry.action, self.space, batch.sample),
            memory=swap_leading_axes(batch.memory),  # it comes as (sequences, copies, ...)
        )
        if self.keeps_all:
            return merge_leading_axes(every)
        elements = jax.random.randint(key, (size,), 0, order)
        return jax.tree.map(lambda x: x[elements, jnp.arange(size)], every)


def _differences(symmetry: Symmetry, action_space: Any) -> Callable[[PolicyFunction, Any], jax.Array]:
    space = describe_space(action_space)
    require_preserved(space, symmetry.action)

    def differences(policy: PolicyFunction, obs: Any) -> jax.Array:
        """(order − 1, batch, parameters); the identity's zeros only if there is no other element."""
        # A network is only promised one batch axis.
        distribution = policy(merge_leading_axes(orbit_of_obs(symmetry, obs)))
        parameters = parameters_of(ActionMap(space), distribution, batch_axes=1)
        shape = (symmetry.group.order, count_rows(obs), 2 * space.dim if isinstance(space, Box) else space.dim)
        if parameters.size != np.prod(shape):
            raise InputError(
                f"The network's distribution does not fit the symmetry's {space.dim} actions or action axes. "
                "Build it for env.action_space(params)."
            )
        parameters = aligned(symmetry.action, parameters.reshape(shape))
        if not isinstance(space, Box):
            parameters = jnp.exp(parameters)
        elif not is_squashed(distribution):
            parameters = parameters / per_axis(np.tile(space.radius, 2), parameters)
        return parameters[min(1, len(parameters) - 1) :] - parameters[:1]

    return differences
