import jax
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from equijax.support.names import EXPANDED
from equijax.testing import assert_equivariant
from examples import C2, C4, D4, SIGN, STATE, SWAP, cartpole_network, normal, random_variables, rotation


def symmetry_of_a_square(group):
    count = group.num_generators
    obs = ej.Rep.from_generators(group, [rotation(np.pi / 2), np.diag([1, -1])][:count])
    action = ej.Rep.from_permutations(group, [[0, 2, 3, 4, 1], [0, 1, 4, 3, 2]][:count])
    return ej.Symmetry(obs + ej.trivial(group) + obs, action)


@pytest.mark.parametrize(
    ("kind", "hidden", "count"),
    [
        ("equivariant", (64, 64), 8770),
        ("nullspace", (64, 64), 8769),
        ("random", (64, 64), 17539),
        ("mlp", (64, 128), 9027),
    ],
)
def test_the_papers_parameter_counts(kind, hidden, count):
    network = cartpole_network(kind=kind, hidden=hidden, trunk="shared", activation="relu", init="xavier")
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.ones(4))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes["params"])) == count


@pytest.mark.parametrize("symmetry", [ej.Symmetry(STATE, SWAP), symmetry_of_a_square(C4), symmetry_of_a_square(D4)])
@pytest.mark.parametrize(
    "options",
    [
        {"hidden": (16, 12)},
        {"hidden": [3, 2, 5], "trunk": "shared", "activation": "relu"},
        {"hidden": ()},
        {"hidden": (6,), "kind": "averaged"},
    ],
)
def test_policy_is_equivariant_and_value_invariant(symmetry, options):
    network = ej.ActorCritic(symmetry, spaces.Discrete(symmetry.action.dim), **options)
    obs = normal(2, 256, symmetry.obs.dim) + 1
    variables = random_variables(network, obs, scale=0.3)
    variables |= jax.jit(lambda: network.apply(variables, obs, mutable=["statistics"])[1])()
    apply = jax.jit(lambda obs: network.apply(variables, obs))
    assert_equivariant(lambda obs: apply(obs)[0].probs, symmetry.obs, symmetry.action, obs)
    assert_equivariant(lambda obs: apply(obs)[1][..., None], symmetry.obs, ej.trivial(symmetry.group), obs)


def methods_taken(network, variables, obs):
    """How the layers multiply this input: they file their expanded weights under the method's name."""
    expanded = jax.eval_shape(lambda: network.apply(variables, obs, mutable=[EXPANDED])[1][EXPANDED])
    return {method for module in expanded.values() for layer in module.values() for method in layer}


@pytest.mark.parametrize(
    ("symmetry", "width"),
    [(ej.Symmetry(STATE, SWAP), 64), (symmetry_of_a_square(C4), 48), (symmetry_of_a_square(D4), 48)],
)
def test_the_fourier_path_is_equivariant_and_agrees_with_the_full_matrices(symmetry, width):
    network = ej.ActorCritic(symmetry, spaces.Discrete(symmetry.action.dim), hidden=(width, width), trunk="shared")
    obs = normal(2, 256, symmetry.obs.dim) + 1
    variables = random_variables(network, obs, scale=0.1)
    assert methods_taken(network, variables, obs) == {"fourier"}

    apply = jax.jit(lambda obs: network.apply(variables, obs))
    assert_equivariant(lambda obs: apply(obs)[0].probs, symmetry.obs, symmetry.action, obs)
    assert_equivariant(lambda obs: apply(obs)[1][..., None], symmetry.obs, ej.trivial(symmetry.group), obs)

    plain = ej.ActorCritic(
        None, network.action_space, kind="mlp", hidden=[width * symmetry.group.order] * 2, trunk="shared"
    )
    full = variables | {"params": ej.plain_params(network, variables, obs)}
    (distribution, value), (expected, expected_value) = apply(obs), jax.jit(plain.apply)(full, obs)
    np.testing.assert_allclose(distribution.probs, expected.probs, atol=1e-5)
    np.testing.assert_allclose(value, expected_value, atol=1e-5)


@pytest.mark.parametrize("kind", ["mlp", "nullspace", "random"])
def test_other_kinds_are_not_equivariant(kind):
    network = cartpole_network(kind=kind, hidden=(4,))
    variables = random_variables(network, normal(4))
    with pytest.raises(AssertionError, match="Not equivariant"):
        assert_equivariant(lambda obs: network.apply(variables, obs)[0].probs, STATE, SWAP)


def test_mlp_matches_numpy_and_flattens_images():
    network = ej.ActorCritic(None, spaces.Discrete(3), kind="mlp", hidden=(5,), trunk="shared", obs_ndim=2)
    obs = normal(7, 2, 3)
    variables = random_variables(network, obs)
    layers = {name: layer for module in variables["params"].values() for name, layer in module.items()}
    hidden = np.tanh(obs.reshape(7, 6) @ layers["hidden_0"]["kernel"] + layers["hidden_0"]["bias"])
    odds = np.exp(hidden @ layers["logits"]["kernel"] + layers["logits"]["bias"])
    distribution, value = network.apply(variables, obs)
    np.testing.assert_allclose(distribution.probs, odds / odds.sum(axis=1, keepdims=True), atol=1e-6)
    np.testing.assert_allclose(value, (hidden @ layers["value"]["kernel"] + layers["value"]["bias"])[:, 0], atol=1e-5)


def test_equal_networks_are_equal():
    assert hash(cartpole_network(hidden=[8, 8])) == hash(cartpole_network(hidden=(8, 8)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ej.ActorCritic(None, spaces.Discrete(2)), "needs a Symmetry"),
        (lambda: ej.ActorCritic(ej.Symmetry(STATE, SWAP), spaces.Discrete(3)), "permute the 3"),
        (
            lambda: ej.ActorCritic(ej.Symmetry(STATE, SIGN + ej.trivial(C2)), spaces.Discrete(2)),
            "without signs",
        ),
        (lambda: cartpole_network(kind="equivarient"), "Did you mean 'equivariant'"),
        (lambda: cartpole_network(hidden=(8, -1)), "at least 1"),
        (lambda: cartpole_network(hidden=8), "list of widths"),
        (lambda: cartpole_network().init(jax.random.key(0), np.ones(5)), "Expected 4 features"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ej.InputError, match=message):
        build()
