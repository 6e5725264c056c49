import numpy as np
import pytest
from hypothesis import given

import equijax as ej
from examples import C2, C3, D4, SHEAR, SIGN, STATE, SWAP, normal, rep_pairs, rotation

SPACES = ("equivariant", "nullspace", "random")
HALF = np.sqrt(0.5)


def assert_commutes(weights, rep_in, rep_out):
    for l_g, k_g in zip(rep_in.matrices, rep_out.matrices, strict=True):
        np.testing.assert_allclose(k_g @ weights, weights @ l_g, atol=1e-10)


@pytest.mark.parametrize(
    ("rep_in", "rep_out", "ranks"),
    [
        (STATE, SWAP, [4, 4, 8]),
        (SWAP, SWAP, [2, 2, 4]),
        (SWAP, ej.trivial(C2), [1, 1, 2]),
        (SHEAR, SHEAR, [2, 2, 4]),
    ],
)
def test_known_ranks(rep_in, rep_out, ranks):
    assert [len(ej.weight_basis(rep_in, rep_out, space)) for space in SPACES] == ranks
    assert_commutes(ej.weight_basis(rep_in, rep_out), rep_in, rep_out)


def test_c3_weights_commute_with_the_shift():
    rep = ej.regular(C3)
    assert len(ej.weight_basis(rep, rep)) == 3
    assert_commutes(ej.weight_basis(rep, rep), rep, rep)
    np.testing.assert_allclose(ej.symmetrize(np.diag([3.0, 0, 0]), rep, rep), np.eye(3))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_noise_is_not_taken_for_a_basis_vector(dtype):
    vector, scalar = ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3).astype(dtype)]), ej.trivial(C3)
    basis = ej.weight_basis(vector + scalar, scalar + vector)
    assert len(basis) == 3
    assert_commutes(basis, vector + scalar, scalar + vector)


@given(rep_pairs())
def test_bases_match_the_solutions_of_the_constraints(pair):
    rep_in, rep_out = pair
    entries = rep_in.dim * rep_out.dim
    constraints = np.vstack(
        [
            np.kron(k_g, np.eye(rep_in.dim)) - np.kron(np.eye(rep_out.dim), l_g.T)
            for l_g, k_g in zip(rep_in.generators, rep_out.generators, strict=True)
        ]
    )
    equivariant, nullspace, random = (ej.weight_basis(*pair, space).reshape(-1, entries) for space in SPACES)
    assert len(equivariant) == entries - np.linalg.matrix_rank(constraints, tol=1e-8)
    np.testing.assert_allclose(constraints @ equivariant.T, 0, atol=1e-9)
    for whole in (np.vstack([equivariant, nullspace]), random):
        np.testing.assert_allclose(whole @ whole.T, np.eye(entries), atol=1e-9)


@given(rep_pairs())
def test_the_symmetrizer_projects_onto_the_equivariant_weights(pair):
    rep_in, rep_out = pair
    weights = normal(2, rep_out.dim, rep_in.dim)
    terms = np.linalg.inv(rep_out.matrices)[:, None] @ weights @ rep_in.matrices[:, None]
    projected = ej.symmetrize(weights, *pair)
    np.testing.assert_allclose(projected, terms.mean(axis=0), atol=1e-10)
    assert_commutes(projected, *pair)


def test_bias_bases():
    np.testing.assert_allclose(ej.bias_basis(SWAP + SIGN), [[HALF, HALF, 0]])
    assert ej.bias_basis(STATE).shape == (0, 4)
    assert ej.bias_basis(ej.trivial(C2), "nullspace").shape == (0, 1)


def test_bases_are_pinned_because_stored_coefficients_depend_on_them():
    def pinned(rep_in, rep_out, space, expected):
        np.testing.assert_allclose(ej.weight_basis(rep_in, rep_out, space), expected, atol=1e-8)

    pinned(SWAP, SWAP, "equivariant", HALF * np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]]))
    pinned(SWAP, SWAP, "nullspace", HALF * np.array([[[1, 0], [0, -1]], [[0, 1], [-1, 0]]]))
    pinned(SIGN, SWAP, "random", [[[0.87442883], [0.48515381]], [[-0.48515381], [0.87442883]]])
    vector = ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3)])
    pinned(vector, vector, "equivariant", HALF * np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]))
    # Output part, then input part, block vector, input channel, output channel.
    basis = ej.weight_basis(2 * SIGN + ej.trivial(C2), 2 * SWAP + SIGN)
    first_entries = [tuple(np.argwhere(vector)[0]) for vector in basis]
    assert first_entries == [(0, 0), (2, 0), (0, 1), (2, 1), (0, 2), (2, 2), (4, 0), (4, 1)]


def test_bases_are_cached_and_read_only():
    basis = ej.weight_basis(STATE, SWAP)
    assert ej.weight_basis(4 * SIGN, ej.regular(C2)) is basis
    assert basis.dtype == np.float64 and not basis.flags.writeable


def test_bad_input_names_its_cause():
    with pytest.raises(ej.InputError, match="Did you mean 'nullspace'"):
        ej.weight_basis(SWAP, SWAP, "null_space")
    with pytest.raises(ej.InputError, match=r"\(\.\.\., 2, 4\)"):
        ej.symmetrize(np.ones((4, 2)), STATE, SWAP)
    with pytest.raises(ej.InputError, match="over the limit"):
        ej.weight_basis(256 * ej.regular(D4), 256 * ej.regular(D4))
