"""The adapter for Playground, against Playground's own environments stepped by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mujoco_playground import registry

import equijax as ej
from commands import equijax
from equijax.envs.adapters import as_environment
from playground_probes import Counter, Telling, randomize_mass


def played(env, envs, steps, key):
    def step(carry, _):
        obs, state, outcome = env.step(carry[1], jnp.zeros((envs, 1)), None)
        return (obs, state), (carry[0], outcome)

    return jax.lax.scan(step, env.reset(key, envs), length=steps)


def test_every_episode_starts_afresh_in_its_environments_own_model():
    env = as_environment(Telling(length=2), randomize_mass)
    (_, state), (obs, outcome) = jax.vmap(lambda key: played(env, 4, 12, key))(jax.random.split(jax.random.key(0), 2))
    time, start = np.moveaxis(obs["state"], -1, 0)
    assert (outcome.final_obs["state"][..., 0] == time + 1).all() and (
        outcome.final_obs["state"][..., 1] == start
    ).all()
    assert ((time[:, 1:] == 0) == outcome.done[:, :-1]).all()
    assert len(np.unique(start)) == (time == 0).sum() >= 2 * 4 * 6
    mass = obs["privileged_state"][..., 0]
    assert (mass == mass[:, :1]).all() and len(np.unique(mass)) == 8 and (abs(mass - 2) <= 1).all()
    assert set(state.arrays) == {"info.time", "info.start"}


def test_resets_are_computed_once_an_episode_and_not_once_a_step():
    calls = []

    class Noting(Counter):
        def reset(self, rng):
            jax.debug.callback(lambda: calls.append(1))
            return super().reset(rng)

    _, (_, outcome) = played(as_environment(Noting(length=1000, limit=20), None), 8, 100, jax.random.key(0))
    jax.effects_barrier()
    assert outcome.truncated.sum(axis=0).tolist() == [5] * 8 and len(calls) <= 1 + 5
    assert len(np.unique(outcome.truncated.argmax(axis=0))) > 4  # the first episodes differ in length


def test_a_repeated_action_adds_its_rewards_until_the_episode_ends():
    env = as_environment(Counter(length=5, action_repeat=2), None).for_one_episode()
    _, (_, outcome) = played(env, 1, 3, jax.random.key(0))
    assert outcome.reward.ravel().tolist() == [2, 2, 1] and outcome.final_obs.ravel().tolist() == [2, 4, 5]
    assert outcome.terminated.ravel().tolist() == [False, False, True]


def test_the_steps_are_playgrounds_own():
    env = ej.make_env("playground/PendulumSwingup", ["episode_length=50"])[0].for_one_episode()
    raw = registry.load("PendulumSwingup", config_overrides={"impl": "jax"})
    obs, state = jax.jit(env.reset, static_argnums=1)(jax.random.key(0), 1)
    theirs = jax.jit(raw.reset)(jax.random.key_data(jax.random.fold_in(state.key[0], 0)))
    np.testing.assert_allclose(obs[0], theirs.obs, atol=1e-6)
    ours_step, their_step = jax.jit(env.step), jax.jit(raw.step)
    for number, action in enumerate(np.random.default_rng(0).uniform(-1, 1, (50, 1, 1)).astype(np.float32)):
        (_, state, outcome), theirs = ours_step(state, action, None), their_step(theirs, action[0])
        np.testing.assert_allclose(outcome.final_obs[0], theirs.obs, atol=1e-4)
        assert outcome.reward[0] == theirs.reward and outcome.truncated[0] == (number == 49)


def test_a_randomised_run_with_a_privileged_critic_agrees_across_devices(tmp_path):
    settings = {"env": "playground_probes:randomized", "env_params": ["length=4"], "network": "mlp", "hidden": (4,)}
    one, two = (ej.train(tmp_path / str(n), seeds=1, steps=2048, devices_per_seed=n, **settings) for n in (1, 0))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), one.states, two.states)
    assert two.final_returns.tolist() == [4]
    assert "Mean return 4 " in equijax("eval", tmp_path / "0", "--no-draw").stdout


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("impl=warp", 'Use impl="jax"'),
        ("domain_randomization=true", "no domain randomiser"),
        ("episode_len=5", "Did you mean 'episode_length'"),
    ],
)
def test_bad_parameters_are_refused(override, message):
    with pytest.raises(ej.InputError, match=message):
        ej.make_env("playground/CartpoleBalance", [override])
