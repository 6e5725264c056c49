"""States and models that bring to life the features that random play leaves constant."""

import copy

import mujoco
import numpy as np

from equijax.symmetry.physics.simulator import NO_RESET, Script
from equijax.symmetry.robots.rest_pose import BALL, FREE, HINGE, RestPose

_OVERSHOOT = 0.1
"""How far joints go beyond each end of their range, as a share of it, so that their limits push back."""


def contorted(rest: RestPose, script: Script, count: int, random: np.random.Generator) -> Script:
    """Steps of random play, but from poses in which any body may touch the ground and any joint be at its limit."""
    model, rows = rest.model, random.integers(len(script.states), size=count)
    states = script.states[rows]
    for joint, (kind, place) in enumerate(zip(model.jnt_type, model.jnt_qposadr, strict=True)):
        if kind in (FREE, BALL):
            quaternions, first = random.normal(size=(count, 4)), place + 3 * (kind == FREE)
            states[:, first : first + 4] = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
            if kind == FREE:
                states[:, place + 2] *= random.random(count) ** 2
        elif model.jnt_limited[joint]:
            low, high = model.jnt_range[joint]
            states[:, place] = low + (high - low) * random.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, count)
        else:
            states[:, place] += random.uniform(-1, 1, count) * (np.pi if kind == HINGE else rest.size / 2)
    states[:, model.nq : model.nq + model.nv] += random.normal(size=(count, model.nv))
    return Script(states, script.actions[rows], np.full(count, NO_RESET))


def telling_copy(model: mujoco.MjModel, factors: np.ndarray) -> mujoco.MjModel:
    """A copy with each body's mass multiplied, so that an observed mass shows whose it is.

    Its steps are so short that a body which starts in the ground still touches it when the step is observed. Its
    contacts are so soft that the deepest does not lift the others off.
    """
    model = copy.copy(model)
    model.opt.timestep /= 100
    model.geom_solimp[:, :2] = model.pair_solimp[:, :2] = 1e-3
    model.body_mass[:] *= factors
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model
