"""The checker on a user's own MjxEnv."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from ml_collections import config_dict
from mujoco import mjx
from mujoco_playground import MjxEnv, State

import equijax as ej

XML = """
<mujoco>
  <option timestep="0.02"><flag constraint="disable"/></option>
  <worldbody>
    <body>
      <joint name="shoulder" axis="0 1 0" damping="0.1"/>
      <geom name="bob" size="0.1" pos="{offset} 0 -0.5"/>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" gear="5"/></actuator>
</mujoco>
"""


class Swing(MjxEnv):
    """A pendulum that is asked for a speed, which it keeps in `info`."""

    xml_path, action_size = "", 1
    mj_model = property(lambda self: self._mj_model)
    mjx_model = property(lambda self: self._mjx_model)

    def __init__(self, offset=0.0):
        super().__init__(config_dict.create(ctrl_dt=0.02, sim_dt=0.02))
        self._mj_model = mujoco.MjModel.from_xml_string(XML.format(offset=offset))
        self._mjx_model = mjx.put_model(self._mj_model, impl="jax")

    def reset(self, rng):
        angle, command = jax.random.uniform(rng, (2, 1), minval=-1)
        data = mjx.make_data(self._mj_model, impl="jax").replace(qpos=angle)
        return self._state(data, {"rng": rng, "command": command})

    def step(self, state, action):
        return self._state(mjx.step(self.mjx_model, state.data.replace(ctrl=action)), state.info)

    def _state(self, data, info):
        obs = {"state": jnp.concatenate([jnp.cos(data.qpos), jnp.sin(data.qpos), data.qvel]), "goal": info["command"]}
        reward, done = -jnp.abs(data.qvel - info["command"])[0], (jnp.abs(data.qpos[0]) > 2).astype(float)
        return State(data, obs, reward, done, {}, info)


def mirror(*signs):
    """One generator for each list of signs of the key `state`."""
    obs = {"state": [np.diag(own) for own in signs], "goal": [-np.eye(1)] * len(signs)}
    return ej.Symmetry.from_generators(obs, [-np.eye(1)] * len(signs))


def mirror_command(generator, state):
    return state.replace(info=state.info | {"command": -state.info["command"]})


def test_a_command_needs_a_state_map():
    report = ej.check_symmetry(Swing(), None, mirror([1, -1, -1]))
    assert report.verdict == "cannot tell"
    assert "--state-map" in str(report)


@pytest.mark.parametrize(("offset", "verdict"), [(0, "pass"), (0.002, "nearly")])
def test_with_a_state_map(offset, verdict):
    env = Swing(offset)
    model = env.mjx_model
    true, wrong = ej.check_symmetry(env, None, mirror([1, -1, -1], [1, 1, -1]), state_map=mirror_command).findings
    assert (true.verdict, wrong.verdict, wrong.disagreeing) == (verdict, "fail", ("state feature 1",))
    assert ("centre of mass of body number 1: off by 4 mm" in true.differences) == (verdict == "nearly")
    assert env.mjx_model is model


def test_a_state_map_that_raises():
    with pytest.raises(ej.InputError, match="The state map failed with KeyError"):
        ej.check_symmetry(Swing(), None, mirror([1, -1, -1]), state_map=lambda _, state: state.info["speed"])


def test_discovery_mirrors_the_state_and_cannot_tell_about_the_command():
    found = ej.discover_symmetry(Swing())
    assert found.verdict == "cannot tell" and "Give any other, such as a command" in str(found)
    assert found.generators == ({"action_signs": [-1], "state": {"obs_signs": [1, -1, -1]}},)
