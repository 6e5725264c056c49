import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given

import equijax as ej
from examples import C2, C3, D4, SHEAR, SIGN, STATE, SWAP, normal, rep_pairs, rotation


@given(rep_pairs())
def test_matrices_multiply_like_the_group_and_agree_with_act(pair):
    rep, _ = pair
    x = normal(3, 2, rep.dim).astype(float)
    for g, h in itertools.product(range(rep.group.order), repeat=2):
        product = rep.matrices[g] @ rep.matrices[h]
        np.testing.assert_allclose(rep.matrices[rep.group.multiply(g, h)], product, atol=1e-11)
        np.testing.assert_allclose(rep.act(g, x), x @ rep.matrices[g].T, atol=1e-11)


def test_permutation_convention():
    rep = ej.Rep.from_permutations(ej.cyclic(6), [[1, 2, 0]], signs=[[1, 1, -1]])
    assert rep.act(1, [10, 20, 30]).tolist() == [20, 30, -10]


def test_unsigned_features_do_not_wrap_around():
    assert SIGN.act(jnp.int32(1), np.uint8([3])).tolist() == [-3]


def test_act_keeps_jax_arrays_and_works_under_jit():
    moved = jax.jit(lambda x: (SHEAR + SWAP + SIGN).act(1, x))(jnp.array([[1.0, 2, 3, 4, 5]]))
    assert moved.tolist() == [[3, -2, 4, 3, -5]]


def test_regular_moves_feature_h_to_gh():
    for g, h in itertools.product(range(8), repeat=2):
        assert ej.regular(D4).act(g, np.eye(8)[h]).argmax() == D4.multiply(g, h)


def test_generators_are_accepted_and_their_transposes_refused():
    permutations = [[1, 2, 3, 4, 0], [0, 2, 4, 1, 3]]
    group = ej.Group.from_permutations(permutations)
    matrices = np.eye(5)[permutations]
    assert group.order == 20
    assert ej.Rep.from_generators(group, matrices) == ej.Rep.from_permutations(group, permutations)
    with pytest.raises(ej.InputError, match="relations"):
        ej.Rep.from_generators(group, matrices.swapaxes(1, 2))


def test_a_quarter_turn_declared_as_a_mirror_is_refused():
    with pytest.raises(ej.InputError, match="has order 4"):
        ej.Rep.from_permutations(C2, [[1, 0]], signs=[[1, -1]])


def test_generators_that_are_one_element_need_one_matrix():
    with pytest.raises(ej.InputError, match="relations"):
        ej.Rep.from_generators(ej.symmetric(2), [[[1]], [[-1]]])


def test_a_sum_keeps_its_order():
    vector = ej.Rep.from_generators(ej.cyclic(4), [rotation(np.pi / 2)])
    rep = vector + ej.trivial(vector.group) + vector
    assert rep.act(1, [1, 2, 3, 4, 5]).tolist() == [-2, 1, 3, -5, 4]


def test_equal_matrices_give_equal_blocks():
    assert STATE == 4 * SIGN == SIGN + SIGN * np.int64(3) and hash(STATE) == hash(4 * SIGN)
    assert 2 * (SWAP + SIGN) == SWAP + SIGN + SWAP + SIGN != 2 * SWAP + 2 * SIGN
    interleaved = ej.Rep.from_permutations(C2, [[2, 1, 0, 4, 3]])
    assert [part.features.tolist() for part in interleaved.parts] == [[[0, 2], [3, 4]], [[1]]]


def test_float32_generators_are_corrected_once():
    rep = ej.Rep.from_generators(C3, [np.float32(rotation(2 * np.pi / 3))])
    np.testing.assert_allclose(rep.generators[0], rotation(2 * np.pi / 3), atol=1e-14)
    assert ej.Rep.from_generators(C3, rep.generators) == rep


def test_a_symmetry_takes_the_closure_of_both_actions():
    symmetry = ej.Symmetry.from_generators(obs=[-np.eye(4)], action=[np.eye(3)[[1, 2, 0]]])
    assert symmetry.group == ej.cyclic(6)
    assert ej.Symmetry.from_generators([-np.eye(4)], [[[0, 1], [1, 0]]]) == ej.Symmetry(STATE, SWAP)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SWAP + ej.trivial(C3), "different groups"),
        (lambda: ej.Symmetry(SWAP, ej.trivial(C3)), "different groups"),
        (lambda: 0 * SWAP, "at least 1"),
        (lambda: SWAP.act(2, np.ones(2)), "at most 1"),
        (lambda: SWAP.act(1, np.ones(3)), "Expected 2 features"),
        (lambda: ej.Rep.from_generators(D4, [np.eye(2)]), "2 generator"),
        (lambda: ej.Rep.from_generators(C2, -np.eye(2)), "one square matrix per generator"),
        (lambda: ej.Rep.from_generators(C2, [np.zeros((2, 2))]), "no finite order"),
        (lambda: ej.Rep.from_generators(C2, [[[0, 1.09e-4], [1e4, 0]]]), "do not represent"),
        (lambda: ej.Rep.from_generators(C2, [[[np.nan]]]), "not finite"),
        (lambda: ej.Rep.from_permutations(C2, [[1, 0]], [[2, 2]]), "1 or -1"),
        (lambda: (10_000 * ej.regular(D4)).matrices, "over the limit"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ej.InputError, match=message):
        build()
