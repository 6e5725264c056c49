"""Matching a MuJoCo model with itself, against literal permutations and against MuJoCo's own steps."""

import copy
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest

from equijax.symmetry.robots.counterparts import of_actuators
from equijax.symmetry.robots.matching import matchings
from equijax.symmetry.robots.rest_pose import RestPose
from equijax.symmetry.robots.state import FIELDS, split_state, state_map
from equijax.symmetry.robots.symmetrising import differences, symmetrised

MIRROR = np.diag([1, -1, 1])

# The two sides are written differently on purpose: other frames, axes, signs of gears, references and orders.
CREATURE = """
<mujoco>
  <option tolerance="1e-14" wind="1 {wind} 0" viscosity="0.01" density="{density}"/>
  <default><joint damping="0.2" armature="0.02"/><geom contype="1" conaffinity="0"/></default>
  <worldbody>
    <geom type="plane" size="5 5 1" pos="3 1 0" conaffinity="1"/>
    <body name="ball" pos="1 0.7 0.1"><freejoint/><geom size="0.1"/></body>
    <body name="goal" mocap="true" pos="2 -1 1"/>
    <body name="trunk" pos="0.3 0.2 0.3">
      <freejoint/>
      <geom type="box" size="0.3 0.15 0.05" pos="0.02 {trunk_y} 0" euler="0 0 {trunk_yaw}"/>
      <site name="nose" pos="0.3 {nose_y} 0.1"/>
      {extra}
      <body name="left" pos="0 0.2 0">
        <joint name="left_hip" type="ball"/>
        <geom type="capsule" size="0.04" fromto="0 0 0 0.1 0.2 -0.1"/>
        <body name="left_shin" pos="0.1 {shin_y} -0.1">
          <joint name="left_knee" axis="1 {knee_tilt} 0" range="-20 {knee_limit}" stiffness="1" springref="10"/>
          <joint name="left_slide" type="slide" axis="0 1 0" range="-0.02 0.05"/>
          <geom name="left_foot" type="capsule" size="{foot_radius}" fromto="0 0 0 0 0.05 -0.2"/>
          <site name="left_toe" pos="0 0.05 -0.2"/>
        </body>
      </body>
      <body name="right" pos="0 -0.2 0" euler="0 0 90">
        <joint name="right_hip" type="ball"/>
        <geom type="capsule" size="0.04" fromto="-0.2 -0.1 -0.1 0 0 0"/>
        <body name="right_shin" pos="-0.2 -0.1 -0.1" euler="0 0 -90">
          <joint name="right_knee" axis="1 0 0" pos="0.3 0 0" ref="5" range="-55 25" stiffness="1" springref="-5"/>
          <joint name="right_slide" type="slide" axis="0 1 0" range="-0.05 0.02"/>
          <geom name="right_foot" type="capsule" size="0.04" fromto="0 0 0 0 -0.05 -0.2"/>
          <site name="right_toe" pos="0 -0.05 -0.2"/>
        </body>
      </body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="spread" damping="0.1"><joint joint="left_slide" coef="1"/><joint joint="right_slide" coef="1"/></fixed>
    <spatial name="left_cord" stiffness="5"><site site="nose"/><site site="left_toe"/></spatial>
    <spatial name="right_cord" stiffness="5"><site site="right_toe"/><site site="nose"/></spatial>
  </tendon>
  <actuator>
    <motor tendon="right_cord" gear="3"/>
    <general joint="left_knee" gear="{gear}" dyntype="filter" dynprm="0.05"/>
    <motor tendon="spread"/>
    <general joint="right_knee" gear="-2" dyntype="filter" dynprm="0.05"/>
    <motor tendon="left_cord" gear="3"/>
  </actuator>
</mujoco>
"""
EVEN = {"wind": 0, "trunk_y": 0, "trunk_yaw": 0, "nose_y": 0, "shin_y": 0.2, "knee_tilt": 0, "knee_limit": 60}
EVEN |= {"foot_radius": 0.04, "gear": 2, "density": 0, "extra": ""}
SOURCES, SIGNS = [4, 3, 2, 1, 0], [1, 1, -1, 1, 1]


def creature(**changes):
    return RestPose(mujoco.MjModel.from_xml_string(CREATURE.format(**EVEN | changes)))


def gymnasium_model(name):
    return RestPose(mujoco.MjModel.from_xml_path(str(Path(gymnasium.__file__).parent / f"envs/mujoco/assets/{name}")))


def mirror_of(rest):
    """The best matching in which the world and every body are mirrored in y."""
    return next(own for own in matchings(rest) if (own.turns == MIRROR).all())


