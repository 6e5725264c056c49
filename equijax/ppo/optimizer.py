"""From gradients to changes of the parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from equijax.errors import InputError
from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.network import CRITIC
from equijax.support.pytrees import without_weak_types

type Optimizer = optax.GradientTransformation | Callable[[Any], optax.GradientTransformation]
"""A user's optimiser, or a function from the learning rate to one."""

MAX_PARAMETERS = 2**31 - 1
"""XLA indexes the flat vector with 32 bits."""


class Packing(NamedTuple):
    """How the parameters are held from one gradient step to the next.

    One flat vector makes the optimiser a few kernels, however many layers there are. Held `apart`, as a pytree, no
    layer is copied out of that vector.
    """

    params: Any
    unflatten: Callable[[jax.Array], Any]
    apart: bool

    @classmethod
    def of(cls, params: Any, apart: bool) -> Self:
        return cls(params, ravel_pytree(params)[1], apart)

    def pack(self, tree: Any) -> Any:
        # Fused into the concatenation, a wide kernel's transpose would take longer than the rest of the step.
        return tree if self.apart else ravel_pytree(jax.lax.optimization_barrier(tree))[0]

    def unpack(self, packed: Any) -> Any:
        return packed if self.apart else self.unflatten(packed)

    def critic_mask(self, labels: Any) -> Any:
        """Whether each packed parameter is the critic's."""
        if self.apart:
            return jax.tree.map(lambda _, label: label == CRITIC, self.params, labels)
        masks = jax.tree.map(lambda leaf, label: np.full(leaf.size, label == CRITIC), self.params, labels)
        return np.concatenate(jax.tree.leaves(masks))

    def resumed(self, state: optax.OptState) -> optax.OptState:
        """The optimiser's state for packed parameters. Between updates, and so in checkpoints, Adam's is flat."""
        return _with_moments(state, self.unflatten) if self.apart else state

    def stored(self, state: optax.OptState) -> optax.OptState:
        return _with_moments(state, lambda tree: ravel_pytree(tree)[0]) if self.apart else state


def _with_moments(state: Any, convert: Callable[[Any], Any]) -> Any:
    clip, adam, *others = state
    return clip, adam._replace(mu=convert(adam.mu), nu=convert(adam.nu)), *others


def is_complete(optimizer: Optimizer | None) -> bool:
    """Whether it has a learning rate of its own, so that none of ours applies."""
    return hasattr(optimizer, "update")


def initial_optimizer_state(params: Any, config: PPOConfig, own: Optimizer | None = None) -> optax.OptState:
    size = sum(leaf.size for leaf in jax.tree.leaves(params))
    if size > MAX_PARAMETERS:
        raise InputError(
            f"The network has {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. Use narrower layers."
        )
    # The state does not depend on the critic's mask, which would be allocated even when this is only traced.
    flat, unflatten = ravel_pytree(params)
    state = packed_optimizer(False, config, config.rates(), own, unflatten).init(flat)
    return without_weak_types(state)


def packed_optimizer(
    in_critic: Any,
    config: PPOConfig,
    rates: Hyperparameters,
    own: Optimizer | None,
    unflatten: Callable[[jax.Array], Any],
) -> optax.GradientTransformationExtraArgs:
    """Clipping, then Adam or the user's `own`, and then the schedule and the critic's rate."""
    fall = 1 / config.updates if config.schedule == "linear" else 0.0

    def remaining(count: Any) -> Any:
        return jnp.maximum(0.0, 1 - fall * (count // (config.epochs * config.minibatches)))

    clip = optax.clip_by_global_norm(rates.max_grad_norm)
    if is_complete(own):
        return optax.chain(clip, _on_flat_vectors(own, unflatten))
    descent = _on_flat_vectors(own(rates.lr), unflatten) if own else optax.scale_by_adam(eps=config.adam_eps)
    scales = jax.tree.map(
        lambda mask: (1.0 if own else -rates.lr) * jnp.where(mask, rates.critic_lr_scale, 1.0), in_critic
    )
    scale = optax.stateless(lambda changes, _: jax.tree.map(jnp.multiply, scales, changes))
    return optax.chain(clip, descent, optax.scale_by_schedule(remaining), scale)


def _on_flat_vectors(optimizer: Any, unflatten: Callable[[jax.Array], Any]) -> optax.GradientTransformationExtraArgs:
    """A user's optimiser sees the tree of parameters, which its masks and labels refer to."""
    if not isinstance(optimizer, optax.GradientTransformation):
        raise InputError(f"The optimizer's function must return an optax optimiser, got a {type(optimizer).__name__}.")
    optimizer = optax.with_extra_args_support(optimizer)

    def update(gradient: jax.Array, state: Any, flat: jax.Array, **extra: Any) -> tuple[jax.Array, Any]:
        changes, state = optimizer.update(unflatten(gradient), state, unflatten(flat), **extra)
        return ravel_pytree(changes)[0], state

    return optax.GradientTransformationExtraArgs(lambda flat: optimizer.init(unflatten(flat)), update)
