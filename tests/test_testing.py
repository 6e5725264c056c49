import jax
import numpy as np
import pytest

import equijax as ej
from equijax.algebra.dicts import DictRep
from equijax.testing import assert_equivariant, equivariance_errors
from examples import C2, FLIP, SIGN, STATE, SWAP, TURN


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


VALUE = ej.trivial(C2)
MASKED = {"state": np.array([[1.0, 3.0], [2.0, 4.0]]), "action_mask": np.array([[True, False], [True, True]])}


def masked_logits(obs, fill=-np.inf, offsets=(0, 0)):
    return np.where(obs["action_mask"], obs["state"] + np.array(offsets), fill)


def test_tuples_lists_and_dicts_move_array_by_array():
    image = ej.ImageRep(FLIP, VALUE, (2, 3))
    rep_in, rep_out = (SIGN, {"map": image, "pair": SWAP}), {"both": [SWAP, image], "sign": SIGN}

    def function(x):
        return {"both": [x[1]["pair"] * x[0] ** 2, np.exp(x[1]["map"])], "sign": x[0]}

    assert_equivariant(function, rep_in, rep_out)
    with pytest.raises(AssertionError, match=r"error of 2 in the output\['sign'\]"):
        assert_equivariant(function, rep_in, rep_out | {"sign": VALUE})


def test_a_large_output_hides_no_error_in_a_small_one():
    def function(x):
        return x + np.array([0, 1]), 1e9 * x.sum(-1, keepdims=True)

    np.testing.assert_allclose(equivariance_errors(function, SWAP, (SWAP, VALUE), np.array([1.0, 3.0])), [0, 1 / 4])


@pytest.mark.parametrize("fill", [-np.inf, -1e9, np.finfo(np.float32).min])
def test_masked_logits_are_equal_and_hide_no_error(fill):
    rep = DictRep({"state": SWAP}, mask=SWAP)
    assert equivariance_errors(lambda obs: masked_logits(obs, fill), rep, SWAP, MASKED).tolist() == [0, 0]
    errors = equivariance_errors(lambda obs: masked_logits(obs, fill, offsets=(0, 1)), rep, SWAP, MASKED)
    np.testing.assert_allclose(errors, [0, 1 / 5])


def test_a_mask_that_does_not_move_is_an_error():
    rep = {"state": SWAP, "action_mask": 2 * VALUE}
    assert equivariance_errors(masked_logits, rep, SWAP, MASKED).tolist() == [0, np.inf]
    with pytest.raises(AssertionError, match="-inf in the wrong places"):
        assert_equivariant(masked_logits, rep, SWAP, MASKED)


def test_nan_in_one_output_is_not_confirmed():
    assert np.isnan(equivariance_errors(lambda x: (x, x * np.nan), SIGN, (SIGN, SIGN))).all()


def test_booleans_and_integers_keep_their_types():
    def function(x):
        return ~x[0], x[1] << 1

    assert_equivariant(function, (SWAP, SIGN), (SWAP, SIGN), (np.array([True, False]), np.array([3])))
    with pytest.raises(AssertionError, match=r"output\[0\]"):
        assert_equivariant(function, (SWAP, SIGN), (2 * VALUE, SIGN), (np.array([True, False]), np.array([3])))


def test_random_inputs_fill_the_structure():
    def drawn(rep):
        seen = []
        assert_equivariant(lambda x: seen.append(x) or x, rep, rep, seed=3)
        return seen[0]

    np.testing.assert_array_equal(drawn(STATE), jax.random.normal(jax.random.key(3), (32, 4)))
    obs = drawn(DictRep({"a": SWAP, "b": SWAP}, mask=SWAP))
    assert (obs["a"] != obs["b"]).all() and obs["action_mask"].dtype == bool
    assert set(obs["action_mask"].sum(axis=1).tolist()) == {1, 2}
    assert list(drawn(DictRep({"a": SWAP}, mask=SIGN))) == ["a"]


@pytest.mark.parametrize(
    ("function", "rep_in", "rep_out", "x", "message"),
    [
        (lambda x: (x, x), SIGN, SIGN, None, "give rep_out the same structure"),
        (lambda x: x, SIGN, (SIGN, SIGN), None, "The output has the structure"),
        (masked_logits, {"state": SWAP}, SWAP, MASKED, "The input has the structure"),
        (masked_logits, DictRep({"state": SWAP}), SWAP, MASKED, "does not say how 'action_mask' moves"),
        (lambda x: x, DictRep({"state": SWAP}), SWAP, np.ones(2), "with the keys state"),
        (lambda x: x, (SIGN, TURN), SIGN, None, "different groups"),
        (lambda x: (), SIGN, (), None, "Expected a Rep"),
    ],
)
def test_structures_that_do_not_match_are_refused(function, rep_in, rep_out, x, message):
    with pytest.raises(ej.InputError, match=message):
        assert_equivariant(function, rep_in, rep_out, x)
