"""Signed permutations never become matrices, and still mean what their matrices do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components

import equijax as ej
from equijax.algebra.arrays import SignedPermutations
from examples import rotation


@st.composite
def signed_permutations(draw, count):
    """Copies of a few small maps, with their features shuffled."""
    random, pieces = np.random.default_rng(draw(st.integers(0, 9999))), []
    for size in draw(st.lists(st.integers(1, 3), min_size=1, max_size=2)):
        piece = [np.eye(size)[random.permutation(size)] * random.choice([1, 1, -1], size) for _ in range(count)]
        pieces += [piece] * draw(st.integers(1, 3))
    matrices = np.array([block_diag(*own) for own in zip(*pieces, strict=True)])
    order = random.permutation(matrices.shape[1])
    matrices = matrices[:, order[:, None], order] + 0.0
    return SignedPermutations(np.abs(matrices).argmax(axis=2), matrices.sum(axis=2)), matrices


def breadth_first(generators):
    """Every product of the matrices, numbered as docs/algebra.md says."""
    elements, seen = [np.eye(generators.shape[1])], set()
    seen.add(elements[0].tobytes())
    for element in elements:
        for product in (element @ generators).round(9) + 0.0:
            if (key := (product.round(5) + 0.0).tobytes()) not in seen:
                seen.add(key)
                elements.append(product)
    return np.array(elements)


@given(st.integers(1, 2).flatmap(signed_permutations))
def test_elements_and_parts_are_those_of_the_matrices(maps):
    steps, matrices = maps
    action = np.array([[[1.0]], [[-1.0]]])[: len(matrices)]
    symmetry = ej.Symmetry.from_generators(steps, action)
    assert symmetry == ej.Symmetry.from_generators(matrices, action)

    elements = breadth_first(np.array([block_diag(*pair) for pair in zip(matrices, action, strict=True)]))
    np.testing.assert_array_equal(symmetry.obs.matrices, elements[:, :-1, :-1])
    np.testing.assert_array_equal(symmetry.obs.moves.matrices(), elements[:, :-1, :-1])

    labels, parts = connected_components(matrices.any(axis=0), directed=False)[1], {}
    for label in dict.fromkeys(labels):
        features = np.flatnonzero(labels == label)
        parts.setdefault(str(matrices[:, features[:, None], features].tolist()), []).append(features.tolist())
    found = [(str(block.generators.tolist()), features.tolist()) for block, features in symmetry.obs.parts]
    assert found == list(parts.items())


def test_permutations_beside_matrices_that_mix_are_numbered_as_one_group():
    obs = np.array([np.eye(4)[[1, 0, 2, 3]], np.eye(4)[[0, 1, 3, 2]]])
    action = np.array([rotation(2 * np.pi / 3), np.diag([1, -1])])
    elements = breadth_first(np.array([block_diag(*pair) for pair in zip(obs, action, strict=True)]))
    symmetry = ej.Symmetry.from_generators(obs, action)
    np.testing.assert_allclose((symmetry.obs + symmetry.action).matrices, elements, atol=1e-7)


def test_a_long_cycle_in_the_wrong_group_is_refused_with_its_order():
    with pytest.raises(ej.InputError, match="has order 2 in the group, but its matrix has order 50000"):
        ej.Rep.from_permutations(ej.cyclic(2), [np.roll(np.arange(50_000), 1)])
