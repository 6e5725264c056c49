"""A GPU or TPU gets other methods than a CPU. Here both run on one device, and must give the same result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equijax as ej
from equijax.ppo.advantages import generalized_advantages
from equijax.support.random_keys import unwrapped
from examples import normal


def traced_for(platform, function, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: platform)
        return jax.jit(lambda *own: function(*own))(*arguments)


def trainer(name, *, recompute_advantages=False, **options):
    env, params = ej.make_env(name, ["max_steps_in_episode=3"])  # so that a rollout holds several time limits
    network = ej.ActorCritic(ej.symmetry_of(name), env.action_space(params), hidden=(3, 2), policy_gain=1, **options)
    sizes = {"num_envs": 2, "rollout_steps": 8, "epochs": 2, "minibatches": 2}
    return ej.make_ppo(env, params, network, ej.PPOConfig(recompute_advantages=recompute_advantages, **sizes))


@pytest.mark.parametrize(
    ("name", "options"),
    [("Acrobot-v1", {}), ("Pendulum-v1", {"kind": "relaxed", "recompute_advantages": True})],
    ids=["discrete", "continuous"],
)
def test_two_updates_are_the_same(name, options):
    ppo = trainer(name, **options)
    start = jax.jit(ppo.init)(jax.random.key(0))
    ours, theirs = (traced_for(platform, ppo.advance, start, 2) for platform in ("cpu", "gpu"))
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for first, second in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(unwrapped(first), unwrapped(second), rtol=2e-3, atol=2e-5)
    changes = jax.tree.map(lambda a, b: np.abs(a - b).max(), start.params, theirs[0].params)
    assert min(jax.tree.leaves(changes)) > 1e-4


def test_advantages_without_a_loop():
    rewards, zeros = jnp.array([1.0, 2.0, 4.0, 8.0, 16.0]), jnp.zeros(5)
    ends = jnp.array([False, False, True, False, False])
    advantages = traced_for("gpu", generalized_advantages, rewards, zeros, zeros, ends, zeros > 0, 0.5, 1.0)
    assert advantages.tolist() == [3, 4, 4, 16, 16]


def test_dense_weights_without_a_look_up():
    group = ej.dihedral(4)
    plane = ej.Rep.from_generators(group, [[[0, -1], [1, 0]], [[1, 0], [0, -1]]])
    rep_in, rep_out = plane + ej.regular(group) + plane, ej.trivial(group) + 2 * ej.regular(group) + plane
    layer = ej.functional.Dense(rep_in, rep_out, method="full")
    params = {name: normal(own.size, seed=own.size) for name, own in layer.parameters().items()}
    ours, theirs = (traced_for(platform, layer.plain_params, params) for platform in ("cpu", "gpu"))
    jax.tree.map(lambda first, second: np.testing.assert_allclose(first, second, atol=1e-6), ours, theirs)


@pytest.mark.parametrize("kind", ["equivariant", "mlp"])
def test_bfloat16_rounds_the_hidden_layers_alone(kind):
    exact, rounded = (trainer("CartPole-v1", kind=kind, dtype=dtype) for dtype in ("float32", "bfloat16"))
    state = jax.jit(exact.init)(jax.random.key(0))
    assert jax.tree.map(jax.typeof, jax.eval_shape(rounded.step, state)[0]) == jax.tree.map(jax.typeof, state)
    first, second = (np.asarray(ppo.policy(state)(normal(64, 4)).logits) for ppo in (exact, rounded))
    assert second.dtype == np.float32 and 1e-4 < np.abs(first - second).max() < 0.05
