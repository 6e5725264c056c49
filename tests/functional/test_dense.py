import jax
import numpy as np
from hypothesis import assume, given, settings

import equijax as ej
from equijax.algebra.basis import layer_basis, layer_bias_basis
from equijax.functional.dense import Dense
from equijax.functional.planes import to_array, to_planes
from examples import normal, rep_pairs


@settings(max_examples=15)
@given(rep_pairs())
def test_both_layouts_compute_the_basis_times_the_coefficients(pair):
    rep_in, rep_out = pair
    basis, bias_basis = layer_basis(*pair), layer_bias_basis(rep_out)
    assume(basis.rank or bias_basis.rank)
    dense = Dense(rep_in, rep_out)
    x, kernel, bias = normal(3, rep_in.dim), normal(basis.rank, seed=2), normal(bias_basis.rank, seed=3)
    cotangent = normal(3, rep_out.dim, seed=4)
    weights, biases = ej.weight_basis(*pair), ej.bias_basis(rep_out)
    expected = np.einsum("r,roi,bi->bo", kernel, weights, x) + bias @ biases
    gradients = np.einsum("bo,roi,bi->r", cotangent, weights, x), biases @ cotangent.sum(axis=0)

    def value_and_gradients(planar):
        def layer(kernel, bias):
            params = {name: value for name, value in {"kernel": kernel, "bias": bias}.items() if value.size}
            features = to_planes(rep_in, x) if planar else x
            return to_array(rep_out, dense.multiply(dense.weights(params, features), features))

        y, pull_back = jax.vjp(layer, kernel, bias)
        return y, *pull_back(cotangent)

    for planar in (False, True):
        results = jax.jit(value_and_gradients, static_argnums=0)(planar)
        for result, answer in zip(results, (expected, *gradients), strict=True):
            np.testing.assert_allclose(result, answer, atol=2e-5)
