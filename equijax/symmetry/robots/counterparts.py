"""Which bodies, geoms, sites, tendons and actuators trade places, once the links and joints are matched."""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.optimize import linear_sum_assignment

from equijax.symmetry.robots.matching import FARTHEST, Matching
from equijax.symmetry.robots.rest_pose import BALL, FREE, PLANE, SLIDE, RestPose

_FARTHEST_SITE = 0.3
"""As a share of the robot's size. A sensor may sit well off the middle, and is twice as far from its image."""
_FARTHEST_LANDMARK = 0.03
"""A site that is fixed in the world may mark a goal, and is held to more."""
_LEAST_COSINE = 0.95


class Counterparts(NamedTuple):
    """In the image, part `i` has `signs[i]` times the value of part `sources[i]`.

    A part that has no counterpart is not `matched`, and is its own source.
    """

    sources: np.ndarray
    signs: np.ndarray
    matched: np.ndarray


def of_bodies(rest: RestPose, matching: Matching) -> Counterparts:
    bodies, mass = np.arange(rest.model.nbody), rest.model.body_mass
    unlike = np.abs(mass[:, None] - mass) / rest.link_mass[rest.link, None].clip(1e-12)
    distances = _distances(rest, matching, bodies, rest.centres)
    return _assigned(np.where(distances < 4 * FARTHEST, distances + unlike, np.inf))


def of_geoms(rest: RestPose, matching: Matching) -> Counterparts:
    """Only geoms that can collide are matched."""
    model, sizes = rest.model, np.sort(rest.model.geom_size) * (rest.model.geom_type != PLANE)[:, None]
    distances = _distances(rest, matching, model.geom_bodyid, rest.geom_centres)
    alike = (model.geom_type[:, None] == model.geom_type) & rest.collides[:, None] & rest.collides
    axes = rest.geom_frames[:, :, 2]
    # Among geoms with one centre, such as the bars of a cross, the direction decides.
    askew = 1 - np.abs(np.einsum("ai,aij,bj->ab", axes, matching.turns[model.geom_bodyid], axes))
    costs = distances + np.abs(sizes[:, None] - sizes).sum(axis=2) / rest.size + 1e-3 * askew
    return _assigned(np.where(alike & (distances < FARTHEST), costs, np.inf))


def of_sites(rest: RestPose, matching: Matching) -> Counterparts:
    bodies = rest.model.site_bodyid
    distances = _distances(rest, matching, bodies, rest.data.site_xpos)
    limits = np.where(rest.link[bodies] > 0, _FARTHEST_SITE, _FARTHEST_LANDMARK)
    return _assigned(np.where(distances < limits[:, None], distances, np.inf))


def of_contact_pairs(rest: RestPose, matching: Matching) -> Counterparts:
    ends = np.column_stack([rest.model.pair_geom1, rest.model.pair_geom2])
    wanted = np.sort(of_geoms(rest, matching).sources[ends])
    return _assigned(np.where((wanted[:, None] == np.sort(ends)).all(axis=2), 0, np.inf))


def of_tendons(rest: RestPose, matching: Matching) -> Counterparts:
    """A fixed tendon is known by its joints' coefficients, and a spatial one by the sites that it passes."""
    model = rest.model
    paths = np.zeros((model.ntendon, model.njnt + model.nsite))
    tendons = np.repeat(np.arange(model.ntendon), model.tendon_num)
    on_joint, on_site = model.wrap_type == mujoco.mjtWrap.mjWRAP_JOINT, model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE
    paths[tendons[on_joint], model.wrap_objid[on_joint]] = model.wrap_prm[on_joint]
    paths[tendons[on_site], model.njnt + model.wrap_objid[on_site]] = 1
    paths /= np.linalg.norm(paths, axis=1, keepdims=True).clip(1e-12)
    sources = np.append(matching.joint_sources, model.njnt + of_sites(rest, matching).sources)
    cosines = paths @ (paths[:, sources] * np.append(matching.joint_signs, np.ones(model.nsite))).T
    return _assigned(np.where(np.abs(cosines) > _LEAST_COSINE, 1 - np.abs(cosines), np.inf), np.sign(cosines))


