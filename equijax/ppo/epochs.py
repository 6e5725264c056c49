"""Epochs of minibatch gradient steps on one rollout."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from equijax.errors import InputError
from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.losses import Batch, LossMetrics
from equijax.ppo.network import CRITIC
from equijax.support.device_axis import ONE_DEVICE, DeviceAxis

MAX_PARAMETERS = 2**31 - 1
"""They are optimised as one vector, which XLA indexes with 32 bits."""


def initial_optimizer_state(params: Any, config: PPOConfig) -> optax.OptState:
    size = sum(leaf.size for leaf in jax.tree.leaves(params))
    if size > MAX_PARAMETERS:
        raise InputError(
            f"The network has {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. Use narrower layers."
        )
    # The state does not depend on the critic's mask, which would be allocated even when this is only traced.
    return _optimizer(False, config, config.rates()).init(ravel_pytree(params)[0])


def learn(
    loss: Callable[[Any, Batch], tuple[jax.Array, LossMetrics]],
    params: Any,
    labels: Any,
    optimizer_state: optax.OptState,
    batch: Batch,
    key: jax.Array,
    config: PPOConfig,
    rates: Hyperparameters,
    augment: Callable[[Batch, jax.Array], Batch] | None = None,
    devices: DeviceAxis = ONE_DEVICE,
) -> tuple[Any, optax.OptState, LossMetrics]:
    """Minimise `loss(params, minibatch)`. The terms that come back are means over all gradient steps.

    `labels` has a text for each parameter, and the critic's learn at their own rate.
    `augment` may lengthen a minibatch. The terms then cover only as many samples as it had.
    Each of the `devices` holds the whole batch, and takes the gradient on its share of every minibatch.
    """
    # One flat vector makes the optimiser a few kernels, however many layers there are.
    flat, unflatten = ravel_pytree(params)
    in_critic = jax.tree.map(lambda leaf, label: np.full(leaf.size, label == CRITIC), params, labels)
    optimizer = _optimizer(np.concatenate(jax.tree.leaves(in_critic)), config, rates)
    rows = None if config.minibatches == 1 else _shuffled_rows(key, config, len(batch.log_prob))

    def descend(carry: Any, drawn: Any) -> Any:
        rows, key = drawn
        flat, optimizer_state, totals = carry
        minibatch = batch if rows is None else jax.tree.map(lambda x: jnp.take(x, rows, axis=0, mode="clip"), batch)
        minibatch = augment(minibatch, key) if augment else minibatch
        gradients, terms = jax.grad(loss, has_aux=True)(unflatten(flat), devices.own(minibatch))
        # Fused into the concatenation, a wide kernel's transpose would take longer than the rest of the step.
        gradient = devices.mean(ravel_pytree(jax.lax.optimization_barrier(gradients))[0])
        change, optimizer_state = optimizer.update(gradient, optimizer_state)
        return (flat + change, optimizer_state, totals + jnp.stack(terms)[:, : totals.shape[1]]), None

    gradient_steps = config.epochs * config.minibatches
    keys = jax.random.split(jax.random.fold_in(key, 1), gradient_steps) if augment else None
    totals = jnp.zeros((len(LossMetrics._fields), config.batch_size // config.minibatches // devices.size))
    (flat, optimizer_state, totals), _ = jax.lax.scan(
        descend, (flat, optimizer_state, totals), (rows, keys), gradient_steps
    )
    return unflatten(flat), optimizer_state, LossMetrics(*devices.mean(totals.mean(axis=1)) / gradient_steps)


def _optimizer(in_critic: np.ndarray | bool, config: PPOConfig, rates: Hyperparameters) -> optax.GradientTransformation:
    fall = 1 / config.updates if config.schedule == "linear" else 0.0

    def remaining(count: Any) -> Any:
        return jnp.maximum(0.0, 1 - fall * (count // (config.epochs * config.minibatches)))

    return optax.chain(
        optax.clip_by_global_norm(rates.max_grad_norm),
        optax.scale_by_adam(eps=config.adam_eps),
        optax.scale_by_schedule(remaining),
        optax.scale(-rates.lr * jnp.where(in_critic, rates.critic_lr_scale, 1.0)),
    )


def _shuffled_rows(key: jax.Array, config: PPOConfig, size: int) -> jax.Array:
    """(epochs × minibatches, rows in each): each epoch visits every row once."""
    index_bits = (size - 1).bit_length()
    rows = jnp.broadcast_to(jnp.arange(size, dtype=jnp.uint32), (config.epochs, size))
    if index_bits <= 12:
        # Random high bits over the index: one sort of one array, a third of the cost, with rare ties.
        tagged = jax.random.bits(key, rows.shape, jnp.uint32) << index_bits | rows
        rows = jax.lax.sort(tagged, is_stable=False) & (2**index_bits - 1)
    else:
        rows = jax.vmap(jax.random.permutation)(jax.random.split(key, config.epochs), rows)
    return rows.reshape(config.epochs * config.minibatches, -1)
