"""From gradients to changes of the parameters, which are held as one flat vector."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from equijax.errors import InputError
from equijax.ppo.config import Hyperparameters, PPOConfig

type Optimizer = optax.GradientTransformation | Callable[[Any], optax.GradientTransformation]
"""A user's optimiser, or a function from the learning rate to one."""

MAX_PARAMETERS = 2**31 - 1
"""XLA indexes the flat vector with 32 bits."""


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
    state = flat_optimizer(False, config, config.rates(), own, unflatten).init(flat)
    return jax.tree.map(lambda x: jnp.asarray(x).astype(jnp.asarray(x).dtype), state)  # without weak types


def flat_optimizer(
    in_critic: np.ndarray | bool,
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
    scale = (1.0 if own else -rates.lr) * jnp.where(in_critic, rates.critic_lr_scale, 1.0)
    return optax.chain(clip, descent, optax.scale_by_schedule(remaining), optax.scale(scale))


def _on_flat_vectors(optimizer: Any, unflatten: Callable[[jax.Array], Any]) -> optax.GradientTransformationExtraArgs:
    """A user's optimiser sees the tree of parameters, which its masks and labels refer to."""
    if not isinstance(optimizer, optax.GradientTransformation):
        raise InputError(f"The optimizer's function must return an optax optimiser, got a {type(optimizer).__name__}.")
    optimizer = optax.with_extra_args_support(optimizer)

    def update(gradient: jax.Array, state: Any, flat: jax.Array, **extra: Any) -> tuple[jax.Array, Any]:
        changes, state = optimizer.update(unflatten(gradient), state, unflatten(flat), **extra)
        return ravel_pytree(changes)[0], state

    return optax.GradientTransformationExtraArgs(lambda flat: optimizer.init(unflatten(flat)), update)
