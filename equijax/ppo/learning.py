"""Epochs of minibatch gradient steps on one rollout."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from equijax.ppo.config import PPOConfig, Rates
from equijax.ppo.losses import Batch, Terms

CRITIC = "critic"
"""Parameters under a module of this name learn at `critic_lr_scale` times the rate."""


def initial_optimizer_state(params: Any, config: PPOConfig) -> optax.OptState:
    return _optimizer(params, config, config.rates()).init(ravel_pytree(params)[0])


def learn(
    loss: Callable[[Any, Batch], tuple[jax.Array, Terms]],
    params: Any,
    optimizer_state: optax.OptState,
    batch: Batch,
    key: jax.Array,
    config: PPOConfig,
    rates: Rates,
) -> tuple[Any, optax.OptState, Terms]:
    """Minimise `loss(params, minibatch)`. The terms that come back are means over all gradient steps."""
    # One flat vector makes the optimiser a few kernels, however many layers there are.
    flat, unflatten = ravel_pytree(params)
    optimizer = _optimizer(params, config, rates)
    rows = None if config.minibatches == 1 else _shuffled_rows(key, config)

    def descend(carry: Any, rows: jax.Array | None) -> Any:
        flat, optimizer_state, totals = carry
        minibatch = (
            batch
            if rows is None
            else jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False), batch)
        )
        gradient, terms = jax.grad(lambda flat: loss(unflatten(flat), minibatch), has_aux=True)(flat)
        change, optimizer_state = optimizer.update(gradient, optimizer_state)
        return (flat + change, optimizer_state, totals + jnp.stack(terms)), None

    gradient_steps = config.epochs * config.minibatches
    totals = jnp.zeros((len(Terms._fields), config.batch_size // config.minibatches))
    (flat, optimizer_state, totals), _ = jax.lax.scan(descend, (flat, optimizer_state, totals), rows, gradient_steps)
    return unflatten(flat), optimizer_state, Terms(*totals.mean(axis=1) / gradient_steps)


def _optimizer(params: Any, config: PPOConfig, rates: Rates) -> optax.GradientTransformation:
    leaves = jax.tree.leaves_with_path(params)
    in_critic = np.concatenate([np.full(leaf.size, jax.tree_util.DictKey(CRITIC) in path) for path, leaf in leaves])
    fall = 1 / config.updates if config.schedule == "linear" else 0.0

    def remaining(count: Any) -> Any:
        return jnp.maximum(0.0, 1 - fall * (count // (config.epochs * config.minibatches)))

    return optax.chain(
        optax.clip_by_global_norm(rates.max_grad_norm),
        optax.scale_by_adam(eps=1e-5),
        optax.scale_by_schedule(remaining),
        optax.scale(-rates.lr * jnp.where(in_critic, rates.critic_lr_scale, 1.0)),
    )


def _shuffled_rows(key: jax.Array, config: PPOConfig) -> jax.Array:
    """(epochs × minibatches, minibatch size): each epoch visits every sample once."""
    index_bits = (config.batch_size - 1).bit_length()
    rows = jnp.broadcast_to(jnp.arange(config.batch_size, dtype=jnp.uint32), (config.epochs, config.batch_size))
    if index_bits <= 12:
        # Random high bits over the index: one sort of one array, a third of the cost, with rare ties.
        tagged = jax.random.bits(key, rows.shape, jnp.uint32) << index_bits | rows
        rows = jax.lax.sort(tagged, is_stable=False) & (2**index_bits - 1)
    else:
        rows = jax.vmap(jax.random.permutation)(jax.random.split(key, config.epochs), rows)
    return rows.reshape(config.epochs * config.minibatches, -1)
