"""What the left-right mirror of a MuJoCo model does to its joints, actuators and feet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from equijax.algebra.arrays import as_numbers
from equijax.errors import InputError, require_choice
from equijax.symmetry.model_files import load_model
from equijax.symmetry.robots.counterparts import of_actuators
from equijax.symmetry.robots.matching import Matching, matchings
from equijax.symmetry.robots.rest_pose import FREE, SLIDE, RestPose
from equijax.symmetry.robots.symmetrising import differences

_MIRROR = np.diag([1, -1, 1])
_POSE_TOLERANCE = 1e-3
"""In radians or metres. It admits a quarter turn that is typed as 1.57 on one side."""


def table_of_model(model: mujoco.MjModel | Path, names: Mapping[str, Any]) -> dict[str, list[int]]:
    """The [model] table, for the `joints`, `actions`, `feet` and `default_pose` that `names` may hold."""
    rest = RestPose(load_model(model) if isinstance(model, Path) else model)
    matching = _left_right_mirror(rest)
    table = _of_joints(rest, matching, names) | _of_actions(rest, matching, names)
    # An actuator that lacks a counterpart matters only if the policy drives it, which has been refused.
    obstacles = [own for own in differences(rest, matching) if own.is_obstacle]
    if described := [own.description for own in obstacles if not own.description.startswith("actuator ")]:
        raise InputError(
            f"The model differs too much from its mirror image: {described[0]}. Correct the model. If your environment "
            "makes up for that, give the maps in a [model] table instead."
        )
    return table | ({"foot_permutation": _of_feet(rest, matching, names["feet"])} if "feet" in names else {})


def _left_right_mirror(rest: RestPose) -> Matching:
    """The best matching that negates y, both in the world and in the frame of each robot's floating trunk."""
    model = rest.model
    trunks = [body for body in model.jnt_bodyid[model.jnt_type == FREE] if rest.children(body)]

    def negates_y(matching: Matching) -> bool:
        turns = [rest.frames[body].T @ matching.turns[body] @ rest.frames[body] for body in trunks]
        return np.allclose([matching.world.turn, *turns], _MIRROR, atol=0.1)

    def rank(matching: Matching) -> tuple[float, int]:
        """The legs of a planar walker fit as well where they are, and should trade places."""
        return round(matching.misfit, 6), int(np.sum(matching.joint_sources == np.arange(model.njnt)))

    if not (mirrors := [matching for matching in matchings(rest) if negates_y(matching)]):
        raise InputError(
            "The model is not its own image under y → −y. Blocks need a robot with two like sides, whose trunk has x "
            "pointing forward and y to the left. To find other symmetries, use equijax discover."
        )
    return min(mirrors, key=rank)


def _of_joints(rest: RestPose, matching: Matching, names: Mapping[str, Any]) -> dict[str, list[int]]:
    model = rest.model
    labels = {int(joint): model.joint(joint).name for joint in np.flatnonzero(model.jnt_type >= SLIDE)}
    chosen = _chosen("joints", names, labels)
    table = _among("joint", chosen, labels, matching.joint_sources, matching.joint_signs)
    if table:
        pose = _default_pose(model, chosen, names.get("default_pose", np.zeros(len(chosen))))
        image = table["joint_signs"] * pose[table["joint_permutation"]] + matching.joint_offsets[chosen]
        worst = np.abs(image - pose).argmax()
        if abs(image[worst] - pose[worst]) > _POSE_TOLERANCE:
            subject = "The default pose" if "default_pose" in names else "The pose with all joints at 0"
            raise InputError(
                f"{subject} is not symmetric: joint {labels[chosen[worst]] or worst} is at {pose[worst]:g} in it, and "
                f"at {image[worst]:g} in its mirror image. Measure the angles from a symmetric pose, and give that "
                "as default_pose."
            )
    return table


