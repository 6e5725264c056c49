"""NNX against Linen, and both inside a user's module under JAX's transformations."""

import functools
import pickle

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import equijax as ej
from equijax.support.names import EXPANDED
from examples import C4, TURN, normal, random_params

KEY, HIDDEN = jax.random.key(0), 2 * ej.regular(C4)
IMAGES = normal(2, 4, 4, 8)
LAYERS = {
    "Dense": (HIDDEN, TURN + HIDDEN),
    "Conv": (HIDDEN, TURN + HIDDEN, TURN),
    "MLP": (HIDDEN, TURN, [3]),
    "Activation": (HIDDEN, "elu"),
    "LayerNorm": (HIDDEN,),
    "Pool": (HIDDEN, TURN),
    "GlobalPool": (HIDDEN,),
    "GroupPool": (HIDDEN,),
    "Flatten": (ej.ImageRep(TURN, HIDDEN, 4),),
    "GRUCell": (HIDDEN, HIDDEN),
}


def test_the_three_interfaces_have_the_same_layers():
    for interface in (ej.functional, ej.linen, ej.nnx):
        assert {name for name in interface.__all__ if hasattr(interface, name)} == {*LAYERS, "Dropout"}


@pytest.mark.parametrize("name", LAYERS)
def test_linen_and_nnx_have_equal_parameters_and_outputs(name):
    linen, module = getattr(ej.linen, name)(*LAYERS[name]), getattr(ej.nnx, name)(*LAYERS[name], rngs=nnx.Rngs(0))
    inputs, params = (IMAGES, -IMAGES) if name == "GRUCell" else (IMAGES,), random_params(linen.layer)
    shapes = jax.tree.map(np.shape, jax.eval_shape(linen.init, KEY, *inputs).get("params", {}))
    assert jax.tree.map(np.shape, nnx.to_pure_dict(nnx.state(module))) == shapes  # so no basis is state
    nnx.update(module, params)
    ours = nnx.jit(lambda module: module(*inputs))(module)
    np.testing.assert_allclose(ours, jax.jit(linen.apply)({"params": params}, *inputs), atol=1e-4)


def test_dropout_follows_each_interfaces_switches():
    module, linen = ej.nnx.Dropout(HIDDEN, 0.5, rngs=nnx.Rngs(0)), ej.linen.Dropout(HIDDEN, 0.5)
    expected = ej.functional.Dropout(HIDDEN, 0.5).forward({}, IMAGES, KEY)
    np.testing.assert_array_equal(module(IMAGES, rngs=KEY), expected)
    np.testing.assert_array_equal(linen.apply({}, IMAGES, False, KEY), expected)
    assert (module(IMAGES) != module(IMAGES)).any() and (
        linen.apply({}, IMAGES, False, rngs={"dropout": KEY}) == 0
    ).any()
    module.eval()
    assert (module(IMAGES) == IMAGES).all() and (linen.apply({}, IMAGES, deterministic=True) == IMAGES).all()


@pytest.mark.parametrize("name", ["Dense", "Conv", "MLP", "LayerNorm"])
@pytest.mark.parametrize(("dtype", "param_dtype"), [(jnp.bfloat16, jnp.float32), (None, jnp.bfloat16)])
def test_bfloat16(name, dtype, param_dtype):
    layer, x = getattr(ej.linen, name)(*LAYERS[name], dtype=dtype, param_dtype=param_dtype), IMAGES.astype(jnp.bfloat16)
    y, variables = jax.jit(layer.init_with_output)(KEY, x)
    assert y.dtype == jnp.bfloat16 and {leaf.dtype for leaf in jax.tree.leaves(variables)} == {jnp.dtype(param_dtype)}
    exact = jax.jit(layer.clone(dtype=jnp.float32).apply)(variables, x)
    np.testing.assert_allclose(y.astype(float), exact, atol=0.03 * np.abs(exact).max())


