import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equijax as ej
from examples import STATE, cartpole_network, normal, quick_config, random_variables
from structured import Recall

KEY = jax.random.key(0)
SYMMETRY, SPACE = Recall.SYMMETRY, Recall().action_space


class Counter(nn.Module):
    """A user's recurrent network. Its memory counts the steps that it has seen, and its value is 10 times that."""

    def initial_memory(self, batch_shape):
        return {"steps": jnp.zeros(batch_shape)}

    @nn.compact
    def __call__(self, obs, memory):
        logits = nn.Dense(2)(jnp.append(obs, memory["steps"][:, None], axis=1))
        return distrax.Categorical(logits=logits), 10 * memory["steps"], {"steps": memory["steps"] + 1}


def test_a_policy_with_memory_recalls_and_stays_equivariant():
    """Without memory the best return is 0."""
    network = ej.ActorCritic(SYMMETRY, SPACE, hidden=(), memory=4)
    monitors = {"error": ej.symmetry_error(SYMMETRY, SPACE)}
    config = quick_config(steps=2048, minibatches=2, epochs=4, lr=0.02)
    ppo = ej.make_ppo(Recall(), None, network, config, monitors=monitors)
    state, metrics = jax.jit(ppo.train)(KEY)
    assert metrics["eval_return"][-1] > 0.9 and metrics["error"][-1] < 1e-5
    policy = ppo.policy(state)
    memory = policy.initial_memory((2,))
    for obs in ([[-1, 0], [1, 0]], [[0, 1]] * 2, [[0, 2]] * 2):
        actions, _, memory = policy.act(np.float32(obs), KEY, memory)
    assert actions.tolist() == [0, 1]
    assert (np.abs(policy.forget([True, False], memory)["actor"]).max(axis=1) > 0).tolist() == [False, True]
    with pytest.raises(ej.InputError, match="initial_memory"):
        policy.act(np.zeros(2), KEY)


@pytest.mark.parametrize(("cut_off", "last_target"), [(True, 0.8 * 30), (False, 0)])
def test_memory_restarts_with_the_episode_and_a_time_limit_bootstraps_from_the_old_one(cut_off, last_target):
    """Values are (0, 10, 20), and 30 after the last step. The second rollout starts in the middle of an episode."""

    class Unpaid(Recall):
        def step(self, *arguments):
            obs, state, outcome = super().step(*arguments)
            return obs, state, outcome._replace(reward=0 * outcome.reward)

    config = quick_config(rollout_steps=4, gamma=0.8, gae_lambda=0, lr=0, minibatches=2, epochs=1)
    ppo = ej.make_ppo(Unpaid(cut_off), None, Counter(), config)
    state, metrics = jax.jit(lambda: ppo.advance(ppo.init(KEY), 2))()
    errors = np.array([16 - 10, last_target - 20, 8 - 0, 16 - 10])
    assert metrics["value_loss"] == pytest.approx(0.5 * np.mean(errors**2)) and abs(metrics["approx_kl"]) < 1e-6
    assert state.position.memory["steps"].tolist() == [2] * 4


@pytest.mark.parametrize("kind", ["equivariant", "averaged"])
def test_whole_trajectories_are_equivariant_for_any_weights(kind):
    network, obs = cartpole_network(kind=kind, hidden=(4,), memory=3), normal(200, 5, 4)
    variables = random_variables(network, obs[0], network.initial_memory((5,)), scale=0.4)

    def probs(obs):
        def step(memory, seen):
            distribution, _, memory = network.apply(variables, seen, memory)
            return memory, distribution.probs

        return jax.lax.scan(step, network.initial_memory((5,)), obs)[1]

    ej.testing.assert_equivariant(probs := jax.jit(probs), STATE, SYMMETRY.action, obs)
    assert np.abs(probs(obs) - probs(obs[::-1])[::-1]).max() > 0.01, "the past must matter"


@pytest.mark.parametrize("copies", ["all", "random"])
def test_each_augmented_copy_continues_its_own_memory(copies):
    """For a network that is equivariant already, every copy then has a probability ratio of 1, and no mirror loss."""
    network = ej.ActorCritic(SYMMETRY, SPACE, hidden=(), memory=2, policy_gain=5, normalize_obs=False)
    config = quick_config(rollout_steps=4, num_envs=8, lr=0, epochs=1, minibatches=2)
    ppo = ej.make_ppo(Recall(), None, network, config, augment=ej.augmentation(SYMMETRY, SPACE, copies))
    state, metrics = jax.jit(lambda: ppo.advance(ppo.init(KEY), 2))()
    own, both = state.position.memory["actor"], state.memory_of_copies["actor"]
    np.testing.assert_allclose(both, np.stack([own, own[:, [1, 0, 3, 2]]], axis=1), atol=1e-6)
    assert abs(metrics["approx_kl"]) < 1e-6 and np.abs(both[:, 0] - both[:, 1]).max() > 0.01


def test_the_mirror_loss_pulls_a_plain_gru_towards_the_symmetry():
    network = ej.ActorCritic(None, SPACE, "mlp", (), memory=4, policy_gain=3)
    extras = {"mirror_loss": ej.mirror_loss(SYMMETRY, SPACE), "monitors": {"error": ej.symmetry_error(SYMMETRY, SPACE)}}
    ppo = ej.make_ppo(Recall(), None, network, quick_config(steps=1024, lr=0.03), **extras)
    without, pulled = jax.jit(jax.vmap(lambda c: ppo.train(KEY, {"mirror_loss": c})[1]["error"][-1]))(
        np.float32([0, 50])
    )
    assert pulled < without / 2


def test_minibatches_must_hold_whole_sequences():
    with pytest.raises(ej.InputError, match=r"minibatches \(8\) must divide num_envs \(4\)"):
        ej.make_ppo(Recall(), None, Counter(), quick_config(minibatches=8))


def test_a_memory_that_changes_its_shape_is_named():
    class Growing(Counter):
        def __call__(self, obs, memory):
            return *super().__call__(obs, memory)[:2], {"steps": obs}

    with pytest.raises(ej.InputError, match=r"float32\[8\].*float32\[8, 2\]"):
        jax.eval_shape(ej.make_ppo(Recall(), None, Growing()).init, KEY)


def test_an_environment_that_breaks_the_protocol_is_named():
    class Unreset(Recall):
        def step(self, *arguments):
            obs, state, outcome = super().step(*arguments)
            return obs, state | {"time": state["time"].astype(int)}, outcome

    with pytest.raises(ej.InputError, match=r"Cannot use Unreset.*int32\[3\]"):
        ej.make_ppo(Unreset(), None, Counter())
