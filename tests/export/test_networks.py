import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx, traverse_util

import equijax as ej
from examples import C4, TURN, normal, random_variables

HIDDEN, X = 2 * ej.regular(C4), normal(3, 5, 5, 2)


def test_a_linen_model_loads_into_plain_layers_from_its_file(tmp_path):
    layers = ej.linen
    ours = nn.Sequential(
        [
            layers.Conv(TURN, HIDDEN, TURN, strides=2),
            layers.LayerNorm(HIDDEN),
            lambda x: x.mean(axis=1),
            nn.RNN(layers.GRUCell(HIDDEN, HIDDEN)),
            layers.Dense(HIDDEN, TURN),
            nn.Dense(3),
        ]
    )
    plain = nn.Sequential(
        [nn.Conv(8, (3, 3), 2), nn.LayerNorm(), ours.layers[2], nn.RNN(nn.GRUCell(8)), nn.Dense(2), nn.Dense(3)]
    )
    variables = random_variables(ours, X)
    ej.export_weights(tmp_path / "model.safetensors", ours, variables, X)
    params = traverse_util.unflatten_dict(safetensors.numpy.load_file(tmp_path / "model.safetensors"), sep=".")
    np.testing.assert_allclose(
        jax.jit(plain.apply)({"params": params}, X), jax.jit(ours.apply)(variables, X), atol=1e-5
    )
    with pytest.raises(ej.InputError, match="Choose a new file"):
        ej.export_weights(tmp_path / "model.safetensors", ours, variables, X)


def test_an_nnx_model_loads_into_plain_layers():
    rngs, shared = nnx.Rngs(0), {"bias_init": nnx.initializers.normal(1.0)}
    cell = ej.nnx.GRUCell(HIDDEN, HIDDEN, rngs=rngs)
    ours = nnx.Sequential(ej.nnx.Dense(TURN, HIDDEN, rngs=rngs, **shared), nnx.RNN(cell))
    plain = nnx.Sequential(nnx.Linear(2, 8, rngs=rngs), nnx.RNN(nnx.GRUCell(8, 8, rngs=rngs)))
    nnx.update(plain, ej.plain_params(ours))
    np.testing.assert_allclose(plain(X[0]), ours(X[0]), atol=1e-5)


def test_an_ensemble_of_mlps_in_bfloat16(tmp_path):
    lifted = nn.vmap(ej.linen.MLP, {"params": 0}, {"params": True}, in_axes=None, axis_size=3)
    model = lifted(TURN, TURN, (2,), param_dtype=jnp.bfloat16, dtype=jnp.float32)
    variables = jax.jit(model.init)(jax.random.key(0), X[0, 0])
    y = jax.jit(model.apply)(variables, X[0, 0])
    ej.export_weights(tmp_path / "ensemble", model, variables, X[0, 0])
    arrays = safetensors.numpy.load_file(tmp_path / "ensemble")
    assert {array.dtype for array in arrays.values()} == {np.dtype(np.float32)}
    np.testing.assert_allclose(
        np.maximum(X[0, 0] @ arrays["Dense_0.kernel"], 0) @ arrays["Dense_1.kernel"], y, atol=1e-5
    )


def test_coefficients_are_never_passed_off_as_kernels():
    class Two(nn.Module):
        def setup(self):
            self.used, self.unused = nn.jit(ej.linen.Dense)(TURN, HIDDEN), ej.linen.Dense(TURN, HIDDEN)

        def __call__(self, x, both=False):
            return self.used(x) + (self.unused(x) if both else 0)

    variables = Two().init(jax.random.key(0), X, True)
    Two().apply(variables, X, True)
    assert [own["kernel"].shape for own in ej.plain_params(Two(), variables, X, True).values()] == [(2, 8)] * 2
    with pytest.raises(ej.InputError, match="unused/kernel holds coefficients"):
        ej.plain_params(Two(), variables, X)
