"""The maps on actuators whose gear is a vector, against MuJoCo's accelerations, and models that only look symmetric."""

import mujoco
import numpy as np
import pytest

import equijax as ej
from equijax.symmetry.discovery.in_model.actuator_maps import actuator_maps

ROBOT = """
<mujoco><worldbody><body pos="0 0 1"><freejoint name="root"/><geom size="0.1"/><site name="middle" euler="0 0 90"/>
{parts}</body></worldbody><actuator>{actuators}</actuator>{more}</mujoco>
"""
CORNERS = "".join(f'<site name="s{n}" pos="{xy} 0"/>' for n, xy in enumerate(["1 1", "-1 1", "-1 -1", "1 -1"]))
AXES = [" ".join(map(str, row)) for row in np.eye(6, dtype=int)]


def legs(left='axis="1 0 0"', right=None):
    return "".join(
        f'<body pos="0 {y} 0"><joint name="{name}" {joint}/><geom size="0.05" pos="0.3 0 -0.5"/></body>'
        for name, y, joint in (("l", 0.15, left), ("r", -0.15, right or left))
    )


def rotors(*spins):
    return "".join(f'<motor site="s{n}" gear="0 0 1 0 0 {0.02 * spin}"/>' for n, spin in enumerate(spins))


def model_of(parts, actuators, more=""):
    return mujoco.MjModel.from_xml_string(ROBOT.format(parts=parts, actuators=actuators, more=more))


def accelerations(model, action):
    data = mujoco.MjData(model)
    data.ctrl[:] = action
    mujoco.mj_forward(model, data)
    return data.qacc[:6]


@pytest.mark.parametrize(
    ("parts", "actuators"),
    [
        (legs('type="ball"'), "".join(f'<motor joint="{side}" gear="{gear}"/>' for side in "lr" for gear in AXES[:3])),
        (legs(), "".join(f'<motor site="middle" gear="{gear}"/>' for gear in AXES)),
        (legs(), "".join(f'<motor joint="root" gear="{gear}"/>' for gear in AXES)),
        (CORNERS, rotors(1, -1, 1, -1)),
    ],
)
def test_the_mirrored_action_gives_the_mirrored_acceleration(parts, actuators):
    model = model_of(parts, actuators)
    mirror, action = actuator_maps(model).generators[0].matrix, np.random.default_rng(0).normal(size=model.nu)
    np.testing.assert_allclose(
        accelerations(model, mirror @ action), accelerations(model, action) * ([1, -1] * 3), atol=1e-9
    )
    np.testing.assert_array_equal(ej.symmetry_from_blocks(["actions"], model).action.matrices[1], mirror)


@pytest.mark.parametrize(("spins", "orders"), [((1, -1, 1, -1), [2, 2]), ((1, 1, 1, 1), [4])])
def test_a_quadrotor_has_only_the_maps_that_keep_its_spins(spins, orders):
    matrices = [own.matrix for own in actuator_maps(model_of(CORNERS, rotors(*spins))).generators]
    assert ej.Group.from_matrices(matrices).order == 4
    assert max(ej.Group.from_matrices([own]).order for own in matrices) == max(orders)


MOTORS = '<motor joint="l" {0}/><motor joint="r" {0}/>'


@pytest.mark.parametrize(
    ("parts", "actuators", "more", "message"),
    [
        (legs(), MOTORS.format('ctrlrange="0 1"'), "", r"ctrlrange .* whose image is \(-1, 0\)"),
        (legs('axis="1 0 0" range="0 60"'), MOTORS.format(""), "", "range of joints l and r"),
        (legs(), '<position joint="l" kp="5"/><velocity joint="r" kv="5"/>', "", "biasprm"),
        (legs(), MOTORS.format(""), '<equality><joint joint1="l"/></equality>', "equality number 0 has no counterpart"),
        (
            legs('axis="0 1 0" ref="30"', 'axis="0 1 0"'),
            '<position joint="l"/><position joint="r"/>',
            "",
            "not symmetric",
        ),
    ],
)
def test_unlike_sides_give_no_mirror(parts, actuators, more, message):
    model = model_of(parts, actuators, more)
    assert not actuator_maps(model).generators
    with pytest.raises(ej.InputError, match=message):
        ej.symmetry_from_blocks(["joints"], model)


def test_actions_without_any_width_are_refused():
    from gymnasium.spaces import Box

    with pytest.raises(ej.InputError, match="give each actuator a ctrlrange"):
        ej.GaussianHead(Box(0, 0, (2,)))
