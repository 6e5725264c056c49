import jax
import jax.numpy as jnp
import numpy as np
import pytest

from equijax.ppo.epochs import Objective, _shuffled_rows, learn
from equijax.ppo.losses import LossMetrics
from equijax.ppo.network import Agent
from equijax.ppo.optimizer import initial_optimizer_state
from examples import quick_config


def update(loss, params, state, config):
    def with_metrics(params, *_):
        return loss(params), LossMetrics(*jnp.zeros((5, 1)))

    objective = Objective(with_metrics, lambda _: {}, None, None, Agent(None, None).parameter_labels(params))
    return learn(objective, params, state, None, None, config, config.rates())[:2]


@pytest.mark.parametrize("num_envs", [3, 600])
def test_each_epoch_visits_every_sample_once_in_a_new_order(num_envs):
    config = quick_config(num_envs=num_envs, rollout_steps=10, epochs=2, minibatches=5)
    first, second = np.asarray(_shuffled_rows(jax.random.key(0), config, config.batch_size)).reshape(2, -1).tolist()
    assert sorted(first) == sorted(second) == list(range(10 * num_envs)) != first != second


@pytest.mark.parametrize(("schedule", "rates"), [("linear", [1, 0.75, 0.5, 0.25, 0]), ("constant", [1] * 5)])
def test_schedule_and_critic_scale(schedule, rates):
    """On a constant gradient, each Adam step is as long as the learning rate."""
    config = quick_config(steps=4, num_envs=1, rollout_steps=1, epochs=2, lr=0.1, critic_lr_scale=3, schedule=schedule)
    params = {"actor": jnp.zeros(1), "critic": {"bias": jnp.zeros(1)}}
    state = initial_optimizer_state(params, config)
    step = jax.jit(lambda *own: update(lambda params: -(params["actor"] + params["critic"]["bias"])[0], *own, config))
    for travelled in 2 * 0.1 * np.cumsum(rates):
        params, state = step(params, state)
        np.testing.assert_allclose(jax.tree.leaves(params), [[travelled], [3 * travelled]], rtol=1e-3)


def test_a_gradient_as_large_as_adams_epsilon_takes_half_a_step():
    config, params = quick_config(num_envs=1, rollout_steps=1, epochs=1, lr=0.1, adam_eps=1e-3), jnp.zeros(1)
    moved, _ = update(lambda params: -1e-3 * params[0], params, initial_optimizer_state(params, config), config)
    np.testing.assert_allclose(moved, [0.05], rtol=1e-3)
