import jax.numpy as jnp
import numpy as np
import pytest

from equijax.ppo.advantages import ReturnScale, explained_variance, generalized_advantages


@pytest.mark.parametrize(("terminated", "truncated", "target"), [(False, True, 10), (True, False, 1), (True, True, 1)])
def test_only_a_time_limit_bootstraps(terminated, truncated, target):
    flags = jnp.array([terminated, False]), jnp.array([truncated, False])
    advantages = generalized_advantages(jnp.ones(2), jnp.array([0.0, -5]), jnp.array([10.0, 3]), *flags, 0.9, 0.95)
    assert advantages[0] == pytest.approx(target)


def test_advantages_are_cut_at_a_time_limit():
    flags = jnp.zeros(3, bool), jnp.array([False, True, False])
    advantages = generalized_advantages(jnp.ones(3), jnp.full(3, 2.0), jnp.array([2.0, 4, 2]), *flags, 0.5, 0.5)
    assert advantages.tolist() == [0.25, 1, 0]


def test_return_scale_follows_episodes_across_rollouts():
    scale = ReturnScale.initial(1)
    assert scale.scale == 1
    for done in ([False, False], [True, False]):
        scale = scale.update(jnp.ones((2, 1)), jnp.array(done)[:, None], 0.5)
    assert scale.scale == pytest.approx(np.sqrt(np.mean(np.square([1, 1.5, 1.75, 1]))))


def test_explained_variance():
    targets = jnp.array([0.0, 2, 4])
    assert [explained_variance(values, targets) for values in (targets, targets / 2, jnp.ones(3))] == [
        1,
        0.75,
        0,
    ]
    assert explained_variance(targets, jnp.ones(3)) == 0
