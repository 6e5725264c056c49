import numpy as np
import pytest

import equijax as ej
from equijax.testing import assert_equivariant, equivariance_errors
from examples import C2, SIGN, STATE


def test_errors_are_relative_and_cover_every_element():
    rep = ej.Rep.from_generators(C2 * C2, [np.diag([-1, 1]), np.diag([1, -1])])
    errors = equivariance_errors(lambda x: 1e-9 * (x + np.array([0, 1])), rep, rep, np.array([1.0, 3.0]))
    np.testing.assert_allclose(errors, [0, 0, 0.5, 0.5])


def test_odd_functions_pass_and_others_fail():
    assert_equivariant(np.tanh, STATE, STATE)
    with pytest.raises(AssertionError, match="Not equivariant"):
        assert_equivariant(np.abs, STATE, STATE)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_output_fails(value):
    with pytest.raises(AssertionError, match="not finite"):
        assert_equivariant(lambda x: x * value, SIGN, SIGN)
