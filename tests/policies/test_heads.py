import contextlib
import itertools

import distrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from equijax.actions import ActionMap
from equijax.policies.heads import deviation_rep, gaussian
from equijax.spaces import describe_space
from equijax.testing import assert_equivariant
from examples import C2, C3, SHEAR, SIGN, SWAP, normal, random_variables, rotation

KEY = jax.random.key(0)
SWAP_AND_FLIP = ej.Rep.from_permutations(C2, [[1, 0, 2]], [[1, 1, -1]])
LOPSIDED = spaces.Box(np.array([0, 0, -5]), np.array([2, 2, 5]), (3,))
TURN = ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3)])
UNBOUNDED = spaces.Box(-np.inf, np.inf, (2,))
COMBINATIONS = list(itertools.product(["linear", "tanh"], ["parameter", "state", "softplus"], [False, True]))


def unit_box(size=1):
    return spaces.Box(-1.0, 1.0, (size,))


def assert_equivariant_density(density_of, rep_in, rep_action):
    """log π(g·sample | g·x) = log π(sample | x) for any sample, which is equivariance as a distribution."""
    log_density = jax.jit(lambda both: density_of(both[:, : rep_in.dim], both[:, rep_in.dim :])[:, None])
    assert_equivariant(log_density, rep_in + rep_action, ej.trivial(rep_in.group), tolerance=2e-5)


@pytest.mark.parametrize(("mean", "std", "squash"), COMBINATIONS)
def test_every_combination_is_equivariant(mean, std, squash):
    hidden = 3 * ej.regular(C2)
    head = ej.GaussianHead(LOPSIDED, hidden, SWAP_AND_FLIP, mean=mean, std=std, squash=squash)
    variables = random_variables(head, normal(6), scale=0.3)
    assert_equivariant_density(lambda x, u: head.actions.log_prob(head.apply(variables, x), u), hidden, SWAP_AND_FLIP)
    assert_equivariant(lambda sample: head.actions(5 * sample), SWAP_AND_FLIP, SWAP_AND_FLIP)
    actions, _ = jax.jit(lambda x: head.actions.act(head.apply(variables, x), KEY))(10 * normal(200, 6))
    assert (LOPSIDED.low <= np.asarray(actions)).all() and (np.asarray(actions) <= LOPSIDED.high).all()


@pytest.mark.parametrize("std", ["parameter", "state", "softplus"])
@pytest.mark.parametrize("kind", ["equivariant", "averaged", "mlp"])
def test_actions_that_rotate_share_their_deviation(kind, std):
    symmetry = ej.Symmetry(TURN + ej.trivial(C3), TURN + ej.trivial(C3))
    space = spaces.Box(np.array([-np.inf, -np.inf, 0]), np.array([np.inf, np.inf, 1]), (3,))
    network = ej.ActorCritic(symmetry, space, kind=kind, hidden=(4,), std=std)
    variables = random_variables(network, normal(3), scale=0.3)

    with pytest.raises(AssertionError) if kind == "mlp" else contextlib.nullcontext():
        assert_equivariant_density(
            lambda x, u: network.apply(variables, x)[0].log_prob(u), symmetry.obs, symmetry.action
        )


def test_deviations_follow_the_permutation_without_its_signs():
    rep, feature_of_axis = deviation_rep(SWAP_AND_FLIP)
    assert SWAP_AND_FLIP.act(1, [1, 2, 3]).tolist() == [2, 1, -3]
    assert rep.act(1, [1, 2, 3])[feature_of_axis].tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("space", "rep", "options", "message"),
    [
        (unit_box(2), TURN, {}, "does not preserve the action bounds"),
        (spaces.Box(0.0, 1.0, (1,)), SIGN, {}, r"would span \[-1.0, 0.0\]"),
        (spaces.Box(np.array([-1, -2]), np.array([1, 2]), (2,)), SWAP, {}, "does not preserve"),
        (UNBOUNDED, TURN, {"squash": True}, "finite bounds"),
        (UNBOUNDED, TURN, {"mean": "tanh"}, "finite bounds"),
        (UNBOUNDED, SHEAR, {}, "no diagonal Gaussian"),
        (unit_box(3), SWAP, {}, "3 dimensions"),
        (spaces.Discrete(2), SWAP, {}, "needs a Box"),
    ],
)
def test_what_cannot_be_equivariant_is_refused_with_the_reason(space, rep, options, message):
    with pytest.raises(ej.InputError, match=message):
        ej.GaussianHead(space, ej.regular(rep.group), rep, **options)


