import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings

import equijax as ej
from equijax.algebra.basis import layer_basis
from equijax.functional import Dense
from examples import C2, C4, D4, SIGN, SWAP, normal, random_params, rep_pairs


def assert_both_methods_match_the_basis(rep_in, rep_out):
    x, cotangent, params = normal(3, rep_in.dim), normal(3, rep_out.dim, seed=4), random_params(Dense(rep_in, rep_out))
    weights, biases = ej.weight_basis(rep_in, rep_out), ej.bias_basis(rep_out)
    matrix = np.tensordot(params.get("kernel", []), weights, 1)
    gradients = {"kernel": np.tensordot(weights, cotangent.T @ x, 2), "bias": biases @ cotangent.sum(axis=0)}
    expected = (
        x @ matrix.T + params.get("bias", []) @ biases,
        {name: gradients[name] for name in params},
        cotangent @ matrix,
    )

    def value_and_gradients(method):
        y, pull_back = jax.vjp(Dense(rep_in, rep_out, method=method).forward, params, x)
        return y, *pull_back(cotangent)

    for result in jax.jit(lambda: [value_and_gradients(method) for method in ("full", "fourier")])():
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=3e-5), result, expected)


@settings(max_examples=15)
@given(rep_pairs())
def test_both_methods_compute_the_basis_times_the_coefficients(pair):
    assume(layer_basis(*pair).rank)
    assert_both_methods_match_the_basis(*pair)


S4, C7 = ej.symmetric(4), ej.cyclic(7)


@pytest.mark.parametrize(
    "pair",
    [
        (2 * ej.regular(S4) + ej.cosets(S4, [1]), ej.cosets(S4, [2]) + 3 * ej.regular(S4)),
        (ej.regular(C7), 2 * ej.regular(C7) + ej.trivial(C7)),
        (SIGN, SWAP),  # the bias is in a band that the input lacks
        (SIGN, ej.trivial(C2)),  # no band in common
        (ej.Rep.from_generators(D4, [[[1]], [[-1]]]), 2 * ej.regular(D4)),
    ],
)
def test_large_blocks_and_missing_bands(pair):
    assert_both_methods_match_the_basis(*pair)


@pytest.mark.parametrize("group", [C2, C4, D4, S4])
def test_a_wide_layer_takes_the_fourier_path_by_itself(group):
    rep = 1024 // group.order * ej.regular(group)
    x = jax.ShapeDtypeStruct((1024, rep.dim), np.float32)
    layer = Dense(rep, rep)
    program = jax.jit(layer.forward).lower(jax.eval_shape(layer.init_params, jax.random.key(0)), x)
    assert program.cost_analysis()["flops"] < 0.51 * 2 * 1024 * rep.dim**2


def test_skewed_matrices_keep_to_the_accurate_path():
    skew = np.array([[1, 100], [0, 1]])
    rep = 64 * ej.Rep.from_generators(C4, [skew @ [[0, -1], [1, 0]] @ np.linalg.inv(skew)]) + 64 * ej.regular(C4)
    assert Dense(rep, rep).method_for(np.zeros((512, rep.dim))) == "full"
    with pytest.raises(ej.InputError, match="far from orthogonal"):
        Dense(rep, rep, method="fourier")


def test_a_symbolic_batch_can_be_exported():
    layer, x = Dense(64 * SWAP, 64 * SWAP), normal(3, 128)
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 128"), np.float32)
    apply = jax.jit(lambda x: layer.forward(random_params(layer), x))
    np.testing.assert_allclose(jax.export.export(apply)(batch).call(x), apply(x), atol=1e-4)
