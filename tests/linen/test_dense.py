import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import equijax as ej
from equijax.testing import assert_equivariant
from examples import C2, C3, C4, D4, SHEAR, SIGN, STATE, SWAP, normal, random_variables, rotation

Dense = ej.linen.Dense
KEY = jax.random.key(0)


@pytest.mark.parametrize("space", ["equivariant", "nullspace", "random"])
@pytest.mark.parametrize("leading", [(), (5,), (3, 5), (0,)])
def test_output_is_the_basis_times_the_coefficients(space, leading):
    rep_in, rep_out = SWAP + SIGN + SWAP, SHEAR + 2 * SWAP
    layer, x = Dense(rep_in, rep_out, space=space), normal(*leading, 5)
    variables = random_variables(layer, x)
    weights = np.tensordot(variables["params"]["kernel"], ej.weight_basis(rep_in, rep_out, space), 1)
    expected = x @ weights.T + variables["params"]["bias"] @ ej.bias_basis(rep_out, space)
    np.testing.assert_allclose(jax.jit(layer.apply)(variables, x), expected, atol=1e-5)


@pytest.mark.parametrize("space", ["nullspace", "random"])
def test_the_ablations_are_not_equivariant(space):
    layer = Dense(STATE, SWAP, space=space)
    variables = random_variables(layer, normal(4))
    with pytest.raises(AssertionError, match="element 1 of C2"):
        assert_equivariant(lambda x: layer.apply(variables, x), STATE, SWAP)


@pytest.mark.parametrize("group", [C2, C4, D4])
@pytest.mark.parametrize(("init", "variance"), [("he", 2), ("xavier", 2 / 3), (nn.initializers.lecun_normal(), 1)])
def test_initial_variance(group, init, variance):
    layer = Dense(64 * ej.regular(group), 128 * ej.regular(group), init=init)
    y, _ = jax.jit(layer.init_with_output)(KEY, normal(256, 64 * group.order))
    assert y.var() == pytest.approx(variance, rel=0.06)


def test_each_part_of_a_mixed_output_gets_the_promised_variance():
    rep_in = 60 * ej.trivial(C2) + 10 * SIGN
    layer = Dense(rep_in, 400 * SIGN + 400 * ej.trivial(C2) + 200 * SWAP)
    y, _ = jax.jit(layer.init_with_output)(KEY, normal(512, rep_in.dim))
    np.testing.assert_allclose([part.var() for part in np.split(y, 3, axis=1)], 2, rtol=0.1)


def test_bias_init_describes_the_bias_itself():
    layer = Dense(STATE, SWAP + SIGN, bias_init=nn.initializers.constant(3.0))
    np.testing.assert_allclose(layer.init_with_output(KEY, np.zeros(4))[0], [3, 3, 0], atol=1e-6)


def test_empty_spaces_add_no_parameter():
    def names(layer):
        return set(jax.eval_shape(layer.init, KEY, np.ones(layer.rep_in.dim))["params"])

    assert names(Dense(SWAP, SIGN)) == names(Dense(SWAP, SWAP, use_bias=False)) == {"kernel"}
    assert names(Dense(SIGN, ej.trivial(C2))) == {"bias"}


def test_bad_input_names_its_cause():
    with pytest.raises(ej.InputError, match="is zero"):
        Dense(SIGN, ej.trivial(C2), use_bias=False)
    with pytest.raises(ej.InputError, match="he, xavier"):
        Dense(SWAP, SWAP, init="orthogonal")
    with pytest.raises(ej.InputError, match="Expected 4 features"):
        Dense(STATE, SWAP).init(KEY, np.ones((4, 3)))


def test_equivariance_survives_1000_adam_steps_on_lopsided_data():
    vector = ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3)])
    hidden = 4 * ej.regular(C3)
    model = nn.Sequential([Dense(vector, hidden), nn.relu, Dense(hidden, vector)])
    x, optimizer = normal(64, 2) + np.float32([3, 0]), optax.adam(1e-2)

    def step(carry, _):
        variables, state = carry
        loss, gradient = jax.value_and_grad(lambda v: jnp.mean((model.apply(v, x) - x**2) ** 2))(variables)
        change, state = optimizer.update(gradient, state)
        return (optax.apply_updates(variables, change), state), loss

    start = model.init(KEY, x)
    (trained, _), losses = jax.lax.scan(step, (start, optimizer.init(start)), length=1000)
    assert losses[-1] < losses[0] / 5
    assert_equivariant(lambda x: model.apply(trained, x), vector, vector, tolerance=1e-5)


def test_equal_layers_share_one_compilation():
    traces = []

    @jax.jit(static_argnums=0)
    def initialize(layer):
        traces.append(layer)
        return layer.init(KEY, np.ones(4))

    initialize(Dense(STATE, 2 * SWAP))
    initialize(Dense(4 * SIGN, ej.regular(ej.cyclic(2)) + SWAP))
    assert len(traces) == 1


def test_init_keyword_survives_lifted_transforms():
    layer = nn.remat(Dense)(STATE, SWAP, init=nn.initializers.zeros)
    assert not layer.init(KEY, np.ones(4))["params"]["kernel"].any()


def test_expanded_weights_are_kept_only_when_asked_for_by_name():
    layer, x = Dense(STATE, SWAP), normal(4)
    variables = layer.init(KEY, x)
    assert set(variables) == set(layer.apply(variables, x, mutable=True)[1]) == {"params"}
    y, expanded = layer.apply(variables, x, mutable=["expanded_weights"])
    np.testing.assert_array_equal(layer.apply(expanded, x), y)
