import functools

import jax
import numpy as np
import optax
import pytest

import equijax as ej

ENV, PARAMS = ej.make_env("CartPole-v1")
NETWORK = ej.ActorCritic(ej.symmetry_of("CartPole-v1"), ENV.action_space(PARAMS), hidden=(2,))
SIZES = {"steps": 64, "num_envs": 2, "rollout_steps": 16, "epochs": 2, "minibatches": 2}


def trained(optimizer=None, rates=None, **settings):
    ppo = ej.make_ppo(ENV, PARAMS, NETWORK, ej.PPOConfig(**SIZES | settings), optimizer=optimizer)
    return jax.jit(lambda key: ((first := ppo.init(key)).params, ppo.advance(first, 2, rates)[0].params))(
        jax.random.key(0)
    )


def assert_close(first, second):
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), first, second)


def test_a_function_of_the_rate_keeps_the_schedule_the_critics_rate_and_the_overrides():
    ours, theirs = (
        trained(own, {"lr": 0.02}, critic_lr_scale=3, adam_eps=1e-2)
        for own in (None, functools.partial(optax.adam, eps=1e-2))
    )
    assert_close(ours[1], theirs[1])


def test_a_whole_optimiser_sees_the_tree_and_brings_its_own_rate():
    """Adam's step is silenced by its epsilon, which leaves eight steps of decay on the critic alone."""

    def critic(params):
        return {name: jax.tree.map(lambda _, name=name: name == "critic", own) for name, own in params.items()}

    first, last = trained(optax.adamw(0.1, eps=1e12, weight_decay=1, mask=critic), critic_lr_scale=5)
    assert_close(last, first | {"critic": jax.tree.map(lambda x: 0.9**8 * x, first["critic"])})


def test_an_optimiser_may_ask_for_the_loss():
    first, last = trained(optax.chain(optax.sgd(0.1), optax.contrib.reduce_on_plateau()))
    assert not np.allclose(*(own["critic_head"]["value"]["bias"] for own in (first, last)))


@pytest.mark.parametrize(
    ("optimizer", "rates", "message"),
    [
        ("adamw", None, "must be like"),
        (optax.adam(0.1), {"lr": 1}, "its own learning rate"),
        (abs, None, "must return"),
    ],
)
def test_what_cannot_work_is_refused(optimizer, rates, message):
    with pytest.raises(ej.InputError, match=message):
        trained(optimizer, rates)


def test_recomputed_advantages_differ_only_once_the_critic_has_moved():
    frozen, renewed = (trained(critic_lr_scale=0, recompute_advantages=own)[1] for own in (False, True))
    assert_close(frozen, renewed)
    once, again = (trained(critic_lr_scale=30, recompute_advantages=own)[1]["actor"] for own in (False, True))
    assert not np.allclose(jax.tree.leaves(once)[-1], jax.tree.leaves(again)[-1], atol=1e-6, rtol=0)
