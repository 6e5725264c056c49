"""Heads: from a network's last features to a distribution over actions, or to a value."""

import math
from dataclasses import KW_ONLY
from functools import cache
from typing import Any, NamedTuple, get_args

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap, per_axis
from equijax.algebra.action_checks import require_preserved
from equijax.algebra.arrays import frozen
from equijax.algebra.representations import Rep, common_group, plain, trivial
from equijax.errors import InputError, require_bool, require_choice, require_number
from equijax.functional._compute.fourier_layout import Features, take, to_array
from equijax.linen.module import Module
from equijax.policies.config import Mean, NetworkConfig, Std, Weights
from equijax.policies.linear import dense
from equijax.spaces import Box, describe_space
from equijax.support.names import InitName

LOG_STD_RANGE = (-20.0, 2.0)
"""Of a deviation that comes from the state, in the units of the samples."""
LOG_STD_PARAMETER_RANGE = (-20.0, 20.0)
"""Of a learned deviation, in half-widths of the box. Far beyond it, log-probabilities overflow float32."""


class _ActionHead(Module):
    action_space: Any
    rep_in: Rep | None = None
    rep_action: Rep | None = None
    _: KW_ONLY
    space: Weights = "equivariant"
    kernel_init: InitName = NetworkConfig.init
    gain: float = NetworkConfig.policy_gain

    def __post_init__(self) -> None:
        self.action_space = describe_space(self.action_space)
        if (self.rep_in is None) != (self.rep_action is None):
            raise InputError("Give a head both rep_in and rep_action, or neither for a plain one.")
        if self.rep_in and self.rep_action:
            common_group(self.rep_in, self.rep_action)
            require_preserved(self.action_space, self.rep_action)
        super().__post_init__()

    @nn.nowrap
    def _linear(self, name: str, x: Any, rep_out: Rep | None = None) -> jax.Array:
        rep_in = self.rep_in or plain(x.shape[-1])
        if not isinstance(x, list):
            rep_in.require_features(x.shape)
        rep_out = rep_out or self.rep_action or plain(self.action_space.dim)
        return to_array(rep_out, dense(name, rep_in, rep_out, x, self.space, self.kernel_init, self.gain))


class CategoricalHead(_ActionHead):
    """Maps features (..., rep_in.dim) to a distribution over discrete actions.

    That is a `distrax.Categorical`, or for a MultiDiscrete space one for each component, whose samples have the shape
    (..., components). Both have `logits` and `probs` of shape (..., choices). Samples count from 0, and `head.actions`
    turns them into actions. A second argument to the call is a boolean mask of the legal choices.

    Attributes:
        action_space: A Discrete or MultiDiscrete space.
        rep_in: How the group acts on the features. Without the two representations it is a plain head.
        rep_action: How the group permutes the choices.
        gain: Multiplies the first weights.

    Example:
        >>> from gymnax.environments.spaces import Discrete
        >>> head, legal = CategoricalHead(Discrete(3)), jnp.array([True, False, False])
        >>> jax.jit(head.init_with_output)(jax.random.key(0), jnp.ones(8), legal)[0].probs.tolist()
        [1.0, 0.0, 0.0]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.action_space, Box):
            raise InputError("CategoricalHead needs a Discrete action space. Use GaussianHead for a Box.")

    @property
    def actions(self) -> ActionMap:
        return ActionMap(self.action_space)

    @nn.compact
    def __call__(self, x: Features, mask: jax.Array | None = None) -> distrax.Distribution:
        distribution = self.actions.categorical(self._linear("logits", x))
        return distribution if mask is None else self.actions.masked(distribution, mask)


class GaussianConstants(NamedTuple):
    """For each axis of the action: how a layer's output becomes a mean or a deviation."""

    center: np.ndarray
    unit: np.ndarray
    std_offset: np.ndarray