def test_squashed_log_probability():
    actions, standard = ActionMap(describe_space(unit_box()), squash=True), gaussian(jnp.zeros(1), jnp.ones(1))
    assert actions.log_prob(standard, jnp.array([10.0])) == pytest.approx(-32.305, abs=1e-3)
    assert np.isfinite(actions.log_prob(standard, jnp.array([-200.0])))


def test_a_squashed_density_integrates_to_one_over_the_box():
    actions = ActionMap(describe_space(spaces.Box(1.0, 7.0, (1,))), squash=True)
    samples = jnp.linspace(-6, 6, 4001)[:, None]
    distribution = gaussian(jnp.full(samples.shape, 0.3), jnp.float32(0.7))
    density = np.exp(actions.log_prob(distribution, samples))
    assert np.trapezoid(density, actions(samples)[:, 0]) == pytest.approx(1, abs=1e-3)


def test_a_clipped_action_keeps_the_log_probability_of_its_sample():
    actions, sample = ActionMap(describe_space(spaces.Box(-2.0, 2.0, (2,)))), jnp.array([3.0, 0.0])
    assert actions(sample).tolist() == [2, 0]
    assert actions.log_prob(gaussian(jnp.zeros(2), jnp.ones(2)), sample) == pytest.approx(-4.5 - np.log(2 * np.pi))


@pytest.mark.parametrize(("raw_log_std", "log_std"), [(-100.0, -20), (100.0, 2)])
def test_extreme_outputs_stay_finite(raw_log_std, log_std):
    head = ej.GaussianHead(unit_box(), std="state", squash=True)
    layers = {"mean": -8.51, "std": raw_log_std}
    params = {name: {"kernel": jnp.zeros((1, 1)), "bias": jnp.array([bias])} for name, bias in layers.items()}

    def loss(params):
        distribution = head.apply({"params": params}, jnp.ones((4, 1)))
        action, log_prob = head.actions.act(distribution, KEY)
        return (log_prob + action[:, 0]).sum(), (action, distribution.stddev())

    (value, (action, std)), gradient = jax.value_and_grad(loss, has_aux=True)(params)
    assert np.abs(action).max() <= 1 and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((value, gradient)))
    np.testing.assert_allclose(np.log(std), log_std, rtol=1e-5)


@pytest.mark.parametrize("log_std", [-110.0, 110.0])
def test_an_extreme_learned_deviation_has_a_finite_log_probability_and_gradient(log_std):
    head, x = ej.GaussianHead(unit_box()), jnp.ones((3, 1))
    params = {"mean": {"kernel": jnp.zeros((1, 1)), "bias": jnp.zeros(1)}, "log_std": jnp.array([log_std])}

    def loss(params):
        distribution = head.apply({"params": params}, x)
        return (distribution.log_prob(jnp.array([[0.0], [1e-3], [1.0]])) + distribution.entropy()).sum()

    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.jit(jax.value_and_grad(loss))(params)))


def test_samples_are_reparameterised():
    actions = ActionMap(describe_space(UNBOUNDED))
    slopes = jax.jacobian(lambda mean: actions.act(gaussian(mean, jnp.ones(2)), KEY)[0])(jnp.zeros(2))
    assert slopes.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("std", ["parameter", "state", "softplus"])
def test_a_policy_starts_in_the_middle_of_its_box_and_leaves_vmap_whole(std):
    head = ej.GaussianHead(LOPSIDED, std=std, initial_std=0.25)
    variables = head.init(KEY, jnp.zeros(4))
    distribution = jax.vmap(lambda x: head.apply(variables, x))(jnp.zeros((3, 5, 4)))
    assert isinstance(distribution, distrax.Independent) and distribution.stddev().shape == (3, 5, 3)
    np.testing.assert_allclose(distribution.mean()[1, 2], [1, 1, 0])
    np.testing.assert_allclose(distribution.stddev()[1, 2], [0.25, 0.25, 1.25], rtol=1e-4)


@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_actions_have_the_shape_of_the_box(shape):
    head = ej.GaussianHead(spaces.Box(-1.0, 1.0, shape))
    action, log_prob = head.actions.act(head.init_with_output(KEY, jnp.zeros((5, 4)))[0], KEY)
    assert (action.shape, log_prob.shape) == ((5, *shape), (5,))
