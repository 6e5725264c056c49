"""Blocks whose joints, actions and feet come from a MuJoCo model, and the built-in symmetries of other simulators."""

import contextlib

import mujoco
import numpy as np
import pytest

import equijax as ej
from commands import equijax
from robot_maps import SWIMMER, VECTOR, ant, humanoid
from robot_maps import WALKER as WALKER_MAPS

# The right hip and its motor run backwards, and the actuators are in another order than the joints.
BIPED = """
<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <body name="trunk" pos="0 0 1" euler="0 0 {heading}">
      <freejoint/><geom type="box" size="0.2 0.1 0.1" pos="0.1 0 0"/>
      <body name="left" pos="0 0.15 0">
        <joint name="left_roll" axis="1 0 0"/><joint name="left_pitch" axis="0 1 0"/>
        <geom type="capsule" size="0.04" fromto="0 0 0 0.1 0 -0.5"/>
        <site name="left_toe" pos="0.2 0 -0.5"/><site name="left_heel" pos="0 0 -0.5"/>
      </body>
      <body name="tail" pos="-0.2 0 0"><joint name="wag" axis="0 0 1"/><geom size="0.05" pos="-0.1 0 0"/></body>
      <body name="right" pos="0 {right_y} 0">
        <joint name="right_roll" axis="1 0 0"/><joint name="right_pitch" axis="0 -1 0" ref="{ref}"/>
        <geom type="capsule" size="0.04" fromto="0 0 0 0.1 0 -0.5"/>
        <site name="right_toe" pos="0.2 0 -0.5"/><site name="right_heel" pos="0 0 -0.5"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="lp" joint="left_pitch"/><motor name="rp" joint="right_pitch" gear="-1"/>
    <motor name="lr" joint="left_roll"/><motor name="rr" joint="right_roll"/>{extra}
  </actuator>
  <keyframe>
    <key name="crouch" qpos="0 0 1 1 0 0 0  0.1 0.4 0 -0.1 -0.4"/>
    <key name="stride" qpos="0 0 1 1 0 0 0  0 0.4 0 0 0.4"/>
  </keyframe>
</mujoco>
"""
WALKER = 'blocks = [{ block = "scalar", count = 2 }, "joints", { block = "scalar", count = 3 }, "joints"]\n'
WALKER += f"joints = {[f'{part}{side}_joint' for side in ('', '_left') for part in ('thigh', 'leg', 'foot')]}\n"


def biped(heading=0, right_y=-0.15, ref=0, extra=""):
    return mujoco.MjModel.from_xml_string(BIPED.format(heading=heading, right_y=right_y, ref=ref, extra=extra))


def image_of_counting(rep):
    return rep.act(1, np.arange(1, rep.dim + 1)).tolist()


@pytest.mark.parametrize("heading", [0, np.pi / 2])
def test_joints_actions_and_feet_each_keep_their_own_order(heading):
    feet = ["left_toe", "left_heel", "right_heel", "right_toe"]
    symmetry = ej.symmetry_from_blocks(
        {"q": ["joints"], "f": ["feet"]}, biped(heading), feet=feet, default_pose="crouch"
    )
    assert image_of_counting(symmetry.obs["q"]) == [-4, -5, -3, -1, -2]
    assert image_of_counting(symmetry.obs["f"]) == [4, 3, 2, 1]
    assert image_of_counting(symmetry.action) == [2, 1, -4, -3]


def test_names_choose_the_parts_and_their_order():
    names = {"joints": ["wag", "right_roll", "left_roll"], "actions": ["rr", "lr"], "feet": ["left", "right"]}
    symmetry = ej.symmetry_from_blocks(["joints", "feet"], biped(), **names)
    assert image_of_counting(symmetry.obs) == [-1, -3, -2, 5, 4] and image_of_counting(symmetry.action) == [-2, -1]


def test_joints_that_count_from_different_angles_need_a_default_pose():
    with pytest.raises(ej.InputError, match="The pose with all joints at 0 is not symmetric"):
        ej.symmetry_from_blocks(["joints"], biped(ref=0.3))
    assert ej.symmetry_from_blocks(["joints"], biped(ref=0.3), default_pose=[0, 0.1, 0, 0, 0.2]).group.order == 2