class GaussianHead(_ActionHead):
    """Maps features (..., rep_in.dim) to a Gaussian over flattened actions, before any squashing or clipping.

    `head.actions` turns that into actions. Without representations it is a plain head. With them it is
    equivariant as a distribution, or refuses to be built.

    Attributes:
        action_space: A Box.
        rep_in: How the group acts on the features.
        rep_action: How the group acts on the actions.
        gain: Multiplies the first weights.
        mean: `linear` for an unbounded mean, or `tanh` for one inside the bounds.
        std: `parameter` for one learned deviation, or `state` or `softplus` for one that depends on the features.
        initial_std: The first deviation, in half-widths of the box.
        squash: Whether samples pass through tanh to become actions, in place of clipping.

    Example:
        >>> from gymnax.environments.spaces import Box
        >>> head = GaussianHead(Box(-2.0, 2.0, (3,)))
        >>> jax.jit(head.init_with_output)(jax.random.key(0), jnp.ones(8))[0].stddev().tolist()
        [1.0, 1.0, 1.0]
    """

    _: KW_ONLY
    mean: Mean = NetworkConfig.mean
    std: Std = NetworkConfig.std
    initial_std: float = NetworkConfig.initial_std
    squash: bool = NetworkConfig.squash

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.action_space, Box):
            raise InputError("GaussianHead needs a Box action space. Use CategoricalHead for a Discrete one.")
        require_choice("mean", self.mean, get_args(Mean))
        require_choice("std", self.std, get_args(Std))
        require_bool("squash", self.squash)
        require_number("initial_std", self.initial_std, 0, strict=True)
        if (self.squash or self.mean == "tanh") and not self.action_space.bounded.all():
            raise InputError("tanh needs finite bounds on every action. Use a linear mean, without squash.")
        if self.rep_action is not None:
            deviation_rep(self.rep_action)

    @property
    def actions(self) -> ActionMap:
        """`act(distribution, key)`, `log_prob(distribution, sample)`, and by calling it, a sample's action."""
        return ActionMap(self.action_space, self.squash)

    @nn.nowrap
    def constants(self) -> GaussianConstants:
        box = self.action_space
        # The layers work in half-widths of the box, so the actions' units do not matter. Squashing adds them itself.
        center, unit = (np.zeros(box.dim), np.ones(box.dim)) if self.squash else (box.center, box.radius)
        if self.std == "state":  # starting beyond the clamp, the deviation would never get a gradient
            offset = np.clip(np.log(self.initial_std * unit), *np.add(LOG_STD_RANGE, [1, -1]))
        else:  # softplus of this is initial_std
            offset = np.full(box.dim, self.initial_std + math.log(-math.expm1(-self.initial_std)))
        return GaussianConstants(center, unit, offset)

    @nn.compact
    def __call__(self, x: Features) -> distrax.Independent:
        box, (center, unit, offset) = self.action_space, self.constants()
        mean = self._linear("mean", x)
        mean = per_axis(center, mean) + per_axis(unit, mean) * (jnp.tanh(mean) if self.mean == "tanh" else mean)

        rep, feature_of_axis = deviation_rep(self.rep_action or plain(box.dim))
        if self.std == "parameter":
            learned = self.param("log_std", nn.initializers.constant(math.log(self.initial_std)), (rep.num_blocks,))
            std = jnp.exp(take(jnp.clip(learned, *LOG_STD_PARAMETER_RANGE), rep.block_numbers[feature_of_axis]))
            return gaussian(mean, std * per_axis(unit, std), self.squash)
        raw = take(self._linear("std", x, rep), feature_of_axis)
        raw = raw + per_axis(offset, raw)
        if self.std == "state":
            return gaussian(mean, jnp.exp(jnp.clip(raw, *LOG_STD_RANGE)), self.squash)
        return gaussian(mean, (jax.nn.softplus(raw) + 1e-6) * per_axis(unit, raw), self.squash)


class ValueHead(nn.Module):
    """Maps features (..., rep_in.dim) to an invariant value (...)."""

    rep_in: Rep
    space: Weights
    kernel_init: InitName

    @nn.compact
    def __call__(self, x: Features) -> jax.Array:
        scalar = trivial(self.rep_in.group)
        return to_array(scalar, dense("value", self.rep_in, scalar, x, self.space, self.kernel_init))[..., 0]


def gaussian(mean: jax.Array, std: jax.Array, squashed: bool = False) -> distrax.Independent:
    """A diagonal Gaussian that can leave jit, vmap and scan. Without the broadcast, vmap would garble it.

    `squashed` marks one whose samples will pass through tanh, and so are in half-widths of the box already.
    """
    distribution = distrax.Independent(distrax.Normal(mean, jnp.broadcast_to(std, mean.shape)), 1)
    if squashed:
        distribution.squashed = True  # distrax keeps plain attributes through JAX's transformations
    return distribution


def is_squashed(distribution: distrax.Distribution) -> bool:
    """Whether `gaussian` marked this distribution as one whose samples will pass through tanh."""
    return getattr(distribution, "squashed", False)


@cache
def deviation_rep(rep_action: Rep) -> tuple[Rep, np.ndarray]:
    """How standard deviations transform, and which of those features each axis of the action takes.

    They follow the action's permutation without its signs. Axes that rotate into each other share one.
    """
    reps: list[Rep] = []
    group, feature_of_axis = rep_action.group, np.empty(rep_action.dim, int)
    for block, features in rep_action.parts:
        if not (block.steps or _orthogonal(block.generators)):
            raise InputError(
                f"The symmetry stretches or shears the action's axes {features[0].tolist()}, so no diagonal Gaussian "
                "is equivariant. Rescale the actions so that its matrices are orthogonal."
            )
        one = Rep.from_permutations(group, block.steps.permutations) if block.steps else trivial(group)
        start = sum(rep.dim for rep in reps)
        feature_of_axis[features] = start + np.arange(len(features) * one.dim).reshape(len(features), -1)
        reps.append(len(features) * one)
    return sum(reps[1:], reps[0]), frozen(feature_of_axis)


def _orthogonal(matrices: np.ndarray) -> bool:
    return np.allclose(matrices @ matrices.swapaxes(1, 2), np.eye(matrices.shape[1]), atol=1e-9)
