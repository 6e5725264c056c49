import itertools

import numpy as np
import pytest

import equijax as ej
from examples import C2, C3, D4, rotation


@pytest.mark.parametrize(
    ("group", "order", "generators"),
    [
        (ej.cyclic(1), 1, 1),
        (ej.cyclic(64), 64, 1),
        (ej.dihedral(1), 2, 2),
        (ej.dihedral(2), 4, 2),
        (D4, 8, 2),
        (ej.symmetric(1), 1, 2),
        (ej.symmetric(2), 2, 2),
        (ej.symmetric(5), 120, 2),
        (D4 * C2, 16, 3),
        (ej.Group.from_permutations([[1, 2, 0, 3], [1, 0, 3, 2]]), 12, 2),
    ],
)
def test_orders_and_inverses(group, order, generators):
    assert (group.order, len(group.generators)) == (order, generators)
    assert all(group.multiply(g, group.inverses[g]) == 0 for g in range(order))


def test_element_numbering_is_pinned_because_stored_coefficients_depend_on_it():
    assert ej.dihedral(3).successors.tolist() == [[1, 2], [3, 4], [5, 0], [0, 5], [2, 1], [4, 3]]
    assert (C2 * C3).successors.tolist() == [[1, 2], [0, 3], [3, 4], [2, 5], [5, 0], [4, 1]]


def test_products_follow_the_permutation_convention():
    group = ej.symmetric(3)
    permutations = ej.Rep.from_permutations(group, [[1, 2, 0], [1, 0, 2]]).matrices.argmax(axis=2)
    for g, h in itertools.product(range(6), repeat=2):
        assert permutations[group.multiply(g, h)].tolist() == permutations[h][permutations[g]].tolist()


def test_groups_are_equal_by_content():
    from_matrices = ej.Group.from_matrices([rotation(np.pi / 2), np.diag([1, -1])])
    assert from_matrices == D4 and hash(from_matrices) == hash(D4)
    assert ej.Group.from_matrices([np.float32(rotation(2 * np.pi / 7))]) == ej.cyclic(7)
    assert ej.Group.from_matrices([[[0, 1e-7], [1e7, 0]]]) == C2
    assert ej.cyclic(4) != C2 * C2


@pytest.mark.parametrize(
    "generators",
    [
        [rotation(1)],
        [np.float32(rotation(2 * np.pi / 348))],
        [2 * np.eye(2)],
        [np.zeros((2, 2))],
        [[[1, 1], [0, 1]]],
        [np.diag([2, 0.5])],
    ],
)
def test_generators_that_do_not_close_are_refused(generators):
    with pytest.raises(ej.InputError, match="finite group of at most 2,000"):
        ej.Group.from_matrices(generators)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ej.cyclic(0), "at least 1"),
        (lambda: ej.cyclic(2.5), "whole number"),
        (lambda: ej.symmetric(12), "at most 8"),
        (lambda: ej.cyclic(300) * ej.cyclic(300), "at most 50,000"),
        (lambda: ej.Group.from_permutations([[0, 0, 1]]), "lacks 2"),
        (lambda: ej.Group.from_permutations([1, 0]), "one permutation per generator"),
        (lambda: ej.Group.from_permutations([[1, 0], [0]]), "unequal lengths"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ej.InputError, match=message):
        build()
