"""Epochs of minibatch gradient steps on one rollout."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.losses import Batch, LossMetrics
from equijax.ppo.network import CRITIC
from equijax.ppo.optimizer import Optimizer, flat_optimizer
from equijax.support.device_axis import ONE_DEVICE, DeviceAxis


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
    own_optimizer: Optimizer | None = None,
    refreshed: Callable[[Any], Batch] | None = None,
) -> tuple[Any, optax.OptState, LossMetrics]:
    """Minimise `loss(params, minibatch)`. The terms that come back are means over all gradient steps.

    `labels` has a text for each parameter, and the critic's learn at their own rate.
    With `recompute_advantages`, `refreshed(params)` gives the batch anew before each epoch.
    `augment` may lengthen a minibatch. The terms then cover only as many samples as it had.
    Each of the `devices` holds the whole batch, and takes the gradient on its share of every minibatch.
    """
    # One flat vector makes the optimiser a few kernels, however many layers there are.
    flat, unflatten = ravel_pytree(params)
    in_critic = jax.tree.map(lambda leaf, label: np.full(leaf.size, label == CRITIC), params, labels)
    optimizer = flat_optimizer(np.concatenate(jax.tree.leaves(in_critic)), config, rates, own_optimizer, unflatten)

    def descend(batch: Batch, carry: Any, drawn: Any) -> Any:
        rows, key = drawn
        flat, optimizer_state, totals = carry
        minibatch = batch if rows is None else jax.tree.map(lambda x: jnp.take(x, rows, axis=0, mode="clip"), batch)
        minibatch = augment(minibatch, key) if augment else minibatch
        minibatch = devices.own(minibatch)
        (value, terms), gradients = jax.value_and_grad(loss, has_aux=True)(unflatten(flat), minibatch)
        # Fused into the concatenation, a wide kernel's transpose would take longer than the rest of the step.
        gradient = devices.mean(ravel_pytree(jax.lax.optimization_barrier(gradients))[0])
        # What optax's line searches and adaptive step sizes ask for. Other optimisers ignore it.
        extra = (
            {
                "value": devices.mean(value),
                "grad": unflatten(gradient),
                "value_fn": lambda own: devices.mean(loss(own, minibatch)[0]),
            }
            if own_optimizer
            else {}
        )
        change, optimizer_state = optimizer.update(gradient, optimizer_state, flat, **extra)
        return (flat + change, optimizer_state, totals + jnp.stack(terms)[:, : totals.shape[1]]), None

    gradient_steps = config.epochs * config.minibatches
    rows = None if config.minibatches == 1 else _shuffled_rows(key, config, len(batch.log_prob))
    drawn = (rows, jax.random.split(jax.random.fold_in(key, 1), gradient_steps) if augment else None)
    totals = jnp.zeros((len(LossMetrics._fields), config.batch_size // config.minibatches // devices.size))
    start = (flat, optimizer_state, totals)
    if refreshed and config.recompute_advantages:

        def epoch(carry: Any, drawn: Any) -> Any:
            return jax.lax.scan(partial(descend, refreshed(unflatten(carry[0]))), carry, drawn, config.minibatches)

        by_epoch = jax.tree.map(lambda x: x.reshape(config.epochs, config.minibatches, *x.shape[1:]), drawn)
        (flat, optimizer_state, totals), _ = jax.lax.scan(epoch, start, by_epoch, config.epochs)
    else:
        (flat, optimizer_state, totals), _ = jax.lax.scan(partial(descend, batch), start, drawn, gradient_steps)
    return unflatten(flat), optimizer_state, LossMetrics(*devices.mean(totals.mean(axis=1)) / gradient_steps)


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
