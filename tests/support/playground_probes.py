"""Playground environments small enough that the right answer is known."""

import jax
import jax.numpy as jnp
import mujoco
from ml_collections import config_dict
from mujoco import mjx
from mujoco_playground import MjxEnv, State

_BLOCK = '<mujoco><worldbody><body><joint type="slide"/><geom size="0.1" mass="2"/></body></worldbody></mujoco>'


class Counter(MjxEnv):
    """Shows the time and pays 1 a step. It terminates after `length` steps, and runs no physics."""

    xml_path, action_size = "", 1
    mj_model = property(lambda self: self._mj_model)
    mjx_model = property(lambda self: self._mjx_model)

    def __init__(self, length=3, limit=100, action_repeat=1):
        super().__init__(config_dict.create(ctrl_dt=1, sim_dt=1, episode_length=limit, action_repeat=action_repeat))
        self._mj_model = mujoco.MjModel.from_xml_string(_BLOCK)
        self._mjx_model, self.length = mjx.put_model(self._mj_model, impl="jax"), length

    def reset(self, rng):
        info = {"time": 0, "start": jax.random.uniform(rng), "unread": jnp.ones(1000)}
        return State(None, self.observe(info), 0.0, 0.0, {}, info)

    def step(self, state, action):
        state.info["time"] += 1  # in place, as Playground's own tasks do
        return state.replace(obs=self.observe(state.info), reward=1.0, done=state.info["time"] >= self.length)

    def observe(self, info):
        return jnp.float32([info["time"]])


class Telling(Counter):
    """Also shows the random number that its episode started with, and its model's mass."""

    def observe(self, info):
        return {"state": jnp.float32([info["time"], info["start"]]), "privileged_state": self.mjx_model.body_mass[1:]}


def randomize_mass(model, keys):
    masses = jax.vmap(lambda key: model.body_mass * jax.random.uniform(key, minval=0.5, maxval=1.5))(keys)
    axes = jax.tree.map(lambda _: None, model).tree_replace({"body_mass": 0})
    return model.tree_replace({"body_mass": masses}), axes


def randomized(length=3):
    return Telling(length), randomize_mass


def endless(limit):
    env = Counter(length=10**6, limit=limit)
    env.observe = lambda info: jnp.zeros(1)
    return env
