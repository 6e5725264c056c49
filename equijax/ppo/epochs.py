"""Epochs of minibatch gradient steps on one rollout."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.losses import Batch, LossMetrics
from equijax.ppo.optimizer import Optimizer, Packing, packed_optimizer
from equijax.support.compiling import for_accelerator
from equijax.support.device_axis import ONE_DEVICE, DeviceAxis


class Objective(NamedTuple):
    """What the epochs minimise."""

    loss: Callable[[Any, Any, Batch], tuple[jax.Array, LossMetrics]]
    """Of the parameters, their expanded weights or an empty dict, and a minibatch."""
    expanded: Callable[[Any], Any]
    """From the parameters to the weights that the equivariant layers multiply by."""
    refreshed: Callable[[Any], Batch]
    """From the parameters to the batch with its advantages estimated anew."""
    augment: Callable[[Batch, jax.Array], Batch] | None
    """It may lengthen a minibatch. The loss's terms then cover only as many samples as it had."""
    labels: Any
    """A text for each parameter. The critic's learn at their own rate."""


class _Carry(NamedTuple):
    packed: Any
    weights: Any
    optimizer_state: optax.OptState
    totals: jax.Array


def learn(
    objective: Objective,
    params: Any,
    optimizer_state: optax.OptState,
    batch: Batch,
    key: jax.Array,
    config: PPOConfig,
    rates: Hyperparameters,
    devices: DeviceAxis = ONE_DEVICE,
    own_optimizer: Optimizer | None = None,
) -> tuple[Any, optax.OptState, LossMetrics]:
    """Descend on the objective. The terms that come back are means over all gradient steps.

    Each of the `devices` holds the whole batch, and takes the gradient on its share of every minibatch.
    """
    # XLA adds a bias and an activation inside a GPU's matrix product only if the loop carries that very bias.
    packing = Packing.of(params, apart=for_accelerator() and not own_optimizer)
    expanded = objective.expanded if packing.apart else lambda _: {}
    optimizer = packed_optimizer(packing.critic_mask(objective.labels), config, rates, own_optimizer, packing.unpack)

    def gradient_at(params: Any, weights: Any, minibatch: Batch) -> Any:
        value_and_grad = jax.value_and_grad(objective.loss, argnums=(0, 1), has_aux=True)
        (value, terms), (gradients, of_weights) = value_and_grad(params, weights, minibatch)
        if weights:
            gradients = optax.tree.add(gradients, *jax.vjp(expanded, params)[1](of_weights))
        return value, terms, devices.mean(packing.pack(gradients))

    def descend(batch: Batch, carry: _Carry, drawn: Any) -> tuple[_Carry, None]:
        rows, key = drawn
        minibatch = batch if rows is None else jax.tree.map(lambda x: jnp.take(x, rows, axis=0, mode="clip"), batch)
        minibatch = devices.own(objective.augment(minibatch, key) if objective.augment else minibatch)
        value, terms, gradient = gradient_at(packing.unpack(carry.packed), carry.weights, minibatch)
        extra = {}
        if own_optimizer:  # what optax's line searches and adaptive step sizes ask for
            extra = {"value": devices.mean(value), "grad": packing.unpack(gradient)}
            extra["value_fn"] = lambda own: devices.mean(objective.loss(own, {}, minibatch)[0])
        change, optimizer_state = optimizer.update(gradient, carry.optimizer_state, carry.packed, **extra)
        packed = optax.apply_updates(carry.packed, change)
        totals = carry.totals + jnp.stack(terms)[:, : carry.totals.shape[1]]
        return _Carry(packed, expanded(packed), optimizer_state, totals), None

    def epoch(carry: _Carry, drawn: Any) -> tuple[_Carry, None]:
        refreshed = objective.refreshed(packing.unpack(carry.packed))
        return jax.lax.scan(partial(descend, refreshed), carry, drawn, config.minibatches)

    gradient_steps = config.epochs * config.minibatches
    rows = None if config.minibatches == 1 else _shuffled_rows(key, config, len(batch.log_prob))
    drawn = (rows, jax.random.split(jax.random.fold_in(key, 1), gradient_steps) if objective.augment else None)
    totals = jnp.zeros((len(LossMetrics._fields), config.batch_size // config.minibatches // devices.size))
    start = _Carry(packing.pack(params), expanded(params), packing.resumed(optimizer_state), totals)
    if config.recompute_advantages:
        by_epoch = jax.tree.map(lambda x: x.reshape(config.epochs, config.minibatches, *x.shape[1:]), drawn)
        end, _ = jax.lax.scan(epoch, start, by_epoch, config.epochs)
    else:
        end, _ = jax.lax.scan(partial(descend, batch), start, drawn, gradient_steps)
    metrics = LossMetrics(*devices.mean(end.totals.mean(axis=1)) / gradient_steps)
    return packing.unpack(end.packed), packing.stored(end.optimizer_state), metrics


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
