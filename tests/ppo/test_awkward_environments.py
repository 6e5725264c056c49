import distrax
import flax.linen as nn
import gymnasium
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from gymnax.wrappers.purerl import LogWrapper

import equijax as ej
from examples import quick_config
from probes import FixedValue, Probe, ProbeState, Timeless, with_actions

KEY = jax.random.key(0)
NETWORK = FixedValue(lambda obs: 10 * obs[..., 1])


class OldStyle(Probe):
    """As for gymnax 0.0.9, `done` includes the time limit. Episodes on the right side really end after `length`."""

    def step_env(self, key, state, action, params):
        obs, state, reward, *_ = super().step_env(key, state, action, params)
        return obs, state, reward, self.is_terminal(state, params), {}

    def is_terminal(self, state, params):
        return (state.time >= params.max_steps_in_episode) | ((state.side > 0) & (state.time >= self.length))


def last_steps(env, limit=2):
    """The last step of 16 first episodes."""
    ppo = ej.make_ppo(env, env.default_params.replace(max_steps_in_episode=limit), NETWORK, quick_config(num_envs=16))

    def play():
        state = ppo.init(KEY)
        return ppo.collector.unroll(state.variables, state.position, KEY, limit)[1]

    return jax.tree.map(lambda x: np.asarray(x)[-1], jax.jit(play)())


def test_a_time_limit_inside_done_bootstraps():
    """V is 10 × time and the limit is 2, so the targets are 1 + 0.8 × (10, 20) for values (0, 10)."""
    env, config = OldStyle(lambda *_: 1.0, length=99), quick_config(gamma=0.8, gae_lambda=0, normalize_rewards=False)
    ppo = ej.make_ppo(env, env.default_params.replace(max_steps_in_episode=2), NETWORK, config)
    assert jax.jit(lambda: ppo.step(ppo.init(KEY))[1])()["value_loss"] == pytest.approx(0.5 * (9**2 + 7**2) / 2)


@pytest.mark.parametrize("wrap", [lambda env: env, LogWrapper])
def test_a_real_termination_on_the_last_step_is_told_from_the_limit(wrap):
    steps = last_steps(wrap(OldStyle(lambda *_: 1.0, length=2)))
    assert steps.truncated.all() and 0 < steps.terminated.sum() < 16
    np.testing.assert_array_equal(steps.terminated, steps.obs[:, 0] > 0)


def test_a_horizon_that_pays_out_stays_a_termination():
    class PaysAtTheEnd(OldStyle):
        def step_env(self, key, state, action, params):
            obs, state, _, done, info = super().step_env(key, state, action, params)
            return obs, state, 1.0 * done, done, info

    assert last_steps(PaysAtTheEnd(lambda *_: 0.0, length=99)).terminated.all()


def test_an_old_discount_is_told_what_to_rename():
    class Discounting(OldStyle):
        def step_env(self, key, state, action, params):
            *outcome, _ = super().step_env(key, state, action, params)
            return *outcome, {"discount": self.discount(state, params)}

    with pytest.raises(ej.InputError, match="Rename is_terminal to is_terminated"):
        ej.make_ppo(Discounting(lambda *_: 1.0), None, NETWORK)


@pytest.mark.parametrize(("env", "limit"), [(Timeless(), 50), (Probe(lambda *_: 1.0, length=2**31 - 1), 2**31 - 1)])
def test_endless_episodes_are_cut_and_counted(env, limit):
    ppo = ej.make_ppo(env, env.default_params.replace(max_steps_in_episode=limit), NETWORK)
    metrics = jax.jit(lambda: ppo.evaluate(ppo.init(KEY)))()
    assert (metrics["eval_return"], metrics["cut_episodes"]) == (100_000, 16)


def test_actions_that_we_would_get_wrong_are_refused():
    with pytest.raises(ej.InputError, match="got Tuple"):
        ej.make_ppo(with_actions(spaces.Tuple([spaces.Discrete(2)])), None, NETWORK)
    env, network = with_actions(gymnasium.spaces.Discrete(2, start=-1)), ej.ActorCritic(None, spaces.Discrete(2), "mlp")
    with pytest.raises(ej.InputError, match=r"start=-1.*was built for"):
        jax.eval_shape(ej.make_ppo(env, None, network).init, KEY)


