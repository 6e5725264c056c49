import jax
import numpy as np
import pytest
from gymnax.environments.spaces import Discrete

import equijax as ej
from equijax.export.numpy_policy import NumpyPolicy
from examples import SIGN, SWAP, normal, random_variables

SYMMETRY = ej.Symmetry(SIGN + SWAP + SIGN, SWAP)


@pytest.mark.parametrize("normalize_obs", [True, False])
def test_ignored_features_change_nothing_also_in_an_export(tmp_path, normalize_obs):
    network = ej.ActorCritic(SYMMETRY, Discrete(2), hidden=(2,), ignore_obs=["1:3"], normalize_obs=normalize_obs)
    obs = np.array([[1, 2, 3, 4], [1, np.nan, np.inf, 4], [1, 2, 3, 0]], np.float32)
    policy = ej.Policy(network, network.actions, random_variables(network, obs), np.float32(1), (4,))
    ej.export_weights(tmp_path / "policy", policy)
    values = policy.value(obs)
    assert values[0] == values[1] != values[2]
    np.testing.assert_allclose(NumpyPolicy(tmp_path / "policy")(obs)["value"], values, atol=1e-5)


@pytest.mark.parametrize(
    ("ignored", "message"),
    [("1", r"\[1, 2\] into each other"), ("3:5", "from 0 to 3"), ("0:4", "no feature"), ("3:1", "range such as")],
)
def test_a_range_that_breaks_the_symmetry_or_does_not_fit_is_refused(ignored, message):
    with pytest.raises(ej.InputError, match=message):
        jax.eval_shape(ej.ActorCritic(SYMMETRY, Discrete(2), ignore_obs=[ignored]).init, jax.random.key(0), normal(4))