@pytest.mark.parametrize(
    ("model", "names", "message"),
    [
        ({}, {"default_pose": "stride"}, "joint left_pitch is at 0.4 in it, and at -0.4 in its mirror image"),
        ({}, {"default_pose": "home"}, "Unknown keyframe 'home'"),
        ({}, {"default_pose": [0, 0]}, "one for each of the 5 joints"),
        ({}, {"joints": ["left_roll"]}, "not its counterpart, right_roll"),
        ({}, {"feet": ["left_toe", "left_heel", "right_toe"]}, "feet lists left_heel, but not its counterpart"),
        ({}, {"feet": ["left_tow"]}, "Did you mean 'left_toe'"),
        ({}, {"feet": 2}, "feet must be a list of names"),
        ({}, {"actions": ["lp", "lp"]}, "lists lp twice"),
        ({"extra": '<position name="lone" joint="left_roll"/>'}, {}, "Actuator lone has no counterpart"),
        ({"right_y": -2}, {}, "not its own image"),
    ],
)
def test_a_fault_is_named(model, names, message):
    with pytest.raises(ej.InputError, match=message):
        ej.symmetry_from_blocks(["joints"], biped(**model), **names)


def test_a_missing_or_broken_model_is_named(tmp_path):
    with pytest.raises(ej.InputError, match="There is no model at"):
        ej.symmetry_from_blocks(["joints"], tmp_path / "robot.xml")
    (tmp_path / "robot.xml").write_text("<mujoco><bodies/></mujoco>")
    with pytest.raises(ej.InputError, match="MuJoCo cannot load"):
        ej.symmetry_from_blocks(["joints"], tmp_path / "robot.xml")


def test_gymnasium_supplies_its_own_model(tmp_path):
    (tmp_path / "walker.toml").write_text(WALKER)
    symmetry = ej.read_symmetry(tmp_path / "walker.toml", *ej.make_env("gymnasium/Walker2d-v5"))
    assert image_of_counting(symmetry.obs) == [1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11, 15, 16, 17, 12, 13, 14]
    assert image_of_counting(symmetry.action) == [4, 5, 6, 1, 2, 3]


def test_a_run_needs_neither_its_file_nor_its_model_again(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "arm.xml").write_text(
        '<mujoco><worldbody><body><joint name="hinge" axis="1 0 0"/><geom size="0.1" pos="0 0 -1"/></body></worldbody>'
        '<actuator><motor joint="hinge"/></actuator></mujoco>'
    )
    (folder / "arm.toml").write_text('model = "arm.xml"\nblocks = ["scalar", "odd_scalar", "joints"]')
    flags = ("--env", "Pendulum-v1", "--approximate", "--hidden", 2, "--seeds", 1, "--steps", 128)
    assert equijax("train", *flags, "--symmetry", "files/arm.toml", "--out", "run", cwd=tmp_path).returncode == 0
    for file in folder.iterdir():
        file.unlink()
    resumed = equijax("train", "--resume", "../run", cwd=folder)
    assert resumed.returncode == 0, resumed.stderr
    kept = ej.read_symmetry(tmp_path / "run" / "run_symmetry.toml", *ej.make_env("Pendulum-v1"))
    assert kept == ej.symmetry_of("Pendulum-v1")


@pytest.mark.parametrize("name", ["gymnasium/CartPole-v1", "gymnasium/Acrobot-v1", "gymnasium/Pendulum-v1"])
def test_classic_control_has_its_mirror_in_gymnasium_too(name):
    assert ej.check_symmetry(*ej.make_env(name), ej.symmetry_of(name)).verdict == "pass"


@pytest.mark.parametrize(
    ("task", "maps"),
    [
        ("Ant-v5", ant(VECTOR, [3, 2, 1, 0], 1)),
        ("Walker2d-v5", WALKER_MAPS),
        ("Swimmer-v5", SWIMMER),
        ("Humanoid-v5", humanoid()),
    ],
)
def test_the_built_in_mirrors_are_the_checked_ones_and_envpool_observes_what_gymnasium_does(task, maps):
    symmetry = ej.symmetry_of(f"envpool/{task}")
    assert np.array_equal(symmetry.obs.matrices[1], maps[0]) and np.array_equal(symmetry.action.matrices[1], maps[1])

    # Without noise in the resets, both simulators play nearly the same episode.
    episodes, rows = [], np.arange(1)
    for simulator in ("gymnasium", "envpool"):
        with contextlib.closing(ej.make_env(f"{simulator}/{task}", ["reset_noise_scale=0"])[0].open(rows)) as batch:
            batch.reset(rows)
            actions = np.random.default_rng(0).uniform(-0.4, 0.4, (10, 1, symmetry.action.dim))
            episodes.append([np.append(*batch.step(rows, own)[:2]) for own in actions])
    np.testing.assert_allclose(*episodes, atol=0.06, rtol=0.02)
