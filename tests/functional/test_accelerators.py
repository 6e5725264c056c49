"""What an accelerator would compute, as far as a CPU can show it."""

import gymnax
import jax
import numpy as np
import pytest

import equijax as ej
from equijax.functional import Conv, Dense
from examples import D4, TURN_AND_FLIP, normal, random_params
from jaxprs import intercepted

KEY = jax.random.key(0)
MANTISSA_BITS = {"TF32": 10, "bfloat16": 7}


def with_rounded_products(function, bits, default=None):
    """As on an accelerator, a product's operands are rounded unless it asks for the highest precision."""

    def round_operands(name, params, operands):
        if (
            name not in ("dot_general", "conv_general_dilated")
            or params["precision"] == (jax.lax.Precision.HIGHEST,) * 2
        ):
            return operands
        return [jax.lax.reduce_precision(operand, 8, bits) for operand in operands]

    def run(x):
        with jax.default_matmul_precision(default):  # users have None, which the tests otherwise replace
            return intercepted(function, round_operands)(x)

    return jax.jit(run)


def two_layers(**options):
    rep = 16 * ej.regular(D4)
    layer = Dense(rep, rep, **options)
    first, second = ({"kernel": normal(layer.bases()[0].rank, seed=seed) / 4, "bias": normal(16)} for seed in (2, 3))
    return lambda x: layer.forward(second, jax.nn.relu(layer.forward(first, x))), rep


@pytest.mark.parametrize("number_format", MANTISSA_BITS)
@pytest.mark.parametrize("method", ["fourier", "full"])
def test_rounded_operands_keep_the_symmetry(method, number_format):
    function, rep = two_layers(method=method)
    rounded = with_rounded_products(function, MANTISSA_BITS[number_format])
    assert ej.testing.equivariance_errors(rounded, rep, rep, normal(1024, rep.dim)).max() < 1e-5


def test_rounded_operands_keep_the_symmetry_of_convolutions():
    rep = 2 * ej.regular(D4)
    layer, image = Conv(rep, rep, TURN_AND_FLIP, method="native"), ej.ImageRep(TURN_AND_FLIP, rep, (9, 9))
    params = random_params(layer)
    rounded = with_rounded_products(
        lambda x: layer.forward(params, layer.forward(params, x)), MANTISSA_BITS["bfloat16"]
    )
    assert ej.testing.equivariance_errors(rounded, image, image).max() < 1e-5


@pytest.mark.parametrize(("own", "default"), [("default", None), (None, "bfloat16")])
def test_a_precision_that_the_user_asks_for_is_kept(own, default):
    function, rep = two_layers(method="fourier", precision=own)
    rounded = with_rounded_products(function, MANTISSA_BITS["bfloat16"], default)
    assert ej.testing.equivariance_errors(rounded, rep, rep).max() > 1e-3


def test_training_lowers_with_an_accelerators_choices(monkeypatch):
    """Layers choose their method by the default backend, which an export for another platform does not change."""
    env, params = gymnax.make("Catch-bsuite")
    network = ej.ActorCritic(ej.symmetry_of("Catch-bsuite"), env.action_space(params), hidden=(4, 4))
    ppo = ej.make_ppo(env, params, network, ej.PPOConfig(minibatches=2, steps=1024, eval_every=512))
    with jax.numpy_rank_promotion("allow"):
        on_cpu = jax.make_jaxpr(lambda: network.init_with_output(KEY, np.ones((4, 10, 5)))[0][1])()
        assert "conv_general_dilated" not in str(on_cpu)

        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
        train = jax.jit(jax.vmap(lambda key: ppo.train(key)[1]["eval_return"]))
        exported = jax.export.export(train, platforms=["cuda", "tpu"])(jax.random.split(KEY, 4))
    assert exported.out_avals[0].shape == (4, 2)
    assert "stablehlo.convolution" in exported.mlir_module() and "callback" not in exported.mlir_module()


def test_the_device_that_is_compiled_for_chooses_the_method(monkeypatch):
    rep = 128 * ej.regular(D4)
    layer, x = Dense(rep, rep), jax.ShapeDtypeStruct((4096, rep.dim), np.float32)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert layer.method_for(x) == "full"
    with jax.default_device("cpu"):
        assert layer.method_for(x) == "fourier"
    with jax.set_mesh(jax.sharding.Mesh(jax.devices("cpu"), "seeds")):
        assert layer.method_for(x) == "fourier"
