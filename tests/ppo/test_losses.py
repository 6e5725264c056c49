import distrax
import jax.numpy as jnp
import numpy as np
import pytest

import equijax as ej
from equijax.ppo.losses import Batch, ppo_loss


def test_literal_values():
    ratios = np.array([2, 2, 0.5, 0.5, 1.1])
    batch = Batch(None, jnp.zeros(5, int), jnp.log(0.5 / ratios), jnp.array([1.0, -1, 1, -1, 1]), jnp.full(5, 3.0))
    rates = ej.PPOConfig(clip=0.2, value_coef=0.25, entropy_coef=0.1).rates()
    loss, terms = ppo_loss(distrax.Categorical(logits=jnp.zeros((5, 2))), jnp.ones(5), batch, rates)
    np.testing.assert_allclose(terms.policy_loss, [-1.2, 2, -0.5, 0.8, -1.1], rtol=1e-6)
    np.testing.assert_allclose(terms.approx_kl, [0.306853, 0.306853, 0.193147, 0.193147, 0.004690], atol=1e-6)
    assert terms.clip_fraction.tolist() == [1, 1, 1, 1, 0]
    assert loss == pytest.approx(0 + 0.25 * 2 - 0.1 * np.log(2), abs=1e-6)


def test_a2c_weighs_log_probabilities_and_never_clips():
    batch = Batch(None, jnp.zeros(2, int), jnp.log(jnp.array([0.5, 0.1])), jnp.array([2.0, 1.0]), jnp.zeros(2))
    _, terms = ppo_loss(
        distrax.Categorical(logits=jnp.zeros((2, 2))), jnp.zeros(2), batch, ej.PPOConfig().rates(), "a2c"
    )
    np.testing.assert_allclose(terms.policy_loss, [2 * np.log(2), np.log(2)], rtol=1e-6)
