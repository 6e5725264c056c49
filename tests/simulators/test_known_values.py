"""One probe through every adapter, against values in closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
import gymnasium_probes
import playground_probes
from examples import quick_config
from probes import Probe

GAMMA = 0.5
CONFIG = quick_config(steps=8192, gamma=GAMMA, gae_lambda=0.5, lr=0.01, eval_episodes=4, final_eval_episodes=4)


class Counter(Probe):
    def get_obs(self, state, params=None, key=None):
        return jnp.float32([state.time])

    def action_space(self, params):
        return spaces.Box(-1, 1, (1,))


COUNTERS = {
    "gymnax": lambda length, limit: (
        env := Counter(lambda state, action: 1.0, length),
        env.default_params.replace(max_steps_in_episode=limit),
    ),
    "gymnasium": lambda length, limit: (gymnasium_probes.counter(length, limit), None),
    "playground": lambda length, limit: (playground_probes.Counter(length, limit), None),
}


def trained(env, params, space):
    ppo = ej.make_ppo(env, params, ej.ActorCritic(None, space, kind="mlp", hidden=(16,)), CONFIG)
    result = ej.run_seeds(ppo, 1)
    return ppo.policy(jax.tree.map(lambda x: x[0], result.states)), result.final_returns.item()


@pytest.mark.parametrize("simulator", COUNTERS)
@pytest.mark.parametrize("limit", [3, 100], ids=["at the time limit", "before the time limit"])
def test_a_termination_ends_the_value(simulator, limit):
    policy, episode_return = trained(*COUNTERS[simulator](3, limit), spaces.Box(-1, 1, (1,)))
    assert episode_return == 3
    np.testing.assert_allclose(policy.value(np.float32([[0], [1], [2]])), [1.75, 1.5, 1], atol=0.02)


@pytest.mark.parametrize(
    ("name", "override"),
    [
        ("CartPole-v1", "max_steps_in_episode=3"),
        ("gymnasium/CartPole-v1", "max_episode_steps=3"),
        ("envpool/CartPole-v1", "max_episode_steps=3"),
        ("gymnasium_probes:pool", "limit=3"),
        ("playground_probes:endless", "limit=3"),
    ],
)
def test_a_time_limit_bootstraps(name, override):
    """No pole falls in three steps, so each step pays 1 for ever. Learning from a reset's step would lower that."""
    env, params = ej.make_env(name, [override])
    policy, episode_return = trained(env, params, env.action_space(params) if params else env.action_space)
    assert episode_return == 3
    assert policy.value(np.zeros(policy.obs_shape)) == pytest.approx(1 / (1 - GAMMA), abs=0.05)


@pytest.mark.parametrize("simulator", ["gymnasium", "envpool"])
def test_every_step_of_a_batch_is_a_transition_of_the_cart(simulator):
    env, _ = ej.make_env(f"{simulator}/CartPole-v1", ["max_episode_steps=20"])
    batch, rows, random = env.open(np.arange(5)), np.array([0, 1, 3, 4]), np.random.default_rng(0)
    obs, time, endings = batch.reset(rows), np.zeros(4), np.zeros(2)
    for _ in range(200):
        following, reward, terminated, truncated, final_obs, _ = batch.step(rows, random.integers(2, size=4))
        time += 1
        np.testing.assert_allclose(final_obs[:, ::2], obs[:, ::2] + 0.02 * obs[:, 1::2], atol=1e-6)
        assert (reward == 1).all() and (truncated == (time == 20)).all()
        assert (terminated == (abs(final_obs[:, 2]) > np.radians(12)))[~truncated].all()
        done = terminated | truncated
        assert (abs(following[done]) <= 0.05).all() and (following == final_obs)[~done].all()
        obs, time, endings = following, time * ~done, endings + np.sum([terminated, truncated], axis=1)
    batch.close()
    assert (endings > 5).all()