@pytest.mark.parametrize("name", ["Dense", "Conv", "MLP"])
def test_precision_reaches_the_products(name):
    def program(precision):
        layer = getattr(ej.functional, name)(*LAYERS[name], precision=precision)
        return str(jax.make_jaxpr(layer.forward)(random_params(layer), IMAGES))

    assert "Precision.HIGH," in program("high") and "Precision.HIGH," not in program(None)


class LinenBlock(nn.Module):
    @nn.compact
    def __call__(self, x, _=None):
        x = ej.linen.Conv(HIDDEN, HIDDEN, TURN, name="conv")(x)
        x = ej.linen.Activation(HIDDEN, jnp.tanh)(ej.linen.LayerNorm(HIDDEN, name="norm")(x))
        return ej.linen.Dense(HIDDEN, HIDDEN, name="dense")(x), None


class NnxBlock(nnx.Module):
    def __init__(self, rngs):
        self.conv, self.norm = ej.nnx.Conv(HIDDEN, HIDDEN, TURN, rngs=rngs), ej.nnx.LayerNorm(HIDDEN, rngs=rngs)
        self.activation, self.dense = ej.nnx.Activation(HIDDEN, jnp.tanh), ej.nnx.Dense(HIDDEN, HIDDEN, rngs=rngs)

    def __call__(self, x):
        return self.dense(self.activation(self.norm(self.conv(x))))


def test_stacked_parameters_under_vmap_scan_remat_and_grad_match_a_python_loop():
    stack = nnx.jit(nnx.vmap(lambda key: NnxBlock(nnx.Rngs(key))))(jax.random.split(KEY, 2))
    params = nnx.to_pure_dict(nnx.state(stack))

    def loop(params):
        x = IMAGES
        for number in range(2):
            x, _ = LinenBlock().apply({"params": jax.tree.map(lambda leaf, n=number: leaf[n], params)}, x)
        return jnp.sin(x).sum()

    def linen(params):
        scanned = nn.scan(nn.remat(LinenBlock), variable_axes={"params": 0}, split_rngs={"params": True}, length=2)
        return jnp.sin(scanned().apply({"params": params}, IMAGES, None)[0]).sum()

    def in_nnx(stack):
        step = nnx.remat(lambda x, block: block(x))
        return jnp.sin(nnx.scan(step, in_axes=(nnx.Carry, 0), out_axes=nnx.Carry)(jnp.asarray(IMAGES), stack)).sum()

    expected = jax.jit(jax.grad(loop))(params)
    for gradient in (jax.jit(jax.grad(linen))(params), nnx.to_pure_dict(nnx.jit(nnx.grad(in_nnx))(stack))):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3), gradient, expected)
    ensemble = nnx.jit(nnx.vmap(lambda block: block(IMAGES)))(stack)
    linen_ensemble = jax.jit(jax.vmap(lambda own: LinenBlock().apply({"params": own}, IMAGES)[0]))(params)
    np.testing.assert_allclose(ensemble, linen_ensemble, atol=1e-5)


@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_a_sharded_batch_stays_sharded_and_gives_the_same_gradients(axis_type):
    block = nnx.jit(lambda: NnxBlock(nnx.Rngs(0)))()
    graph, state = nnx.split(block)
    state, params = jax.device_get((state, nnx.to_pure_dict(state)))

    def both(state, params, x):
        y = nnx.merge(graph, state)(x) + LinenBlock().apply({"params": params}, x)[0]
        return jnp.sin(y).sum(), y

    run = jax.jit(jax.grad(both, (0, 1), has_aux=True))
    expected = run(state, params, IMAGES)
    with jax.set_mesh(jax.make_mesh((2,), ("batch",), axis_types=(axis_type,))):
        actual = run(state, params, jax.device_put(IMAGES, jax.P("batch")))
    assert actual[1].addressable_shards[0].data.shape == (1, 4, 4, 8)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3), actual, expected)