def test_64_bit_mode_trains_or_is_named():
    with jax.enable_x64():
        env, params = gymnax.make("Acrobot-v1")
        ppo = ej.make_ppo(env, params, ej.ActorCritic(None, env.action_space(params), kind="mlp", hidden=()))
        assert jax.eval_shape(ppo.train, KEY)[1]["eval_return"].shape == (1,)
        with pytest.raises(ej.InputError, match="Unset JAX_ENABLE_X64"):
            ej.make_env("Pendulum-v1")


class Constant(nn.Module):
    """A user's network whose samples are 0, 1, 2 and so on, in some shape."""

    shape: tuple[int, ...]
    bijector: distrax.Bijector | None = None

    @nn.compact
    def __call__(self, obs):
        mean = jnp.broadcast_to(
            jnp.arange(np.prod(self.shape), dtype=float).reshape(self.shape), (len(obs), *self.shape)
        )
        policy = distrax.Independent(distrax.Normal(mean, jnp.full_like(mean, 1e-6)), len(self.shape))
        return distrax.Transformed(policy, self.bijector) if self.bijector else policy, nn.Dense(1)(obs)[:, 0]


@pytest.mark.parametrize(("box", "sample"), [((2, 3), (6,)), ((2, 3), (2, 3)), ((1, 6), (1, 6))])
def test_samples_flat_or_shaped_reach_the_environment_in_the_shape_of_its_box(box, sample):
    expected = np.float32([0, 1, 2, 3, 4, 4]).reshape(box)
    env = with_actions(spaces.Box(-4.0, 4.0, box), lambda _, action: jnp.vdot(action, expected) * (action.shape == box))
    ppo = ej.make_ppo(env, None, Constant(sample))
    state = jax.jit(ppo.init)(KEY)
    jax.eval_shape(ppo.step, state)
    assert jax.jit(ppo.evaluate)(state)["eval_return"] == pytest.approx(1 + 4 + 9 + 16 + 16)
    np.testing.assert_allclose(ppo.policy(state).act(jnp.zeros((1, 2)), KEY)[0], expected[None], atol=1e-4)


def test_a_distribution_without_an_entropy_is_refused():
    ppo = ej.make_ppo(with_actions(spaces.Box(-1.0, 1.0, (1,))), None, Constant((1,), distrax.Block(distrax.Tanh(), 1)))
    with pytest.raises(ej.InputError, match=r"entropy.*squash=True"):
        jax.eval_shape(ppo.train, KEY)


class Heavy(Probe):
    """Carries `size` random numbers, and observes two of them."""

    def __init__(self, size):
        super().__init__(lambda state, action: state.side[action], length=3)
        self.size = size

    def reset_env(self, key, params):
        state = ProbeState(time=0, side=jax.random.uniform(key, (self.size,)))
        return self.get_obs(state), state

    def get_obs(self, state):
        return state.side[:2]


def test_memory_does_not_grow_as_steps_times_states():
    ppo = ej.make_ppo(Heavy(2500), None, NETWORK, quick_config(num_envs=4096, rollout_steps=128))
    compiled = jax.jit(ppo.step).lower(jax.eval_shape(ppo.init, KEY)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10 * 4096 * 10_000


def test_a_large_state_resets_as_a_small_one_does():
    """JAX draws the same first numbers from a key, however many follow them."""
    small, large = last_steps(Heavy(2), limit=7), last_steps(Heavy(2500), limit=7)
    np.testing.assert_array_equal(small.obs, large.obs)
    assert len(np.unique(large.obs)) == large.obs.size


def test_a_state_beyond_the_limit_is_refused():
    with pytest.raises(ej.InputError, match=r"4,096 MiB, and the limit is 64 MiB"):
        ej.make_ppo(Heavy(2**30), None, NETWORK)
