"""A model's physical parameters, each with the way in which a matching moves it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from equijax.symmetry.robots import counterparts
from equijax.symmetry.robots.counterparts import Counterparts
from equijax.symmetry.robots.matching import Matching
from equijax.symmetry.robots.rest_pose import BOX, CAPSULE, CYLINDER, FREE, HINGE, PLANE, SLIDE, SPHERE, RestPose

# The most by which two counterparts differ in a slightly lopsided model.
_LENGTH = 0.05  # of the robot's size
_ANGLE = 0.2  # radians
_SHARE = 0.2  # of the larger mass, gear or gain
_FRICTION = 2 / 3  # of the larger coefficient, which is a factor of three

_PASSIVE = {
    "joint": ["jnt_stiffness", "jnt_margin", "jnt_solref", "jnt_solimp"],
    "dof": ["dof_armature", "dof_damping", "dof_frictionloss"],
    "geom": ["geom_margin", "geom_gap", "geom_solref", "geom_solimp"],
    "pair": ["pair_margin", "pair_gap", "pair_solref", "pair_solimp"],
    "tendon": ["tendon_stiffness", "tendon_damping", "tendon_frictionloss", "tendon_armature"],
    "actuator": ["actuator_dynprm"],
}
"""These may be 0 on one side, so no ratio says whether they differ slightly. Their effect on a step has to."""


@dataclass(frozen=True)
class Parameter:
    """One quantity of every part of a kind, such as the mass of each body.

    Attributes:
        field: The array of `MjModel` that holds it. Places and directions are in world coordinates here, at rest.
        kind: "body", "joint", "dof", "geom", "site", "pair", "tendon", "actuator" or "option".
        values: (parts, ...).
        sources: (parts,): the counterpart of each part.
        image: From values to the values that the parts have in the model's image.
        scale: What a difference is measured against, for all parts or for each. By default, the larger of the two.
        slight: The largest difference that is slight, in units of `scale`.
        is_marker: Whether it only marks a place, which matters if a sensor, a tendon or the task refers to it.
    """

    field: str
    kind: str
    values: np.ndarray
    sources: np.ndarray
    image: Callable[[np.ndarray], np.ndarray]
    scale: Any = None
    slight: float = np.inf
    is_marker: bool = False


def parameters(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    for of_kind in (_of_bodies, _of_joints, _of_geoms, _of_tendons, _of_actuators):
        yield from of_kind(rest, matching)
    turn, options = matching.world.turn, rest.model.opt
    for field in ("gravity", "wind"):
        vector = getattr(options, field)[None]
        yield Parameter(field, "option", vector, np.zeros(1, int), lambda x: x @ turn.T, slight=_ANGLE)


def _plain(rest: RestPose, field: str, kind: str, sources: np.ndarray, slight: float = np.inf) -> Parameter:
    """A number that a part hands to its counterpart unchanged."""
    return Parameter(field, kind, getattr(rest.model, field), sources, lambda x: x[sources], slight=slight)


def _passive(rest: RestPose, kind: str, sources: np.ndarray) -> list[Parameter]:
    return [_plain(rest, field, kind, sources) for field in _PASSIVE[kind]]


def _moving_points(matching: Matching, bodies: np.ndarray, parts: Counterparts) -> Callable[[np.ndarray], np.ndarray]:
    """The image of one point for each part. That of an unmatched part stays."""
    turns, shifts = matching.turns[bodies], matching.shifts[bodies]
    return lambda x: np.where(parts.matched[:, None], np.einsum("nij,nj->ni", turns, x[parts.sources]) + shifts, x)


def _moving_ranges(parts: Counterparts, offsets: Any = 0) -> Callable[[np.ndarray], np.ndarray]:
    """The image of (parts, 2) bounds, of which a negative sign swaps the ends."""
    signs, offsets = parts.signs[:, None], np.reshape(offsets, (-1, 1))
    return lambda x: np.where(parts.matched[:, None], np.sort(signs * x[parts.sources] + offsets), x)


def _relabelling(moved: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(parts, 3, 3): the exchanges and reversals of the moved axes that bring them nearest to those of `frames`."""
    relabel = np.zeros(frames.shape)
    for own, overlap in zip(relabel, moved.transpose(0, 2, 1) @ frames, strict=True):
        order = linear_sum_assignment(np.abs(overlap) + 1e-9 * np.eye(3), maximize=True)
        own[order] = np.where(overlap[order] < 0, -1, 1)
    return relabel