def test_an_equal_module_does_not_recompile_and_training_keeps_the_symmetry():
    traces = []

    @nnx.jit
    def train(model, optimizer):
        traces.append(1)
        optimizer.update(model, nnx.grad(lambda model: ((model(IMAGES) - 1) ** 2).sum())(model))

    for seed in range(2):
        hidden = 2 * ej.regular(ej.cyclic(4))
        model = ej.nnx.MLP(hidden, hidden, hidden=[2], init="xavier", rngs=nnx.Rngs(seed))
        before = model(IMAGES)
        train(model, nnx.Optimizer(model, OPTIMIZER, wrt=nnx.Param))
    assert len(traces) == 1 and np.abs(model(IMAGES) - before).max() > 0.1
    ej.testing.assert_equivariant(model, model.rep_in, model.rep_out)


OPTIMIZER = optax.adam(0.1)


def test_the_cells_run_in_flaxs_rnn():
    x, cell = normal(3, 5, 2), ej.nnx.GRUCell(TURN, HIDDEN, rngs=nnx.Rngs(0))
    params = {"cell": nnx.to_pure_dict(nnx.state(cell))}
    expected = nn.RNN(ej.linen.GRUCell(TURN, HIDDEN)).apply({"params": params}, x)
    np.testing.assert_allclose(nnx.RNN(cell)(x), expected, atol=1e-6)


def test_models_print_their_representations(capsys):
    table = nn.tabulate(LinenBlock(), KEY, console_kwargs={"width": 200})(IMAGES)
    assert "Conv" in table and f"Total Parameters: {9 * 16 + 2 + 4 + 16 + 2}" in table
    block = NnxBlock(nnx.Rngs(0))
    nnx.display(block)
    for text in (capsys.readouterr().out, repr(ej.linen.Dense(HIDDEN, TURN))):
        assert "Rep(C4: 2 × regular, dim=8)" in text
    assert "168" in nnx.tabulate(block, IMAGES, console_kwargs={"width": 200})


def test_an_option_can_be_set_later_and_a_module_pickles():
    cell = pickle.loads(pickle.dumps(ej.nnx.GRUCell(HIDDEN, HIDDEN, rngs=nnx.Rngs(0))))
    cell.set_attributes(dtype=jnp.bfloat16)
    assert jax.eval_shape(lambda: cell(cell.initialize_carry(IMAGES.shape), IMAGES))[0].dtype == jnp.bfloat16


@pytest.mark.parametrize("name", ["Dense", "Conv", "MLP", "GRUCell"])
def test_init_is_another_name_for_kernel_init(name):
    for build in (getattr(ej.linen, name), functools.partial(getattr(ej.nnx, name), rngs=nnx.Rngs(0))):
        assert build(*LAYERS[name], init="xavier").layer.kernel_init == "xavier"
        with pytest.raises(ej.InputError, match="Give only one"):
            build(*LAYERS[name], init="xavier", kernel_init="he")


def test_a_linen_module_with_lists_for_options_hashes_and_pickles():
    module = ej.linen.Conv(HIDDEN, HIDDEN, TURN, [3, 3], padding=[[1, 1], [1, 1]])
    copy = pickle.loads(pickle.dumps(module))
    assert copy.layer == module.layer and copy.padding == ((1, 1), (1, 1))
    assert hash(module) == hash(module.clone()) and module.clone(use_bias=False).layer.use_bias is False


def test_the_linen_cell_reuses_its_expanded_weights():
    cell, carry, x = ej.linen.GRUCell(TURN, HIDDEN), normal(3, 8), normal(3, 2)
    variables = {"params": random_params(cell.layer)}
    (expected, _), expanded = jax.jit(functools.partial(cell.apply, mutable=[EXPANDED]))(variables, carry, x)
    np.testing.assert_allclose(jax.jit(cell.apply)(expanded, carry, x)[0], expected, atol=1e-6)  # with no parameters
    assert list(jax.eval_shape(cell.init, KEY, carry, x)) == ["params"]
    assert list(jax.eval_shape(functools.partial(cell.apply, mutable=True), variables, carry, x)[1]) == ["params"]
    rnn = functools.partial(nn.RNN(cell).apply, mutable=[EXPANDED])
    assert jax.eval_shape(rnn, {"params": {"cell": variables["params"]}}, normal(3, 5, 2))[0].shape == (3, 5, 8)