def step_error(model, on_states):
    """The most by which the image of a step differs from the step of the image, over a random trajectory."""
    random, data, worst = np.random.default_rng(0), mujoco.MjData(model), 0

    def stepped(state, controls):
        for name, values in split_state(model, state).items():
            getattr(data, name)[:] = values
        data.ctrl[:], data.qacc_warmstart[:] = controls, 0
        mujoco.mj_step(model, data, 10)
        return np.concatenate([getattr(data, name).ravel() for name in FIELDS])

    data.qvel[:] = random.normal(size=model.nv)
    state = np.concatenate([getattr(data, name).ravel() for name in FIELDS])
    for controls in random.uniform(-1, 1, (60, model.nu)):
        image, state = stepped(on_states(state), SIGNS * controls[SOURCES]), stepped(state, controls)
        worst = max(worst, np.abs(image - on_states(state)).max())
    return worst


def test_every_kind_of_joint_and_actuator_is_mirrored():
    rest = creature()
    mirror = mirror_of(rest)
    actuators = of_actuators(rest, mirror)
    assert (actuators.sources.tolist(), actuators.signs.tolist()) == (SOURCES, SIGNS)
    assert differences(rest, mirror) == []
    assert step_error(rest.model, state_map(rest, mirror)) < 1e-7


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"gear": 2.2}, "gear of actuators number 1 and number 3: 2.2 and 2"),
        ({"shin_y": 0.21}, "position of geoms left_foot and right_foot: off by 10 mm"),
        ({"knee_tilt": 0.035}, "axis of joints left_knee and right_knee: off by 2°"),
        ({"knee_limit": 55}, "range of joints left_knee and right_knee"),
        ({"foot_radius": 0.042}, "size of geoms left_foot and right_foot: 0.042 and 0.04"),
        ({"trunk_y": 0.004, "trunk_yaw": 1}, "orientation of geom number 2: off by 2°"),
        ({"nose_y": 0.02}, "position of site nose: off by 40 mm"),
        ({"density": 10}, "axes of inertia of bodies left and right"),
        ({"wind": 0.05}, "wind: (1, 0.05, 0), and in the image (1, -0.05, 0)"),
        ({"extra": '<body name="camera" pos="0 0.1 0"><geom size="0.03" contype="0"/></body>'}, "of body camera"),
    ],
)
def test_a_slight_difference_is_named_and_symmetrised_away(change, named):
    rest = creature(**change)
    mirror, before = mirror_of(rest), copy.copy(rest.model)
    found = differences(rest, mirror)
    assert any(named in own.description for own in found), found
    assert all(own.is_slight for own in found)
    if "knee_limit" not in change:  # which these steps do not reach
        assert step_error(rest.model, state_map(rest, mirror)) > 1e-5
    even = symmetrised(rest, mirror)
    assert differences(RestPose(even), mirror) == []
    assert step_error(even, state_map(rest, mirror)) < 1e-6
    assert rest.model.__getstate__() == before.__getstate__()


@pytest.mark.parametrize(
    "change",
    [
        {"gear": 4},
        {"shin_y": 0.3},
        {"knee_limit": 20},
        {"foot_radius": 0.06},
        {"extra": '<geom size=".01" pos="0 1 0"/>'},
    ],
)
def test_a_gross_difference_is_not_slight(change):
    rest = creature(**change)
    assert not differences(rest, mirror_of(rest))[0].is_slight


@pytest.mark.parametrize(
    ("name", "exact", "slight"),
    [
        ("ant.xml", 8, 8),
        ("walker2d_v5.xml", 2, 2),
        ("walker2d.xml", 1, 2),
        ("humanoid.xml", 1, 2),
        ("hopper.xml", 1, 1),
    ],
)
def test_the_number_of_ways_to_move_the_actuators(name, exact, slight):
    rest, found = gymnasium_model(name), {"exact": set(), "slight": set()}
    for matching in matchings(rest):
        differing, actuators = differences(rest, matching), of_actuators(rest, matching)
        if all(own.is_slight for own in differing):
            for kind in ["slight"] if differing else found:
                found[kind].add((*actuators.sources, *actuators.signs))
    assert (len(found["exact"]), len(found["slight"])) == (exact, slight)


def test_three_legs_are_symmetrised_together():
    legs = "".join(
        f'<body euler="0 0 {120 * n}"><joint axis="0 1 0" damping="{n + 1}"/><geom size=".1" pos="1 0 0"/></body>'
        for n in range(3)
    )
    model = mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody><body><joint/><geom size='.3'/>{legs}</body></worldbody></mujoco>"
    )
    rest = RestPose(model)
    turn = next(own for own in matchings(rest) if own.joint_sources.tolist() == [0, 2, 3, 1])
    np.testing.assert_allclose(symmetrised(rest, turn).dof_damping, [0, 2, 2, 2])
