import gymnax
import jax
import numpy as np
import pytest

import equijax as ej
from examples import normal


def test_cartpole_is_mirrored_as_declared():
    env, params = gymnax.make("CartPole-v1")
    symmetry = ej.symmetry_of("CartPole-v1")

    @jax.vmap
    def step(obs, action):
        state = gymnax.environments.classic_control.cartpole.EnvState(0, *obs)
        following, _, reward, terminated, _ = env.step_env(None, state, action.argmax(), params)
        return following, reward, terminated

    obs, actions = 0.15 * normal(64, 4), np.eye(2)[np.arange(64) % 2]
    following, *outcome = step(obs, actions)
    mirrored, *mirrored_outcome = step(symmetry.obs.act(1, obs), symmetry.action.act(1, actions))
    np.testing.assert_allclose(mirrored, symmetry.obs.act(1, following), atol=1e-6)
    np.testing.assert_array_equal(mirrored_outcome, outcome)


def test_an_environment_without_a_known_symmetry_is_refused():
    with pytest.raises(ej.InputError, match="No symmetry is known"):
        ej.symmetry_of("MountainCar-v0")