def of_actuators(rest: RestPose, matching: Matching) -> Counterparts:
    """The signs are those of the actuators' forces, and so of their controls unless a gain is negative."""
    model, kinds = rest.model, mujoco.mjtTrn
    joints = Counterparts(matching.joint_sources, matching.joint_signs, model.jnt_type >= SLIDE)
    targets, gears = model.actuator_trnid[:, 0], model.actuator_gear[:, 0]
    wanted, signs = targets.copy(), np.ones(len(targets))
    for kind, parts in (
        (kinds.mjTRN_JOINT, joints),
        (kinds.mjTRN_JOINTINPARENT, joints),
        (kinds.mjTRN_TENDON, of_tendons(rest, matching)),
        (kinds.mjTRN_SITE, of_sites(rest, matching)),
        (kinds.mjTRN_BODY, of_bodies(rest, matching)),
    ):
        own = model.actuator_trntype == kind
        wanted[own], signs[own] = parts.sources[targets[own]], parts.signs[targets[own]]
    types = np.column_stack([getattr(model, f"actuator_{name}type") for name in ("trn", "dyn", "gain", "bias")])
    alike = (wanted[:, None] == targets) & (types[:, None] == types).all(axis=2)
    signs = signs[:, None] * np.where(gears[:, None] * gears < 0, -1, 1)
    # On a site, or on a ball or free joint, a gear is a force and a torque, which must turn into each other.
    bodies, wrenches = _wrenches(rest)
    turns, has_direction = matching.turns[bodies], np.abs(wrenches).sum(axis=(1, 2)) > 0
    handedness = np.column_stack([np.ones(len(turns)), np.linalg.det(turns)])
    cosines = np.einsum("aki,ak,aij,bkj->ab", wrenches, handedness, turns, wrenches)
    alike &= ~has_direction[:, None] | (np.abs(cosines) > _LEAST_COSINE)
    signs = np.where(has_direction[:, None], np.sign(cosines), signs)
    # Of several actuators on one joint, such as two that pull against each other, the likeliest is taken.
    strengths = np.linalg.norm(model.actuator_gear, axis=1)
    traits = np.column_stack([strengths, model.actuator_gainprm, np.abs(model.actuator_biasprm)])
    unlike = np.abs(traits[:, None] - traits).sum(axis=2) / np.abs(traits).sum(axis=1, keepdims=True).clip(1e-12)
    return _assigned(np.where(alike, unlike + 1e-3 * (signs < 0), np.inf), signs)


def of_equalities(rest: RestPose, matching: Matching) -> Counterparts:
    """An equality constraint is known by its type and by the parts that it ties together."""
    model, kinds = rest.model, mujoco.mjtObj
    ends = np.column_stack([model.eq_obj1id, model.eq_obj2id])
    wanted, on_joints = ends.copy(), model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    for own, sources in (
        (on_joints, matching.joint_sources),
        (model.eq_type == mujoco.mjtEq.mjEQ_TENDON, of_tendons(rest, matching).sources),
        (model.eq_objtype == kinds.mjOBJ_BODY, of_bodies(rest, matching).sources),
        (model.eq_objtype == kinds.mjOBJ_SITE, of_sites(rest, matching).sources),
    ):
        wanted[own] = np.append(sources, -1)[ends[own]]  # -1 stands for no second part
    types = np.column_stack([model.eq_type, model.eq_objtype, model.eq_active0])
    alike = (np.sort(wanted)[:, None] == np.sort(ends)).all(axis=2) & (types[:, None] == types).all(axis=2)
    return _assigned(np.where(alike, 0, np.inf))


def _wrenches(rest: RestPose) -> tuple[np.ndarray, np.ndarray]:
    """Each actuator's body, and (actuators, 2, 3): the directions of its force and torque at rest, or else zeros.

    Force and torque weigh alike, since a rotor's spin shows only in a small torque.
    """
    model, kinds = rest.model, mujoco.mjtTrn
    bodies, wrenches = np.zeros(len(model.actuator_trnid), int), np.zeros((len(model.actuator_trnid), 2, 3))
    for number, (kind, (target, reference)) in enumerate(
        zip(model.actuator_trntype, model.actuator_trnid, strict=True)
    ):
        gear = model.actuator_gear[number].reshape(2, 3)
        if kind == kinds.mjTRN_SITE:
            frame = rest.data.site_xmat[target if reference < 0 else reference].reshape(3, 3)
            bodies[number], wrenches[number] = model.site_bodyid[target], gear @ frame.T
        elif kind <= int(kinds.mjTRN_JOINTINPARENT) and model.jnt_type[target] in (FREE, BALL):
            # A ball joint is unturned at rest, so its own frame serves for its parent's too.
            bodies[number] = body = model.jnt_bodyid[target]
            if model.jnt_type[target] == BALL:
                wrenches[number, 1] = rest.frames[body] @ gear[0]
            else:
                wrenches[number] = gear[0], rest.frames[body] @ gear[1] if kind == kinds.mjTRN_JOINT else gear[1]
    wrenches /= np.linalg.norm(wrenches, axis=2, keepdims=True).clip(1e-12)
    return bodies, wrenches / np.linalg.norm(wrenches, axis=(1, 2), keepdims=True).clip(1e-12)


def _distances(rest: RestPose, matching: Matching, bodies: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(targets, sources): how far each point lands from each, in robot sizes. Infinite if their links do not match."""
    moved = np.einsum("aij,bj->abi", matching.turns[bodies], points) + matching.shifts[bodies, None]
    distances = np.linalg.norm(moved - points[:, None], axis=2) / rest.size
    return np.where(matching.link_sources[bodies, None] == rest.link[bodies], distances, np.inf)


def _assigned(costs: np.ndarray, signs: np.ndarray | None = None) -> Counterparts:
    """The cheapest assignment, by (targets, sources) costs that are infinite where two parts cannot match."""
    targets, sources = linear_sum_assignment(np.minimum(costs, 1e6))
    matched = np.isfinite(costs[targets, sources])
    while (matched & ~matched[sources]).any():  # the matched parts must trade places among themselves
        matched &= matched[sources]
    own_signs = np.ones(len(targets)) if signs is None else np.where(matched, signs[targets, sources], 1)
    return Counterparts(np.where(matched, sources, targets), own_signs, matched)
