import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import equijax as ej
from equijax.algebra.basis import layer_basis
from examples import C2, C4, D4, REFLECTION, SIGN, SWAP, TURN, TURN_AND_FLIP, rep_pairs


def points(n):
    return ej.Rep.from_permutations(ej.symmetric(n), [[*range(1, n), 0], [1, 0, *range(2, n)]])


def test_restricting_d4_to_its_rotations():
    assert D4.subgroup(D4.generators[:1]) == C4
    assert TURN_AND_FLIP.restrict(D4.generators[:1]) == TURN
    assert repr(ej.regular(D4).restrict(D4.generators[:1])) == "Rep(C4: 2 × regular, dim=8)"
    assert ej.regular(D4).restrict([]) == 8 * ej.trivial(ej.cyclic(1))


@given(rep_pairs(), st.data())
def test_a_restriction_keeps_the_matrices_and_cosets_obey_frobenius_reciprocity(pair, data):
    """The weights from the cosets of H to a representation are as many as the vectors that H fixes in it."""
    rep = pair[0]
    elements = data.draw(st.lists(st.integers(0, rep.group.order - 1), min_size=1, max_size=2))
    restricted, on_cosets = rep.restrict(elements), ej.cosets(rep.group, elements)
    np.testing.assert_allclose(restricted.generators, rep.matrices[elements], atol=1e-9)
    assert on_cosets.only_permutes and on_cosets.dim * restricted.group.order == rep.group.order
    assert layer_basis(on_cosets, rep).rank == round(np.trace(restricted.matrices.mean(axis=0)))


def test_the_cosets_of_a_points_stabilizer_are_the_points():
    five = points(5)
    fixing = five.stabilizer([1, 0, 0, 0, 0])
    narrow = ej.cosets(five.group, fixing)
    assert (len(fixing), narrow.dim) == (24, 5)
    np.testing.assert_array_equal(*(np.trace(rep.matrices, axis1=1, axis2=2) for rep in (narrow, five)))


def test_ranks_on_pairs_of_points_are_bell_numbers():
    seven = points(7)
    reps = [ej.trivial(seven.group), seven, seven * seven]
    ranks = [layer_basis(*pair).rank for pair in itertools.combinations_with_replacement(reps, 2)]
    assert ranks == [1, 1, 2, 2, 5, 15]


def test_a_large_regular_layer_has_a_basis_that_could_not_be_written_out():
    regular = ej.regular(ej.symmetric(6))
    assert layer_basis(regular, regular).rank == 720
    with pytest.raises(ej.InputError, match="over the limit"):
        ej.weight_basis(regular, regular)
    with pytest.raises(ej.InputError, match="cosets of a larger subgroup"):
        ej.regular(ej.symmetric(8))


def test_printing():
    assert (
        repr(3 * SWAP + SIGN + REFLECTION + ej.trivial(C2))
        == "Rep(C2: 3 × regular + sign + matrix(2) + trivial, dim=10)"
    )
    assert repr(points(4) * points(4)) == "Rep(S4: permutation(4) + permutation(12), dim=16)"
    assert repr(ej.symmetry_of("Snake-misc").obs.plane) == "Rep(D4: signed(2), dim=2)"
