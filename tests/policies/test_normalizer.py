import jax
import numpy as np
import pytest

import equijax as ej
from equijax.policies.normalizer import Normalizer
from equijax.testing import assert_equivariant
from examples import C2, REFLECTION, SHEAR, SIGN, SWAP, normal


def fitted(rep, *batches):
    normalizer = Normalizer(rep)
    variables = normalizer.init(jax.random.key(0), batches[0])
    for batch in batches:
        _, variables = normalizer.apply(variables, batch, mutable=["statistics"])
    return lambda x: normalizer.apply(variables, x), variables["statistics"]


def test_a_feature_that_changes_sign_has_mean_zero():
    _, statistics = fitted(SIGN, np.float32([[1], [3]]))
    assert (statistics["mean"].tolist(), statistics["variance"].tolist()) == ([0], [5])


@pytest.mark.parametrize("rep", [None, SWAP + SIGN + ej.trivial(C2)])
def test_moments_are_those_of_the_data_and_its_transforms(rep):
    data = normal(90, 4) * np.float32([1, 2, 3, 4]) + np.float32([5, -1, 2, 7])
    _, statistics = fitted(rep, *np.split(data, [1, 30]))
    everything = data if rep is None else np.vstack([data, rep.act(1, data)])
    np.testing.assert_allclose(statistics["mean"], everything.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(statistics["variance"], everything.var(axis=0), rtol=1e-5)


@pytest.mark.parametrize("rep", [REFLECTION, SHEAR, SWAP])
def test_equivariant_even_far_outside_the_data(rep):
    data, far = normal(50, 2) * np.float32([1, 4]) + np.float32([3, 1]), 100 * normal(20, 2)
    assert_equivariant(fitted(rep, data)[0], rep, rep, far)
    with pytest.raises(AssertionError):
        assert_equivariant(fitted(None, data)[0], rep, rep, far)


def test_units_do_not_matter_and_constants_stay_zero():
    data = np.hstack([normal(64, 1) * np.float32([1e-9, 1, 1e9]), np.full((64, 1), 0.1, np.float32)])
    y = np.asarray(fitted(None, data[:7], data[7:])[0](data))
    np.testing.assert_allclose(y[:, :3].std(axis=0), 1, rtol=1e-4)
    np.testing.assert_allclose(y[:, 3], 0, atol=1e-6)


def test_it_starts_as_the_identity():
    y, _ = Normalizer(SWAP).init_with_output(jax.random.key(0), np.float32([[50, -2]]))
    assert y.tolist() == [[50, -2]]
