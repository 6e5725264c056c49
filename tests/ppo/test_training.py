import distrax
import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from examples import C2, SIGN, SWAP, cartpole_network, quick_config
from probes import DoubledRewards, FixedValue, Probe

KEY = jax.random.key(0)
SYMMETRY = ej.Symmetry(SIGN + ej.trivial(C2), SWAP)
BOTH_SIDES = jnp.array([[-1.0, 0], [1, 0]])


def trained(env, kind="equivariant", params=None, **settings):
    params = params or env.default_params
    network = ej.ActorCritic(SYMMETRY, env.action_space(params), kind=kind, hidden=(8,))
    ppo = ej.make_ppo(env, params, network, quick_config(**{"steps": 8192, "gamma": 0.5, **settings}))
    state, metrics = jax.jit(ppo.train)(KEY)
    return ppo.policy(state), metrics


def one_step(env, params, network, **settings):
    ppo = ej.make_ppo(env, params, network, quick_config(**settings))
    return jax.jit(lambda: ppo.step(ppo.init(KEY))[1])()


def test_values_are_discounted_and_in_reward_units():
    policy, metrics = trained(Probe(lambda state, action: 1000 * state.time, length=2))
    np.testing.assert_allclose(policy.value(jnp.array([[1.0, 0], [1, 1]])), [500, 1000], rtol=0.02)
    assert metrics["eval_return"].tolist() == [1000]
    assert metrics["explained_variance"][-1] > 0.99


def test_a_time_limit_is_not_an_end():
    env = Probe(lambda state, action: 1.0, length=99)
    env.get_obs = lambda state: jnp.array([state.side, 0.0])
    policy, metrics = trained(env, params=env.default_params.replace(max_steps_in_episode=2))
    np.testing.assert_allclose(policy.value(BOTH_SIDES), 1 / (1 - 0.5), rtol=0.02)
    assert metrics["eval_return"].tolist() == [2]


@pytest.mark.parametrize("kind", ["equivariant", "mlp"])
def test_the_policy_learns_to_follow_the_observation(kind):
    policy, metrics = trained(Probe(lambda state, action: 1e-4 * ((state.side > 0) == action)), kind, minibatches=2)
    np.testing.assert_allclose(policy(BOTH_SIDES).probs, np.eye(2), atol=0.02)
    np.testing.assert_allclose(policy.value(BOTH_SIDES), 1e-4, rtol=0.05)
    actions, log_probs = policy.act(BOTH_SIDES, KEY)
    assert actions.tolist() == [0, 1]
    np.testing.assert_allclose(log_probs, np.log(np.diag(policy(BOTH_SIDES).probs)), atol=1e-6)
    assert metrics["entropy"][-1] < 0.1


def test_every_time_limit_bootstraps_from_the_final_observation():
    """V is 10 × time and the limit is 2, so the targets are 1 + 0.8 × (10, 20) for values (0, 10)."""
    env = Probe(lambda state, action: 1.0, length=99)
    params, network = (
        env.default_params.replace(max_steps_in_episode=2),
        FixedValue(lambda obs: 10 * obs[..., 1]),
    )
    metrics = one_step(env, params, network, gamma=0.8, gae_lambda=0, normalize_rewards=False)
    assert metrics["value_loss"] == pytest.approx(0.5 * (9**2 + 7**2) / 2)


def test_a_wrapper_changes_what_is_trained_on_and_evaluated():
    env = DoubledRewards(Probe(lambda state, action: 3))
    policy, metrics = trained(env, normalize_rewards=False)
    np.testing.assert_allclose(policy.value(BOTH_SIDES), 6, rtol=0.02)
    assert metrics["eval_return"].tolist() == [6]


def test_the_first_ratio_is_one():
    metrics = one_step(*gymnax.make("CartPole-v1"), cartpole_network(policy_gain=1.0), epochs=1)
    assert abs(metrics["approx_kl"]) < 1e-6 and metrics["clip_fraction"] == 0


def test_evaluation_never_changes_training():
    env = Probe(lambda state, action: state.side * action, length=3)
    (rarely, _), (often, metrics) = trained(env, steps=512), trained(env, steps=512, eval_every=200)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), rarely.variables, often.variables)
    assert metrics["step"].tolist() == [256, 512]
    assert metrics["eval_return"].shape == metrics["approx_kl"].shape == (2,)


