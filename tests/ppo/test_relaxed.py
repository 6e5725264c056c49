"""The relaxed network: equivariant at first, and afterwards as lopsided as the task and the penalty make it."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from gymnax.environments import spaces

import equijax as ej
from examples import quick_config
from toys import Toy

MIRROR, BOX = ej.Symmetry.from_generators([-np.eye(1)], [-np.eye(1)]), spaces.Box(-1.0, 1.0, (1,))


def test_it_starts_as_the_equivariant_network_with_the_same_key():
    obs, networks = (
        jnp.linspace(-1, 2, 5)[:, None],
        [ej.ActorCritic(MIRROR, BOX, own, (3,)) for own in ("equivariant", "relaxed")],
    )
    (strict, _), (relaxed, variables) = (jax.jit(own.init_with_output)(jax.random.key(0), obs) for own in networks)
    np.testing.assert_allclose(relaxed[0].mean(), strict[0].mean(), atol=1e-7)
    np.testing.assert_allclose(relaxed[1], strict[1], atol=1e-6)

    # Each tower has 1 × 6 weights and 6 biases, and each head 6 weights and a bias.
    twos = jax.tree.map(lambda x: jnp.full_like(x, 2), variables["params"])
    assert networks[1].free_squares(twos) == 4 * 2 * (12 + 7)
    assert sum("free" in path[-2] for path in traverse_util.flatten_dict(twos)) == 8


def test_the_penalty_decides_how_far_it_follows_a_lopsided_reward():
    """In a state that is its own mirror image, the best action is 0.5, and an equivariant mean can only be 0."""
    env = Toy(
        lambda key: {"x": jnp.zeros(1)},
        lambda s: {"x": s.x},
        lambda s: s.x,
        lambda s: -((s.action[0] - 0.5) ** 2),
        lambda s: True,
        BOX,
    )
    config = quick_config(steps=4096, eval_episodes=1, final_eval_episodes=1)
    ppo = ej.make_ppo(env, env.default_params, ej.ActorCritic(MIRROR, BOX, "relaxed", (2,)), config)

    def mean_after(penalty):
        return ppo.policy(ppo.train(jax.random.key(0), {"free_penalty": penalty})[0])(jnp.zeros(1)).mean()[0]

    free, held = jax.jit(jax.vmap(mean_after))(jnp.array([0.0, 100.0]))
    assert abs(free - 0.5) < 0.1 and abs(held) < 0.03
