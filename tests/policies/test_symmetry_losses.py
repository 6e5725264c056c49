import distrax
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from equijax.policies.heads import gaussian
from equijax.ppo.losses import Batch
from examples import C2, C3, SIGN, SWAP, cartpole_network, quick_config, random_variables

KEY = jax.random.key(0)
SHIFT = ej.Rep.from_permutations(C3, [[1, 2, 0]])


def batch_of(obs, sample):
    numbers = jnp.arange(len(obs), dtype=jnp.float32)
    return Batch(jnp.asarray(obs, jnp.float32), jnp.asarray(sample), numbers, 10 + numbers, 20 + numbers)


def test_augmentation_moves_a_discrete_action_with_its_observation():
    """The action points at the feature that is 1, and must do so in every copy."""
    batch = ej.augmentation(ej.Symmetry(SHIFT, SHIFT), spaces.Discrete(3))(
        batch_of([[1, 0, 0], [0, 0, 1]], [0, 2]), KEY
    )
    assert batch.sample.tolist() == batch.obs.argmax(axis=1).tolist() == [0, 2, 2, 1, 1, 0]
    assert (batch.log_prob.tolist(), batch.target.tolist()) == ([0, 1] * 3, [20, 21] * 3)


def test_random_augmentation_transforms_each_sample_by_itself():
    augment = ej.augmentation(ej.Symmetry(SWAP, SIGN), spaces.Box(-1.0, 1.0, (1,)), "random")
    batch = augment(batch_of([[1, 0]] * 400, [[0.5]] * 400), KEY)
    np.testing.assert_array_equal(batch.sample[:, 0], batch.obs[:, 0] - 0.5)
    assert 160 < batch.obs[:, 0].sum() < 240 and batch.advantage.tolist() == list(range(10, 410))


def test_literal_errors():
    def lopsided(obs):
        return distrax.Categorical(probs=jnp.broadcast_to(jnp.array([0.7, 0.3]), (*obs.shape[:-1], 2)))

    arguments, obs = (ej.Symmetry(SIGN, SWAP), spaces.Discrete(2)), jnp.array([[1.0], [2.0]])
    assert ej.symmetry_error(*arguments)(lopsided, obs) == pytest.approx(0.4)
    assert ej.mirror_loss(*arguments)(lopsided, obs) == pytest.approx(0.16)

    arguments = (ej.Symmetry(SIGN, SIGN), spaces.Box(-4.0, 4.0, (1,)))
    assert ej.symmetry_error(*arguments)(lambda obs: gaussian(obs + 1, jnp.abs(obs)), obs) == pytest.approx(0.5)
    assert ej.symmetry_error(*arguments)(lambda obs: gaussian(obs, 3 + obs), obs) == pytest.approx(0.75)
    assert ej.mirror_loss(*arguments)(lambda obs: gaussian(obs, jnp.abs(obs)), obs) == 0


@pytest.mark.parametrize("squash", [False, True])
def test_errors_are_in_half_widths_with_and_without_squashing(squash):
    """The mean is 0.25 half-widths in every state, so it is 0.5 from its mirror image. Deviations agree."""
    box, obs = spaces.Box(-2.0, 2.0, (1,)), jnp.ones((3, 1))
    head = ej.GaussianHead(box, squash=squash)
    params = {"mean": {"kernel": jnp.zeros((1, 1)), "bias": jnp.array([0.25])}, "log_std": jnp.zeros(1)}
    policy = jax.jit(jax.vmap(lambda obs: head.apply({"params": params}, obs)))
    assert ej.symmetry_error(ej.Symmetry(SIGN, SIGN), box)(policy, obs) == pytest.approx(0.5)
    assert ej.mirror_loss(ej.Symmetry(SIGN, SIGN), box)(policy, obs) == pytest.approx(0.5**2 / 2)


def test_an_averaged_network_is_measured_in_the_same_units_when_squashed():
    def error(squash):
        network = ej.ActorCritic(ej.Symmetry(SIGN, SIGN), box, kind="averaged", hidden=(), squash=squash)
        variables = random_variables(network, obs)
        return ej.symmetry_error(wrong, box)(jax.jit(lambda obs: network.apply(variables, obs)[0]), obs)

    box, obs, wrong = spaces.Box(-2.0, 2.0, (1,)), jnp.ones((3, 1)), ej.Symmetry(SIGN, ej.trivial(C2))
    assert error(squash=True) == pytest.approx(float(error(squash=False))) and error(squash=True) > 0.1


