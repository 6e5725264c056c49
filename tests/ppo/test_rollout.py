import distrax
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import GymnaxWrapper, LogWrapper

from equijax.envs.adapters import as_environment
from equijax.ppo.evaluation import play_episodes
from equijax.ppo.network import Agent
from equijax.ppo.rollout import Collector, draw_noise, sample_with
from probes import DoubledRewards, FixedValue

KEY = jax.random.key(0)
CARTPOLE, PARAMS = gymnax.make("CartPole-v1")
NETWORK = FixedValue(lambda obs: obs[..., 0])
VARIABLES = NETWORK.init(KEY, jnp.ones(4))


def collector_of(env, params):
    return Collector(as_environment(env, params), Agent(NETWORK, jnp.asarray))


def unroll(env, params, steps=40):
    collector = collector_of(env, params)
    return jax.jit(lambda: collector.unroll(VARIABLES, collector.reset(KEY, 3), KEY, steps)[1])()


@pytest.mark.parametrize("wrap", [lambda env: env, LogWrapper])
def test_a_time_limit_of_7_gives_episodes_of_7(wrap):
    env, params = wrap(CARTPOLE), PARAMS.replace(max_steps_in_episode=7)
    steps = unroll(env, params)
    assert np.argwhere(steps.truncated[:, 0]).ravel().tolist() == [6, 13, 20, 27, 34]
    np.testing.assert_allclose(steps.next_obs[:6], steps.obs[1:7], atol=1e-7)
    assert (steps.next_obs[6] != steps.obs[7]).all()
    assert len(np.unique(steps.obs[::7, :, 0])) == 6 * 3, "every episode has a start of its own"
    assert play_episodes(collector_of(env, params), VARIABLES, KEY, 16)[0].tolist() == [7] * 16


def test_resets_drawn_ahead_give_the_steps_of_gymnax_itself():
    ahead, plain = unroll(CARTPOLE, PARAMS), unroll(GymnaxWrapper(CARTPOLE), PARAMS)
    first_episode = np.cumsum(plain.done, axis=0) - plain.done == 0
    assert plain.terminated.any()
    for ours, theirs in zip(*map(jax.tree.leaves, (ahead, plain)), strict=True):
        np.testing.assert_allclose(np.float32(ours[first_episode]), np.float32(theirs[first_episode]), atol=1e-5)


def test_a_wrapper_is_never_bypassed():
    assert (unroll(DoubledRewards(CARTPOLE), PARAMS).reward == 2).all()


def test_a_subclass_with_its_own_step_is_never_bypassed():
    class Generous(type(CARTPOLE)):
        def step(self, *args):
            obs, state, reward, *rest = super().step(*args)
            return obs, state, reward + 4, *rest

    assert (unroll(Generous(), PARAMS).reward == 5).all()


def test_evaluation_counts_long_episodes_in_full():
    params = PARAMS.replace(max_steps_in_episode=83, theta_threshold_radians=1e9, x_threshold=1e9)
    assert play_episodes(collector_of(CARTPOLE, params), VARIABLES, KEY, 16)[0].tolist() == [83] * 16


def test_noise_drawn_ahead_gives_the_distribution():
    for distribution in (distrax.Categorical(probs=jnp.array([0.2, 0.0, 0.8])), distrax.Bernoulli(probs=0.8)):
        samples = jax.vmap(lambda noise, d=distribution: sample_with(d, noise))(draw_noise(distribution, KEY, 20_000))
        values = np.unique(samples)
        np.testing.assert_allclose([(samples == value).mean() for value in values], [0.2, 0.8], atol=0.01)


@pytest.mark.parametrize("change", [lambda obs: obs + 0.5, lambda obs: obs[::2], lambda obs: obs.at[3].apply(abs)])
def test_a_wrapper_need_not_change_the_final_observation_too(change):
    class Changed(GymnaxWrapper):
        def reset(self, key, params):
            obs, state = self._env.reset(key, params)
            return change(obs), state

        def step(self, *arguments):
            obs, *others = self._env.step(*arguments)
            return change(obs), *others

    def final_observations(env):
        env = as_environment(env, PARAMS.replace(max_steps_in_episode=1))
        keys = jax.tree.map(lambda x: x[0], env.draw(KEY, KEY, (1, 3)))
        return env.step(env.reset(KEY, 3)[1], jnp.ones(3, int), keys)[2].final_obs

    wrapped, plain = (jax.jit(final_observations, static_argnums=0)(env) for env in (Changed(CARTPOLE), CARTPOLE))
    np.testing.assert_allclose(wrapped, jax.vmap(change)(plain), atol=1e-6)