def _limited(parts: Counterparts, is_limited: np.ndarray) -> Counterparts:
    return parts._replace(matched=parts.matched & (is_limited | is_limited[parts.sources]).astype(bool))


def _of_bodies(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    model, data, bodies = rest.model, rest.data, counterparts.of_bodies(rest, matching)
    sources, turns, everyone = bodies.sources, matching.turns, np.arange(model.nbody)
    moves = (rest.link > 0) & (model.body_mocapid[rest.link] < 0)
    # A body that has no counterpart is matched with nothing, so its mass is what differs.
    mass, link_mass, kept = model.body_mass * moves, rest.link_mass[rest.link], bodies.matched
    yield Parameter("body_mass", "body", mass, sources, lambda x: x[sources] * kept, link_mass, _SHARE)
    centres = _moving_points(matching, everyone, bodies._replace(matched=kept & (mass + mass[sources] > 0)))
    reach = rest.size * link_mass / np.maximum(mass, mass[sources]).clip(1e-12)
    yield Parameter("body_ipos", "body", data.xipos, sources, centres, reach, _LENGTH)

    def turned(tensors: np.ndarray) -> np.ndarray:
        return turns @ tensors[sources] @ turns.transpose(0, 2, 1) * kept[:, None, None]

    axes, moments = data.ximat.reshape(-1, 3, 3), model.body_inertia * moves[:, None]
    of_link = np.bincount(rest.link, moments.max(axis=1), model.nbody)[rest.link]
    tensors = axes * moments[:, None] @ axes.transpose(0, 2, 1)
    yield Parameter("body_inertia", "body", tensors, sources, turned, of_link, 2 * _SHARE)
    if model.opt.density > 0:
        # Drag acts on a box along the axes of inertia, which for a round body are an arbitrary choice.
        axes = axes * (kept & (mass > 0))[:, None, None]
        relabel = _relabelling(turns @ axes[sources], axes)
        yield Parameter("body_iquat", "body", axes, sources, lambda x: turns @ x[sources] @ relabel, 1)
    yield _plain(rest, "body_gravcomp", "body", sources, _SHARE)

    # Where a file puts a body's origin is arbitrary, so one that lands far from its counterpart's stays there.
    near = np.linalg.norm(_moving_points(matching, everyone, bodies)(data.xpos) - data.xpos, axis=1)
    near = kept & (near < _LENGTH * rest.size)
    origins = _moving_points(matching, everyone, bodies._replace(matched=near & near[sources]))
    yield Parameter("body_pos", "body", data.xpos, sources, origins, rest.size, is_marker=True)
    sites = counterparts.of_sites(rest, matching)
    places = _moving_points(matching, model.site_bodyid, sites)
    yield Parameter("site_pos", "site", data.site_xpos, sites.sources, places, rest.size, is_marker=True)


def _of_joints(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    model, sources, signs = rest.model, matching.joint_sources, matching.joint_signs
    types, bodies, offsets = model.jnt_type, model.jnt_bodyid, matching.joint_offsets
    joints = Counterparts(sources, signs, types >= SLIDE)
    anchors = _moving_points(matching, bodies, joints._replace(matched=(types != FREE) & (types != SLIDE)))
    gaps = anchors(rest.anchors) - rest.anchors
    # A hinge is the same wherever along its axis it is anchored.
    is_same = (types == HINGE) & (np.abs(np.cross(gaps, rest.data.xaxis)).max(axis=1, initial=0) < 1e-9)
    yield Parameter("jnt_pos", "joint", rest.anchors, sources, anchors, np.where(is_same, np.inf, rest.size), _LENGTH)

    after_hinge = [HINGE in types[model.body_jntadr[body] : joint + 1] for joint, body in enumerate(bodies)]
    turns = matching.turns[np.where(after_hinge, bodies, model.body_parentid[bodies])]
    turns = turns * (signs * np.where(types == HINGE, np.linalg.det(turns), 1))[:, None, None]
    axes = rest.data.xaxis * joints.matched[:, None]
    yield Parameter("jnt_axis", "joint", axes, sources, lambda x: np.einsum("nij,nj->ni", turns, x[sources]), 1, _ANGLE)

    units = np.where(types == SLIDE, rest.size * _LENGTH / _ANGLE, 1)
    ranges = _moving_ranges(_limited(joints, model.jnt_limited), offsets)
    yield Parameter("jnt_range", "joint", model.jnt_range, sources, ranges, units, _ANGLE)
    forces = _moving_ranges(_limited(joints, model.jnt_actfrclimited))
    yield Parameter("jnt_actfrcrange", "joint", model.jnt_actfrcrange, sources, forces, slight=_SHARE)
    springs, slack = _limited(joints, model.jnt_stiffness > 0).matched, model.qpos_spring[model.jnt_qposadr]
    yield Parameter(
        "qpos_spring", "joint", slack, sources, lambda x: np.where(springs, signs * x[sources] + offsets, x), units
    )
    yield from _passive(rest, "joint", sources)
    starts = model.jnt_dofadr
    yield from _passive(rest, "dof", np.arange(model.nv) + (starts[sources] - starts)[model.dof_jntid])


def _of_geoms(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    model, geoms = rest.model, counterparts.of_geoms(rest, matching)
    sources, types = geoms.sources, model.geom_type
    centres = _moving_points(matching, model.geom_bodyid, geoms._replace(matched=geoms.matched & (types != PLANE)))
    yield Parameter("geom_pos", "geom", rest.geom_centres, sources, centres, rest.size, _LENGTH)

    # A shape looks the same with its axes reversed or, for a box, exchanged. A round one has only one axis that counts.
    is_round = np.isin(types, [PLANE, SPHERE, CAPSULE, CYLINDER])
    # The compiler chooses the axes of a mesh, and for a nearly round one it may choose any.
    has_axes = geoms.matched & (types != SPHERE) & (types <= BOX)
    counts = np.where(is_round[:, None], [0, 0, 1], 1) * has_axes[:, None]
    frames, turns = rest.geom_frames * counts[:, None], matching.turns[model.geom_bodyid]
    relabel = _relabelling(turns @ frames[sources], frames)
    yield Parameter("geom_quat", "geom", frames, sources, lambda x: turns @ x[sources] @ relabel, 1, _ANGLE)
    sizes, order = model.geom_size * (types != PLANE)[:, None], np.abs(relabel)
    yield Parameter(
        "geom_size", "geom", sizes, sources, lambda x: np.einsum("ni,nij->nj", x[sources], order), slight=_SHARE
    )
    yield _plain(rest, "geom_friction", "geom", sources, _FRICTION)
    yield from _passive(rest, "geom", sources)
    pairs = counterparts.of_contact_pairs(rest, matching).sources
    yield _plain(rest, "pair_friction", "pair", pairs, _FRICTION)
    yield from _passive(rest, "pair", pairs)


def _of_tendons(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    model, tendons = rest.model, counterparts.of_tendons(rest, matching)
    for field, counts in (("tendon_range", model.tendon_limited), ("tendon_lengthspring", model.tendon_stiffness > 0)):
        image = _moving_ranges(_limited(tendons, counts))
        yield Parameter(field, "tendon", getattr(model, field), tendons.sources, image, slight=_SHARE)
    yield from _passive(rest, "tendon", tendons.sources)


def _of_actuators(rest: RestPose, matching: Matching) -> Iterator[Parameter]:
    model, actuators = rest.model, counterparts.of_actuators(rest, matching)
    sources, signs = actuators.sources, actuators.signs
    gears = np.linalg.norm(model.actuator_gear, axis=1)
    yield Parameter("actuator_gear", "actuator", gears, sources, lambda x: x[sources], slight=_SHARE)
    yield _plain(rest, "actuator_gainprm", "actuator", sources, _SHARE)
    # Only the constant term of a bias is a force. The others multiply a length and a speed, which change sign too.
    terms = np.where(np.arange(model.actuator_biasprm.shape[1]) == 0, signs[:, None], 1)
    yield Parameter(
        "actuator_biasprm", "actuator", model.actuator_biasprm, sources, lambda x: terms * x[sources], slight=_SHARE
    )
    for name in ("ctrl", "force", "act"):
        field, is_limited = f"actuator_{name}range", getattr(model, f"actuator_{name}limited")
        if len(is_limited) == len(sources):  # an actuator may have several controls, which only steps can compare
            image = _moving_ranges(_limited(actuators, is_limited))
            yield Parameter(field, "actuator", getattr(model, field), sources, image, slight=_SHARE)
    yield from _passive(rest, "actuator", sources)
