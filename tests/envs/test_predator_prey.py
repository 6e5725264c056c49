import gymnax
import jax
import numpy as np
import pytest

import equijax as ej
from equijax.envs.predator_prey import EnvState

ENV, PARAMS = ej.PredatorPrey(), ej.PredatorPrey().default_params


def test_the_predator_is_a_central_x_and_the_prey_a_plus():
    image = np.array(ENV.get_obs(EnvState(time=0, prey=np.array([0, 6]))))
    assert image.shape == (21, 21, 1) and image.sum() == 10
    assert image[9:12, 9:12, 0].tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert image[:3, 18:, 0].tolist() == [[0, 1, 0], [1, 1, 1], [0, 1, 0]]


def test_moving_up_catches_a_prey_above():
    still, state = PARAMS.replace(prey_move_probability=0.0), EnvState(time=0, prey=np.array([2, 3], np.int32))
    outcomes = [ENV.step(jax.random.key(0), state, action, still)[2:4] for action in range(5)]
    np.testing.assert_allclose(outcomes, [(-0.1, 0), (1, 1), (-0.1, 0), (-0.1, 0), (-0.1, 0)])


def test_the_returns_of_the_random_and_the_best_policy():
    """Dynamic programming on transition frequencies that are sampled from the environment itself."""
    draws = 4000
    cells, actions, _ = np.indices((49, 5, draws), np.int32).reshape(3, -1)

    def step(key, cell, action):
        state = EnvState(time=0, prey=jax.numpy.stack(divmod(cell, 7)))
        _, state, reward, caught, _ = ENV.step_env(key, state, action, PARAMS)
        return state.prey[0] * 7 + state.prey[1], reward, caught

    stepped = jax.jit(jax.vmap(step))(jax.random.split(jax.random.key(0), len(cells)), cells, actions)
    following, reward, caught = (np.reshape(x, (49, 5, draws)) for x in stepped)
    moves = np.apply_along_axis(np.bincount, 2, np.where(caught, 49, following), minlength=50)[..., :49] / draws
    for choose, expected, slack in ((np.mean, -5.02, 0.06), (np.max, 0.73, 0.01)):
        value = np.zeros(49)
        for _ in range(PARAMS.max_steps_in_episode):
            value = choose(reward.mean(axis=2) + moves @ value, axis=1)
        assert np.delete(value, 24).mean() == pytest.approx(expected, abs=slack)


def test_resets_cover_every_cell_but_the_predators():
    obs, states = jax.vmap(ENV.reset)(jax.random.split(jax.random.key(0), 1000))
    assert {tuple(cell) for cell in states.prey.tolist()} == set(np.ndindex(7, 7)) - {(3, 3)}
    assert ENV.observation_space(PARAMS).contains(obs[0])


def test_gymnax_makes_it_by_name():
    env, _ = ej.make_env("PredatorPrey-v0")
    assert type(env) is type(gymnax.make(env.name)[0]) is ej.PredatorPrey
