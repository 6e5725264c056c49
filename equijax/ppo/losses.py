"""The objectives of PPO and A2C."""

from typing import Any, NamedTuple

import chex
import distrax
import jax
import jax.numpy as jnp

from equijax.ppo.config import Algorithm, Hyperparameters


class Batch(NamedTuple):
    """Samples to learn from, along one leading axis. For a recurrent network the axes are (sequences, time)."""

    obs: Any
    sample: jax.Array
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array
    done: Any = None
    """For sequences: whether each step ends its episode."""
    memory: Any = ()
    """For sequences: the memory before the first step, which has no time axis."""


class LossMetrics(NamedTuple):
    """The parts of the loss and its diagnostics, for each sample."""

    policy_loss: jax.Array
    value_loss: jax.Array
    entropy: jax.Array
    approx_kl: jax.Array
    clip_fraction: jax.Array


def ppo_loss(
    distribution: distrax.Distribution,
    value: jax.Array,
    batch: Batch,
    rates: Hyperparameters,
    algorithm: Algorithm = "ppo",
) -> tuple[jax.Array, LossMetrics]:
    """The clipped objective of Schulman et al. (2017, equations 7 and 9), from the network's outputs on a batch."""
    log_prob = distribution.log_prob(batch.sample)
    chex.assert_equal_shape([log_prob, value, batch.log_prob, batch.advantage, batch.target])
    log_ratio = log_prob - batch.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - rates.clip, 1 + rates.clip)
    surrogate = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
    terms = LossMetrics(
        policy_loss=-(surrogate if algorithm == "ppo" else log_prob * batch.advantage),
        value_loss=0.5 * (value - batch.target) ** 2,
        entropy=distribution.entropy(),
        approx_kl=ratio - 1 - log_ratio,
        clip_fraction=(jnp.abs(ratio - 1) > rates.clip).astype(ratio.dtype),
    )
    loss = terms.policy_loss + rates.value_coef * terms.value_loss - rates.entropy_coef * terms.entropy
    return loss.mean(), terms
