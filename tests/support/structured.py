"""Environments with dict observations, masks, several choices at once, and state that must be remembered."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

import equijax as ej
from toys import Toy

C2 = ej.cyclic(2)
SIGN, FLIP = (ej.Rep.from_generators(C2, [matrix]) for matrix in ([[-1]], [[1, 0], [0, -1]]))
LEDGE = ej.Symmetry(
    obs={"state": SIGN + ej.trivial(C2), "map": ej.ImageRep(FLIP, ej.trivial(C2), (2, 7)), "privileged_state": SIGN},
    action=ej.Rep.from_permutations(C2, [[2, 1, 0]]),
)


class Ledge(Toy):
    """Walk to a goal on seven cells with the actions −1, 0 and 1. A step off the ledge is illegal, and pays NaN."""

    def __init__(self, bonus=lambda s: 0):
        def start(key):
            x, goal = jax.random.randint(key, (2,), -3, 4)
            return {"x": x, "goal": goal}

        def reward(s):
            return jnp.where(abs(s.x) > 3, jnp.nan, bonus(s) - abs(s.x - s.goal))

        space = gymnasium.spaces.Discrete(3, start=-1)
        super().__init__(start, lambda s: {"x": s.x + s.action}, None, reward, lambda s: False, space)

    @property
    def default_params(self):
        return super().default_params.replace(max_steps_in_episode=8)

    def get_obs(self, state, params=None, key=None):
        x, goal = state.fields["x"], state.fields["goal"]
        return {
            "state": jnp.float32([x, state.time]),
            "map": jnp.stack([x, goal])[:, None] == np.arange(-3, 4),
            "privileged_state": jnp.float32([goal - x]),
            "action_mask": jnp.stack([x > -3, True, x < 3]),
        }


def ledge():
    return Ledge(), Ledge().default_params


class Hands(ej.Environment):
    """Two hands each point left or right, and a head picks one of three. Each hand is paid for facing its target."""

    action_space = gymnasium.spaces.MultiDiscrete([2, 3, 2], start=[1, -1, 1])
    SYMMETRY = ej.Symmetry(
        ej.Rep.from_permutations(C2, [[1, 0]], [[-1, -1]]), ej.Rep.from_permutations(C2, [[6, 5, 4, 3, 2, 1, 0]])
    )

    def reset(self, key, num_envs):
        targets = jax.random.rademacher(key, (num_envs, 2), jnp.float32)
        return targets, targets

    def step(self, state, actions, keys):
        reward = ((2 * actions[:, ::2] - 3) * state).sum(axis=1) + actions[:, 1] * state.mean(axis=1)
        targets = jax.vmap(lambda key: self.reset(key, 1)[0][0])(keys)
        return targets, targets, ej.Outcome(reward, jnp.ones(len(state), bool), jnp.zeros(len(state), bool), state)


class Recall(ej.Environment):
    """Shows a side once, and pays for choosing it two steps later. Then the episode ends, or is cut off."""

    SYMMETRY = ej.Symmetry(SIGN + ej.trivial(C2), ej.regular(C2))

    def __init__(self, cut_off=False):
        self.cut_off, self.action_space, self.max_steps = cut_off, spaces.Discrete(2), 3

    def observe(self, state):
        return jnp.stack([state["side"] * (state["time"] == 0), state["time"]], axis=-1)

    def reset(self, key, num_envs):
        state = {"side": jax.random.rademacher(key, (num_envs,), jnp.float32), "time": jnp.zeros(num_envs)}
        return self.observe(state), state

    def step(self, state, actions, keys):
        final, done = {**state, "time": state["time"] + 1}, state["time"] == 2
        fresh = jax.vmap(lambda key: jax.tree.map(lambda x: x[0], self.reset(key, 1)[1]))(keys)
        state = jax.tree.map(lambda a, b: jnp.where(done, a, b), fresh, final)
        reward, flags = done * final["side"] * (2 * actions - 1), (done & (not self.cut_off), done & self.cut_off)
        return self.observe(state), state, ej.Outcome(reward, *flags, self.observe(final))
