import jax
import numpy as np
import pytest
from gymnax.environments.spaces import Box, Discrete

import equijax as ej
from equijax.ppo.losses import Batch
from equijax.testing import assert_equivariant, equivariance_errors
from examples import C4, TURN, normal, random_variables

GRID, CATCH = ej.symmetry_of("PredatorPrey-v0"), ej.symmetry_of("Catch-bsuite")
INVADERS = ej.symmetry_of("SpaceInvaders-MinAtar")
PAPER = {"kernels": (7, 5), "strides": (2, 1), "padding": "valid", "pool": "max", "trunk": "shared"}


def policy_and_value(network, symmetry, obs):
    """As one function into features, after the normaliser has seen lopsided data. And those features' Rep."""
    variables = random_variables(network, obs, scale=0.3)
    lopsided = obs + np.linspace(0, 3, obs.shape[-1], dtype=np.float32)
    variables |= jax.jit(lambda v: network.apply(v, lopsided, mutable=["statistics"])[1])(variables)

    def outputs(obs):
        distribution, value = network.apply(variables, obs)
        policy = distribution.probs if hasattr(distribution, "probs") else distribution.mean()
        return jax.numpy.hstack(
            [
                policy,
                value[:, None],
            ]
        )

    return jax.jit(outputs), symmetry.obs, symmetry.action + ej.trivial(symmetry.group), obs


@pytest.mark.parametrize(
    ("kind", "hidden", "count"), [("equivariant", (8, 16, 256), 31_395), ("cnn", (16, 32, 512), 33_606)]
)
def test_the_papers_parameter_counts(kind, hidden, count):
    network = ej.ActorCritic(GRID, Discrete(5), kind=kind, hidden=hidden, **PAPER)
    params = jax.eval_shape(network.init, jax.random.key(0), np.ones((21, 21, 1)))["params"]
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == count


@pytest.mark.parametrize(
    ("symmetry", "shape", "options"),
    [
        (GRID, (21, 21, 1), {"hidden": (2, 2, 3), **PAPER}),
        (GRID, (21, 21), {"kind": "averaged", "hidden": (3, 3), "strides": (3,), "pool": "mean"}),
        (CATCH, (10, 5), {"hidden": (2, 3)}),
        (CATCH, (10, 5), {"hidden": (3,), "kernels": ()}),
        (INVADERS, (10, 10, 6), {"hidden": (2,), "kernels": (4,), "strides": (2,), "padding": "circular"}),
        (INVADERS, (10, 10, 6), {"kind": "averaged", "hidden": (3, 3)}),
        (ej.symmetry_of("Snake-misc"), (10, 10, 3), {"hidden": (1, 2), "trunk": "shared"}),
    ],
)
def test_the_whole_policy_is_equivariant_and_the_value_invariant(symmetry, shape, options):
    network = ej.ActorCritic(symmetry, Discrete(symmetry.action.dim), **options)
    assert_equivariant(*policy_and_value(network, symmetry, normal(4, *shape)))


def test_continuous_actions_that_turn_with_the_image():
    symmetry = ej.Symmetry(ej.ImageRep(TURN, TURN + ej.trivial(C4), (5, 5)), TURN)
    network = ej.ActorCritic(symmetry, Box(-1, 1, (2,)), hidden=(2, 2))
    assert_equivariant(*policy_and_value(network, symmetry, normal(4, 5, 5, 3)))


@pytest.mark.parametrize("kind", ["cnn", "mlp", "nullspace", "random"])
def test_the_other_kinds_are_not_equivariant(kind):
    network = ej.ActorCritic(CATCH, Discrete(3), kind=kind, hidden=(2, 3))
    assert equivariance_errors(*policy_and_value(network, CATCH, normal(4, 10, 5))).max() > 1e-3


def test_the_normaliser_shares_statistics_among_pixels_and_swapped_channels():
    network, obs = ej.ActorCritic(INVADERS, Discrete(4), hidden=(1,)), np.zeros((1, 10, 10, 6), np.float32)
    obs[0, 0, :, 2] = 1
    _, statistics = jax.jit(lambda v: network.apply(v, obs, mutable=["statistics"]))(random_variables(network, obs))
    np.testing.assert_allclose(statistics["statistics"]["normalizer"]["mean"], [0, 0, 0.05, 0.05, 0, 0], atol=1e-7)


@pytest.mark.parametrize("shape", [(10, 5), (10, 5, 1)])
def test_augmentation_and_the_mirror_loss_flip_images(shape):
    obs = normal(2, *shape)
    batch = ej.augmentation(CATCH, Discrete(3))(Batch(obs, np.int32([0, 1]), *np.zeros((3, 2))), None)
    np.testing.assert_array_equal(batch.obs, np.concatenate([obs, obs[:, :, ::-1]]))
    assert batch.sample.tolist() == [0, 1, 2, 1]

    def loss(kind):
        network = ej.ActorCritic(CATCH, Discrete(3), kind=kind, hidden=(2,))
        variables = random_variables(network, obs, scale=0.3)
        return jax.jit(lambda: ej.mirror_loss(CATCH, Discrete(3))(lambda x: network.apply(variables, x)[0], obs))()

    assert loss("equivariant") < 1e-12 and loss("cnn") > 1e-4


@pytest.mark.parametrize(
    ("symmetry", "options", "shape", "message"),
    [
        (INVADERS, {"strides": (2,)}, (10, 10, 6), "Convolution 0 .*window of 2 or 4"),
        (INVADERS, {"hidden": (4,), "kernels": (3, 3)}, (10, 10, 6), "more widths or fewer kernels"),
        (INVADERS, {}, (6, 10, 10), "channels last"),
        (None, {"kind": "cnn"}, (7,), "needs images"),
        (ej.symmetry_of("CartPole-v1"), {"kernels": (3,)}, (4,), "needs a symmetry of images"),
    ],
)
def test_bad_geometry_is_refused(symmetry, options, shape, message):
    with pytest.raises(ej.InputError, match=message):
        network = ej.ActorCritic(symmetry, Discrete(symmetry.action.dim if symmetry else 2), **options)
        jax.eval_shape(network.init, jax.random.key(0), np.ones(shape))


def test_a_policy_takes_a_lone_channel_either_way_and_no_other_shape():
    network, obs = ej.ActorCritic(None, Discrete(3), kind="cnn", hidden=(2,), pool="max", obs_ndim=2), normal(7, 10, 5)
    policy = ej.Policy(network, network.actions, random_variables(network, obs), 1.0, (10, 5))
    np.testing.assert_array_equal(policy.value(obs[..., None]), policy.value(obs))
    with pytest.raises(ej.InputError, match=r"ends in \(10, 5\)"):
        policy.value(obs.swapaxes(1, 2))
