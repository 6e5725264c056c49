"""Where MuJoCo's contacts are not symmetric even though the model is, and a copy of the model for which they are."""

import copy

import mujoco
import numpy as np

from equijax.symmetry.robots.rest_pose import CAPSULE, HFIELD, PLANE, SPHERE, RestPose


def has_uneven_contacts(rest: RestPose, model: mujoco.MjModel, on_velocities: np.ndarray) -> bool:
    """For a variant of the model at rest, under a map with this matrix on `qvel`.

    Shapes with edges touch in points that depend on the order of their vertices. A pyramid of friction stands along
    the world's axes, which only flips and quarter turns keep.
    """
    is_askew = model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL and not np.allclose(
        on_velocities, on_velocities.round()
    )
    return bool(_has_edges(rest, model).any() or (is_askew and rest.collides.any()))


def rounded(rest: RestPose, model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy with a sphere inside each shape that has edges, a plane for any terrain, and round cones of friction."""
    model, edged = copy.copy(model), _has_edges(rest, model)
    is_terrain = model.geom_type[edged] == HFIELD
    model.geom_size[edged, 0] = np.where(model.geom_size > 0, model.geom_size, np.inf)[edged].min(axis=1)
    model.geom_type[edged], model.geom_dataid[edged] = np.where(is_terrain, PLANE, SPHERE), -1
    model.geom_rbound[edged] = np.where(is_terrain, 0, model.geom_size[edged, 0])
    model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # its bounding volumes hold the old shapes
    return model


def _has_edges(rest: RestPose, model: mujoco.MjModel) -> np.ndarray:
    return rest.collides & ~np.isin(model.geom_type, [PLANE, SPHERE, CAPSULE])
