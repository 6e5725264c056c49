"""A MuJoCo model as it stands in its file, in world coordinates."""

import mujoco
import numpy as np

FREE, BALL, SLIDE, HINGE = range(4)
"""The values of `jnt_type`."""
PLANE, HFIELD, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX = range(7)
"""The values of `geom_type`."""


class RestPose:
    """The model at `qpos0`. A link is a body that moves, together with the bodies that are welded to it.

    Attributes:
        link: (bodies,): the first body of each body's link. Link 0 is the world.
        frames: (bodies, 3, 3): each body's axes, as columns.
        centres, link_centres: (bodies, 3): the centre of mass of each body, and of the link that it is the first of.
        anchors: (joints, 3): a point on each joint's axis, chosen alike however the file places the joint.
        geom_centres: (geoms, 3). A plane has no centre, and takes its point nearest to the origin.
        collides: (geoms,): whether a geom can touch any other.
        size: The length of the largest robot, against which distances count as small or large.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        data = self.data
        mujoco.mj_kinematics(model, data)
        self.link = np.arange(model.nbody)
        for body in np.flatnonzero((model.body_jntnum == 0) & (model.body_mocapid < 0)):
            self.link[body] = self.link[model.body_parentid[body]]
        self.frames, self.geom_frames = data.xmat.reshape(-1, 3, 3), data.geom_xmat.reshape(-1, 3, 3)
        self.link_mass = np.bincount(self.link, model.body_mass, model.nbody)
        self.centres = np.where(model.body_mass[:, None] > 0, data.xipos, data.xpos)
        weights = model.body_mass + 1e-12
        members = (self.link == np.arange(model.nbody)[:, None]) * weights
        self.link_centres = members @ self.centres / members.sum(axis=1, keepdims=True).clip(1e-12)

        along = np.sum((self.link_centres[model.jnt_bodyid] - data.xanchor) * data.xaxis, axis=1)
        self.anchors = data.xanchor + ((model.jnt_type == HINGE) * along)[:, None] * data.xaxis
        normals = self.geom_frames[:, :, 2]
        nearest = normals * np.sum(normals * data.geom_xpos, axis=1, keepdims=True)
        self.geom_centres = np.where((model.geom_type == PLANE)[:, None], nearest, data.geom_xpos)

        links = self.link[model.geom_bodyid]
        touches = ((model.geom_contype[:, None] & model.geom_conaffinity) != 0) & (links[:, None] != links)
        self.collides = (touches | touches.T).any(axis=1)
        self.collides[model.pair_geom1] = self.collides[model.pair_geom2] = True
        firsts = np.unique(self.link)[1:]
        self._children = [
            firsts[self.link[model.body_parentid[firsts]] == link].tolist() for link in range(model.nbody)
        ]
        self.size = max(map(self._length_of, self.children(0)), default=1.0) or 1.0

    def children(self, link: int) -> list[int]:
        """The links that hang on this one. Those of the world are the roots of the robots and of loose objects."""
        return self._children[link]

    def joints(self, link: int) -> np.ndarray:
        return np.flatnonzero(self.model.jnt_bodyid == link)

    def floats(self, link: int) -> bool:
        """Whether it can take any pose: it has a free joint, or is a mocap body."""
        return bool(self.model.body_mocapid[link] >= 0 or FREE in self.model.jnt_type[self.joints(link)])

    def _length_of(self, root: int) -> float:
        links = [root]
        for link in links:
            links += self.children(link)
        geoms = np.isin(self.link[self.model.geom_bodyid], links)
        centres, radii = self.data.geom_xpos[geoms], self.model.geom_rbound[geoms, None]
        return float(np.ptp(np.vstack([self.link_centres[links], centres - radii, centres + radii]), axis=0).max())
