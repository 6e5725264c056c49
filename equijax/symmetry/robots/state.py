"""MuJoCo's state as one vector, and what a matching does to it."""

from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from equijax.symmetry.affine_map import AffineMap
from equijax.symmetry.robots.counterparts import of_actuators
from equijax.symmetry.robots.matching import Matching
from equijax.symmetry.robots.rest_pose import BALL, FREE, RestPose

FIELDS = ("qpos", "qvel", "act", "mocap_pos", "mocap_quat")
"""The arrays of `MjData` that make up a state, in order."""


def split_state(model: mujoco.MjModel, state: Any) -> dict[str, Any]:
    """The fields of one state, in the shapes that `MjData` has them in."""
    shapes = [(model.nq,), (model.nv,), (model.na,), (model.nmocap, 3), (model.nmocap, 4)]
    ends = np.cumsum([0, *map(np.prod, shapes)])
    return {name: state[ends[n] : ends[n + 1]].reshape(shapes[n]) for n, name in enumerate(FIELDS)}


def state_map(rest: RestPose, matching: Matching, quaternion_sign: int = 1) -> AffineMap:
    """The map from a state to its image.

    A quaternion and its negative are one orientation. With `quaternion_sign` 1, a floating body's image at rest has
    the quaternion that is nearer to its own, and with -1 it has the other.
    """
    model, world = rest.model, matching.world
    size = model.nq + model.nv + model.na + 7 * model.nmocap
    matrix, offset, places = np.zeros((size, size)), np.zeros(size), split_state(model, np.arange(size))
    handedness = np.sign(np.linalg.det(world.turn))

    def put(target: int, source: int, block: Any, shift: Any = 0) -> None:
        count = len(np.atleast_2d(block))
        matrix[target : target + count, source : source + count], offset[target : target + count] = block, shift

    def local_turn(body: int) -> np.ndarray:
        """From the axes of the body's source to its own, for angular velocities."""
        return handedness * rest.frames[body].T @ matching.turns[body] @ rest.frames[matching.link_sources[body]]

    def on_orientation(body: int) -> np.ndarray:
        block = _between(handedness * world.turn, local_turn(body).T)
        nearness = rest.data.xquat[body] @ block @ rest.data.xquat[matching.link_sources[body]]
        return quaternion_sign * (-block if nearness < -1e-9 else block)

    for joint, source in enumerate(matching.joint_sources):
        body, sign = model.jnt_bodyid[joint], matching.joint_signs[joint]
        positions, velocities = model.jnt_qposadr[[joint, source]], model.nq + model.jnt_dofadr[[joint, source]]
        if model.jnt_type[joint] == FREE:
            put(positions[0], positions[1], *world)
            put(positions[0] + 3, positions[1] + 3, on_orientation(body))
            put(velocities[0], velocities[1], world.turn)
            put(velocities[0] + 3, velocities[1] + 3, local_turn(body))
        elif model.jnt_type[joint] == BALL:
            put(positions[0], positions[1], 1)
            put(positions[0] + 1, positions[1] + 1, local_turn(body))
            put(velocities[0], velocities[1], local_turn(body))
        else:
            put(positions[0], positions[1], sign, matching.joint_offsets[joint])
            put(velocities[0], velocities[1], sign)
    if model.na:
        actuators = of_actuators(rest, matching)
        for actuator in np.flatnonzero(model.actuator_actnum):
            target, source = places["act"][model.actuator_actadr[[actuator, actuators.sources[actuator]]]]
            put(target, source, actuators.signs[actuator] * np.eye(model.actuator_actnum[actuator]))
    for body in np.flatnonzero(model.body_mocapid >= 0).tolist():
        target, source = model.body_mocapid[[body, matching.link_sources[body]]]
        put(places["mocap_pos"][target, 0], places["mocap_pos"][source, 0], *world)
        put(places["mocap_quat"][target, 0], places["mocap_quat"][source, 0], on_orientation(body))
    return AffineMap(matrix, offset)


def quaternion_of(rotation: np.ndarray) -> np.ndarray:
    """In MuJoCo's order, with the scalar first."""
    return np.roll(Rotation.from_matrix(rotation).as_quat(), 1, axis=-1)


def _between(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The (4, 4) matrix that takes the quaternion of a rotation X to that of left @ X @ right."""
    columns, half = np.zeros((4, 4)), np.zeros(4)
    for column, unit in zip(columns, np.eye(4), strict=True):
        mujoco.mju_mulQuat(half, quaternion_of(left), unit)
        mujoco.mju_mulQuat(column, half, quaternion_of(right))
    return columns.T