def _default_pose(model: mujoco.MjModel, joints: list[int], pose: Any) -> np.ndarray:
    if isinstance(pose, str):
        if not (keyframes := [name for key in range(model.nkey) if (name := model.key(key).name)]):
            raise InputError(
                f"default_pose is {pose!r}, but the model has no named keyframes. List the joints' angles."
            )
        require_choice("keyframe", pose, keyframes)
        return model.key(pose).qpos[model.jnt_qposadr[joints]]
    angles = as_numbers(pose, 1, "default_pose to be a keyframe's name or a list of angles")
    if len(angles) != len(joints):
        raise InputError(f"default_pose has {len(angles)} angles. Give one for each of the {len(joints)} joints.")
    return angles


def _of_actions(rest: RestPose, matching: Matching, names: Mapping[str, Any]) -> dict[str, list[int]]:
    model, actuators = rest.model, of_actuators(rest, matching)
    labels = {actuator: model.actuator(actuator).name for actuator in range(len(actuators.sources))}
    if not (chosen := _chosen("actions", names, labels)):
        raise InputError("The model has no actuators, so nothing says how the actions move. Add them to the model.")
    if lonely := [actuator for actuator in chosen if not actuators.matched[actuator]]:
        raise InputError(
            f"Actuator {labels[lonely[0]] or lonely[0]} has no counterpart on the other side. Give both sides the "
            "same actuators, or list those that the policy drives in actions = […]."
        )
    gains = np.where(model.actuator_gainprm[:, 0] < 0, -1, 1)
    return _among("action", chosen, labels, actuators.sources, actuators.signs * gains * gains[actuators.sources])


def _of_feet(rest: RestPose, matching: Matching, feet: Any) -> list[int]:
    model = rest.model
    places: dict[str, tuple[int, np.ndarray]] = {}
    # Of parts that share a name, the later kind counts.
    for part, bodies, points in (
        (model.geom, model.geom_bodyid, rest.data.geom_xpos),
        (model.body, np.arange(model.nbody), rest.centres),
        (model.site, model.site_bodyid, rest.data.site_xpos),
    ):
        places |= {part(number).name: place for number, place in enumerate(zip(bodies, points, strict=True))}
    bodies, points = map(np.array, zip(*(places[foot] for foot in _names("feet", feet, places)), strict=True))
    moved = np.einsum("aij,bj->abi", matching.turns[bodies], points) + matching.shifts[bodies, None]
    are_opposite = matching.link_sources[bodies, None] == rest.link[bodies]
    sources = np.where(are_opposite, np.linalg.norm(moved - points[:, None], axis=2), np.inf).argmin(axis=1)
    for number, source in enumerate(sources):
        if not are_opposite[number, source] or sources[source] != number:
            raise InputError(f"feet lists {feet[number]}, but not its counterpart on the other side. Add that.")
    return sources.tolist()


def _chosen(key: str, names: Mapping[str, Any], labels: dict[int, str]) -> list[int]:
    """The parts that the user lists, and otherwise all of them in the model's order."""
    numbers = {label: number for number, label in labels.items()}
    return [numbers[name] for name in _names(key, names[key], numbers)] if key in names else list(labels)


def _names(key: str, given: Any, known: Mapping[str, Any]) -> list[str]:
    if not (isinstance(given, list | tuple) and given and all(isinstance(name, str) for name in given)):
        raise InputError(f"{key} must be a list of names from the model, each in quotes, got {given!r}.")
    for number, name in enumerate(given):
        require_choice(f"name in {key}:", name, filter(None, known))
        if name in given[:number]:
            raise InputError(f"{key} lists {name} twice. Remove one.")
    return list(given)


def _among(
    part: str, chosen: list[int], labels: dict[int, str], sources: np.ndarray, signs: np.ndarray
) -> dict[str, list[int]]:
    """The permutation and signs within the chosen parts, in their order."""
    for number in chosen:
        if sources[number] not in chosen:
            other = labels[sources[number]] or "which has no name"
            raise InputError(f"{part}s lists {labels[number]}, but not its counterpart, {other}. Add that.")
    permutation = [chosen.index(source) for source in sources[chosen]]
    return {f"{part}_permutation": permutation, f"{part}_signs": signs[chosen].astype(int).tolist()} if chosen else {}
