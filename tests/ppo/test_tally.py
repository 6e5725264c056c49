import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import equijax as ej
from equijax.ppo.rollout import Rollout
from equijax.ppo.tally import Tally


@pytest.mark.parametrize("seed", range(4))
def test_the_means_are_those_of_a_plain_loop_over_the_steps(seed):
    random = np.random.default_rng(seed)
    reward, info = random.normal(size=(4, 5, 3)).astype(np.float32), random.normal(size=(4, 5, 3, 1))
    terminated, truncated = random.random((2, 4, 5, 3)) < 0.12
    info[info > 1] = np.nan
    tally, update = Tally.initial(3, ["cost"]), jax.jit(Tally.update)
    for n in range(4):
        rollout = Rollout(None, None, None, reward[n], terminated[n], truncated[n], None, info=info[n])
        tally = update(tally, rollout, n == 2)

    ended = []
    for rewards, done in zip(reward.reshape(20, 3).T, (terminated | truncated).reshape(20, 3).T, strict=True):
        episode = []
        for time in range(20):
            episode.append(rewards[time])
            if done[time]:
                ended += [(sum(episode), len(episode))] if time >= 10 else []
                episode = []
    expected = [*np.mean(ended, axis=0), np.nanmean(info[2:])]
    means = [tally.means[name] for name in ("train_return", "train_length", "info/cost")]
    np.testing.assert_allclose(means, expected, rtol=1e-5, atol=1e-6)


def test_an_environments_numbers_keep_their_names_whatever_their_order():
    class Reporting(ej.Environment):
        action_space = ej.make_env("CartPole-v1")[0].action_space()

        def reset(self, key, num_envs):
            return jnp.zeros((num_envs, 1)), jnp.zeros(num_envs, int)

        def step(self, time, actions, keys):
            obs, ended, info = jnp.zeros((len(time), 1)), time == 9, {"z": time, "a": time < 0}
            return obs, (time + 1) % 10, ej.Outcome(jnp.full(len(time), 0.5), ended, ended, obs, info)

    network = ej.ActorCritic(None, Reporting.action_space, kind="mlp", hidden=())
    config = ej.PPOConfig(steps=32, num_envs=2, rollout_steps=4, minibatches=1, eval_every=16, early_evaluations=1)
    _, metrics = jax.jit(ej.make_ppo(Reporting(), None, network, config).train)(jax.random.key(0))
    np.testing.assert_array_equal(metrics["step"], [0, 16, 32])
    np.testing.assert_array_equal(metrics["train_return"], [np.nan, np.nan, 5])
    np.testing.assert_array_equal(metrics["train_length"], [np.nan, np.nan, 10])
    np.testing.assert_array_equal(metrics["info/z"], [np.nan, 3.5, (8 + 9 + 15) / 8])
    np.testing.assert_array_equal(metrics["info/a"], [np.nan, 0, 0])


@given(st.integers(1, 400), st.integers(0, 200), st.integers(0, 5), st.integers(1, 7))
def test_the_tally_restarts_exactly_at_the_evaluations(steps, every, early, batch):
    sizes = {"num_envs": 1, "rollout_steps": batch, "minibatches": 1}
    config = ej.PPOConfig(steps=steps, eval_every=every, early_evaluations=early, **sizes)
    assert config.eval_updates == sorted(set(config.eval_updates))
    restarts = [updates for updates in range(1, config.updates) if config.is_evaluated_after(updates)]
    assert restarts == [updates for updates in config.eval_updates[:-1] if updates]