def test_rates_can_be_vmapped_and_a_non_finite_seed_stays_alone():
    ppo = ej.make_ppo(*gymnax.make("CartPole-v1"), cartpole_network(hidden=(8,)), quick_config(steps=2048))
    train = jax.jit(jax.vmap(lambda lr: ppo.train(KEY, {"lr": lr})[1]["eval_return"][-1]))
    untrained, learned, same = train(jnp.array([0, 0.01, 0.01]))
    assert untrained < 30 and learned > 100 and learned == same
    np.testing.assert_array_equal(train(jnp.array([jnp.nan, 0.01, jnp.inf])), [np.nan, learned, np.nan])


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_users_vmap_lowers_for_accelerators(platform):
    ppo = ej.make_ppo(*gymnax.make("CartPole-v1"), cartpole_network(), quick_config(minibatches=2, eval_every=4096))
    train = jax.jit(jax.vmap(lambda key: ppo.train(key)[1]["eval_return"]))
    exported = jax.export.export(train, platforms=[platform])(jax.random.split(KEY, 4))
    assert exported.out_avals[0].shape == (4, 4)
    assert "callback" not in exported.mlir_module()


def test_a_network_with_wrong_shapes_is_refused():
    env = Probe(lambda state, action: 1.0)
    with pytest.raises(ej.InputError, match=r"value of shape \(4, 1\)"):
        one_step(env, env.default_params, FixedValue(lambda obs: obs[..., :1]))


class Dial(Probe):
    """Pays most for an action of 1.5 × side, and NaN for one beyond the bounds of ±2."""

    def __init__(self, scale=1.0):
        super().__init__(lambda s, a: jnp.where(jnp.abs(a) > 2, jnp.nan, -scale * (a - 1.5 * s.side) ** 2)[0])

    def action_space(self, params):
        return spaces.Box(-2.0, 2.0, (1,))


@pytest.mark.parametrize(
    ("options", "reward_scale"),
    [({}, 1e6), ({"std": "state", "squash": True}, 1e-6), ({"std": "softplus", "mean": "tanh"}, 1)],
)
def test_gaussian_policies_find_the_best_action_at_any_reward_scale(options, reward_scale):
    env, symmetry = Dial(reward_scale), ej.Symmetry(SYMMETRY.obs, SIGN)
    network = ej.ActorCritic(symmetry, env.action_space(None), hidden=(8,), **options)
    ppo = ej.make_ppo(env, env.default_params, network, quick_config(steps=8192, lr=0.006, clip=0.2, entropy_coef=0.0))
    state, metrics = jax.jit(ppo.train)(KEY)
    actions, _ = ppo.policy(state).act(jnp.tile(BOTH_SIDES, (100, 1)), KEY)
    np.testing.assert_allclose(actions.reshape(100, 2).mean(axis=0), [-1.5, 1.5], atol=0.1)
    assert metrics["eval_return"][-1] > -0.1 * reward_scale


def test_a_users_samples_are_clipped_for_the_environment_only():
    class Wide(nn.Module):
        @nn.compact
        def __call__(self, obs):
            mean = nn.Dense(1)(obs) + 3
            return distrax.MultivariateNormalDiag(mean, jnp.ones_like(mean)), obs[..., 0]

    metrics = one_step(Dial(), Dial().default_params, Wide(), epochs=1)
    assert np.isfinite(metrics["value_loss"]) and abs(metrics["approx_kl"]) < 1e-6


@pytest.mark.parametrize(
    ("env", "space"),
    [
        ("CartPole-v1", spaces.Discrete(5)),
        ("Pendulum-v1", spaces.Discrete(2)),
        ("CartPole-v1", spaces.Box(-1, 1, (1,))),
    ],
)
def test_a_network_for_other_actions_is_refused(env, space):
    with pytest.raises(ej.InputError, match="The environment takes"):
        one_step(*gymnax.make(env), ej.ActorCritic(None, space, kind="mlp"))


def test_a_users_network_can_bring_a_squashed_head():
    env = Dial()
    head = ej.GaussianHead(env.action_space(None), squash=True)
    network = nn.Sequential([head, lambda distribution: (distribution, distribution.mean()[..., 0])])
    ppo = ej.make_ppo(env, None, network, actions=head.actions)
    policy, obs = ppo.policy(ppo.init(KEY)), jnp.zeros(2)
    assert policy.act(obs, KEY)[0] == pytest.approx(2 * np.tanh(policy(obs).sample(seed=KEY)))
    with pytest.raises(ej.InputError, match="many seeds"):
        ppo.policy(jax.eval_shape(jax.vmap(ppo.init), jax.random.split(KEY)))


def test_environment_parameters_can_be_vmapped_even_where_they_set_the_bounds():
    env, params = gymnax.make("Pendulum-v1")
    network = ej.ActorCritic(None, env.action_space(params), kind="mlp", hidden=())

    def train(torque):
        return ej.make_ppo(env, params.replace(max_torque=torque), network).train(KEY)[1]["eval_return"]

    assert jax.eval_shape(jax.vmap(train), np.ones(3, np.float32)).shape == (3, 1)
