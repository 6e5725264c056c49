import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

import equijax as ej
from equijax.functional import MLP, Activation, Dense, Dropout, GRUCell, LayerNorm
from equijax.testing import assert_equivariant
from examples import C2, C3, D4, SHEAR, SIGN, SWAP, TURN, TURN_AND_FLIP, normal, random_params, rep_pairs, rotation

KEY, THIRD = jax.random.key(0), ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3)])


@pytest.mark.parametrize(
    ("rep", "function", "accepted"),
    [
        (SIGN, "relu", False),
        (SIGN, "tanh", True),
        (THIRD, "tanh", False),
        (TURN, "soft_sign", True),
        (SIGN + SWAP, jax.nn.relu, False),
        (SIGN + SWAP, jnp.sin, True),
        (THIRD, jnp.tanh, False),
        (SIGN, lambda x: jnp.clip(x, -6, 7), False),
        (SWAP, jnp.exp, True),
        (8 * TURN, jnp.sqrt, False),
        (SWAP, lambda x: x.cumsum(axis=-1), False),
        (THIRD, lambda x: x * jnp.tanh(jnp.linalg.norm(x, axis=-1, keepdims=True)), True),
    ],
)
def test_an_activation_is_equivariant_or_refused_also_while_tracing(rep, function, accepted):
    apply = jax.jit(lambda x: Activation(rep, function).forward({}, x))
    if accepted:
        assert_equivariant(apply, rep, rep)
    else:
        with pytest.raises(ej.InputError, match="would break the symmetry of Rep"):
            apply(normal(rep.dim))


@settings(max_examples=10)
@given(rep_pairs())
def test_a_model_with_normalisation_and_dropout_is_equivariant_for_each_key(pair):
    rep_in, rep_out = pair
    layers = [LayerNorm(rep_in), MLP(rep_in, rep_out, hidden=(2,), activation="gelu")]

    def model(x):
        for layer in layers:
            x = layer.forward(random_params(layer), x)
        return Dropout(rep_out, 0.5).forward({}, x, KEY)

    assert_equivariant(jax.jit(model), rep_in, rep_out, tolerance=3e-5)


def test_layer_norm_is_flaxs_on_permutations_and_only_scales_other_features():
    layer, x = LayerNorm(2 * SWAP + ej.trivial(C2)), normal(3, 5) + 4
    params = random_params(layer)
    expected = nn.LayerNorm().apply({"params": layer.plain_params(params)}, x)
    np.testing.assert_allclose(layer.forward(params, x), expected, atol=1e-4)
    mixed = LayerNorm(SWAP + 2 * SIGN, epsilon=0)
    np.testing.assert_allclose(mixed.forward(mixed.init_params(KEY), [1, 3, 1, -1]), [-1, 1, 1, -1])


def test_dropout_drops_whole_blocks_at_its_rate_and_keeps_the_mean():
    y = np.array(Dropout(50 * SWAP, 0.2).forward({}, np.ones((100, 100)), KEY))
    assert (y[:, ::2] == y[:, 1::2]).all() and set(y.flat) == {0, 1.25} and y.mean() == pytest.approx(1, abs=0.03)
    images = np.array(Dropout(9 * SWAP, 0.5, (-3, -2)).forward({}, np.ones((2, 4, 4, 18)), KEY))
    assert (images == images[:, :1, :1]).all() and (images[0] != images[1]).any()
    assert Dropout(SWAP, 0.5).forward({}, [1, 2]).tolist() == [1, 2]
    assert not Dropout(SWAP, 1).forward({}, [1, 2], KEY).any()


def test_a_gru_is_equivariant_over_a_sequence():
    cell = GRUCell(TURN_AND_FLIP, ej.regular(D4) + ej.cosets(D4, [2]))
    params = random_params(cell)

    def last_state(inputs):
        step = lambda state, x: (cell.forward(params, (state, x)), None)  # noqa: E731
        return jax.lax.scan(step, cell.initial_state(inputs.shape[1:]), inputs)[0]

    assert_equivariant(jax.jit(last_state), cell.rep_in, cell.rep_hidden, normal(6, 3, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GRUCell(SWAP, SIGN), "gates would break"),
        (lambda: MLP(SWAP, SWAP, hidden=(SIGN,)), "relu would break"),
        (lambda: MLP(SWAP, SWAP, hidden=32), "list of widths"),
        (lambda: Activation(SWAP, "rleu"), "Did you mean 'relu'"),
        (lambda: Activation(SWAP, jax.nn.glu), "keep its input's shape"),
        (lambda: Dropout(SWAP, 1.5), "at most 1"),
        (lambda: LayerNorm(SHEAR).plain_params({}), "No plain layer"),
        (lambda: Dense(2 * SWAP, SWAP).forward(random_params(Dense(SWAP, SWAP)), np.ones(4)), "takes parameters of"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ej.InputError, match=message):
        make()