SWAPPED_ROWS = (ej.Symmetry(SIGN, ej.Rep.from_permutations(C2, [[3, 4, 5, 0, 1, 2]])), spaces.Box(-1.0, 1.0, (2, 3)))


@pytest.mark.parametrize("shape", [(6,), (2, 3)])
def test_samples_may_be_flat_or_have_the_shape_of_the_box(shape):
    def policy(means):
        return lambda obs: distrax.Independent(distrax.Normal((obs * means).reshape(-1, *shape), 1.0), len(shape))

    error, obs = ej.symmetry_error(*SWAPPED_ROWS), jnp.ones((2, 1))
    assert error(policy(jnp.array([1, 2, 3, -1, -2, -3])), obs) == 0
    assert error(policy(jnp.array([1, 2, 3, -1, -2, -2.5])), obs) == 0.5
    copies = ej.augmentation(*SWAPPED_ROWS)(batch_of([[1]], np.arange(6.0).reshape(1, *shape)), KEY).sample
    assert copies.shape == (2, *shape) and copies[1].ravel().tolist() == [3, 4, 5, 0, 1, 2]


def test_a_distribution_that_ends_in_tanh_is_compared_after_it():
    def policy(shift):
        return lambda obs: distrax.Transformed(gaussian(obs + shift, 1e-4), distrax.Block(distrax.Tanh(), 1))

    error, obs = ej.symmetry_error(ej.Symmetry(SIGN, SIGN), spaces.Box(-1.0, 1.0, (1,))), jnp.full((2, 1), 0.5)
    assert error(policy(0.0), obs) == pytest.approx(0, abs=1e-6)
    assert error(policy(0.5), obs) == pytest.approx(np.tanh(1), abs=1e-6)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (
            lambda obs: distrax.Transformed(gaussian(obs * np.ones(6), 1.0), coupling()),
            "Transformed distribution lacks",
        ),
        (lambda obs: distrax.Categorical(logits=obs * np.ones(6)), "gives a Categorical for a Box"),
        (lambda obs: gaussian(obs * np.ones(3), 1.0), "does not fit the symmetry's 6"),
    ],
)
def test_a_distribution_that_cannot_be_compared_is_refused(policy, message):
    with pytest.raises(ej.InputError, match=message):
        ej.mirror_loss(*SWAPPED_ROWS)(policy, jnp.ones((2, 1)))


def coupling():
    return distrax.SplitCoupling(3, 1, lambda half: half, distrax.Shift)


def test_the_mirror_loss_and_augmentation_make_a_plain_policy_more_symmetric():
    env, params = gymnax.make("CartPole-v1")
    arguments = (ej.symmetry_of("CartPole-v1"), env.action_space(params))

    def error(rates, **extras):
        """The mean symmetry error of the first four seeds, and of the next four."""
        monitors = {"error": ej.symmetry_error(*arguments)}
        network, config = cartpole_network(kind="mlp", hidden=(16,)), quick_config(steps=2048, final_eval_episodes=16)
        ppo = ej.make_ppo(env, params, network, config, monitors=monitors, **extras)
        train = jax.vmap(lambda key, rates: ppo.train(key, rates)[1]["error"][-1])
        return jax.jit(train)(jax.random.split(KEY, 8), rates).reshape(2, 4).mean(axis=1)

    plain, mirrored = error(
        {"mirror_loss": jnp.repeat(jnp.array([0.0, 10.0]), 4)}, mirror_loss=ej.mirror_loss(*arguments)
    )
    augmented = error(None, augment=ej.augmentation(*arguments)).mean()
    assert mirrored < plain / 3 and augmented < plain / 2


def test_a_weight_without_a_loss_is_refused():
    with pytest.raises(ej.InputError, match="Pass mirror_loss"):
        ej.make_ppo(*gymnax.make("CartPole-v1"), cartpole_network(), quick_config(mirror_loss=1.0))


def test_observations_that_are_indices_are_permuted():
    batch = batch_of([0, 2], [0, 2])._replace(obs=jnp.array([0, 2]))
    copies = ej.augmentation(ej.Symmetry(SHIFT, SHIFT), spaces.Discrete(3))(batch, KEY)
    assert copies.obs.tolist() == copies.sample.tolist() == [0, 2, 2, 1, 1, 0]
