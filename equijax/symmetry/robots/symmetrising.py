"""What keeps a matching from being an exact symmetry of a model, and a copy of the model for which it is one."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from equijax.symmetry.robots.counterparts import of_actuators, of_equalities, of_geoms
from equijax.symmetry.robots.matching import Matching
from equijax.symmetry.robots.parameters import Parameter, parameters
from equijax.symmetry.robots.rest_pose import RestPose
from equijax.symmetry.robots.state import quaternion_of

_ROUNDING = 1e-8
_HALVINGS = 1000
_ROOM = 0.5
"""In radians. Playground's G1 has the left hip's limits on its right hip too, and its actions stay within this."""
_NAMES = {
    "body_ipos": "centre of mass",
    "body_pos": "position",
    "site_pos": "position",
    "jnt_pos": "position",
    "geom_pos": "position",
    "geom_quat": "orientation",
    "body_iquat": "axes of inertia",
    "qpos_spring": "springref",
}
"""Any other parameter goes by its field's name, without the prefix."""
_PLACES = {"body_ipos", "body_pos", "site_pos", "jnt_pos", "geom_pos"}


class Difference(NamedTuple):
    """A parameter that is not what the symmetry asks for, such as "friction of geoms a and b: 0.9 and 1.9"."""

    description: str
    size: float
    """As a share of the robot's size, of the larger value or of a radian, whichever suits the parameter."""
    is_slight: bool
    is_marker: bool = False
    """Whether it only marks a place, as a site does, and may have no effect."""
    is_shape: bool = False
    """Whether it concerns a geom or an inertia."""
    is_distant: bool = False
    """Whether it is a joint's or a servo's limit that leaves room for a gait on both sides."""

    @property
    def is_obstacle(self) -> bool:
        """Whether it rules a map out where no step can be taken. Real robots carry lopsided covers and cables."""
        return not (self.is_slight or self.is_shape or self.is_distant)


def differences(rest: RestPose, matching: Matching) -> list[Difference]:
    """Each parameter in which the model differs from its image, the largest first. An exact symmetry has none.

    Meshes, height fields, the coefficients of equality constraints and the masks of collisions are not compared.
    """
    model, found = rest.model, []
    for kind, lacking in (
        ("geom", rest.collides & ~of_geoms(rest, matching).matched),
        ("actuator", ~of_actuators(rest, matching).matched),
        ("equality", ~of_equalities(rest, matching).matched),
    ):
        for part in np.flatnonzero(lacking).tolist():
            description = f"{kind} {_name(model, kind, part)} has no counterpart"
            found.append(Difference(description, np.inf, is_slight=False, is_shape=kind == "geom"))
    for parameter in parameters(rest, matching):
        found += _differences_in(model, parameter)
    return sorted(dict.fromkeys(found), key=lambda difference: (difference.is_slight, -difference.size))


def best_fit(rest: RestPose, matchings: list[Matching]) -> tuple[Matching, list[Difference]]:
    """Of matchings that move the state alike, as a flat robot's do with and without a flip out of its plane."""
    fits = ((matching, differences(rest, matching)) for matching in matchings)
    return min(fits, key=lambda fit: (sum(not own.is_slight for own in fit[1]), len(fit[1])))


def symmetrised(rest: RestPose, matching: Matching, markers: bool = True) -> mujoco.MjModel:
    """A copy of the model in which each parameter is the mean over the parts that trade places.

    Sites and the origins of bodies move only with `markers`. It makes sense only if all differences are slight.
    """
    model = copy.copy(rest.model)
    chosen = [parameter for parameter in parameters(rest, matching) if markers or not parameter.is_marker]
    means = {parameter.field: _mean(parameter) for parameter in chosen}
    _write_places(model, rest, means)
    for parameter in chosen:
        mean = means[parameter.field]
        changed = np.flatnonzero(_largest(mean - parameter.values) > 1e-12 * _largest(parameter.values))
        if parameter.field == "body_iquat":  # the new inertias have brought arbitrary axes of their own
            changed = np.flatnonzero(_largest(mean))
        if changed.size and parameter.field not in _PLACES:
            _write(model, rest, parameter.field, mean[changed], changed)
    # The compiler's shortcuts and bounding volumes describe the old places.
    model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
    model.geom_rbound[:] += (model.geom_rbound > 0) * np.abs(model.geom_size - rest.model.geom_size).sum(axis=1)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _largest(values: np.ndarray) -> np.ndarray:
    return np.abs(values).max(axis=tuple(range(1, values.ndim)), initial=0)


def _sizes(parameter: Parameter) -> np.ndarray:
    """(parts,): how much each part differs from its image, in the parameter's scale."""
    values, image = parameter.values, parameter.image(parameter.values)
    scale = np.maximum(_largest(values), _largest(image)) if parameter.scale is None else parameter.scale
    if np.ndim(scale):
        scale = np.maximum(scale, scale[parameter.sources])
    return _largest(values - image) / np.maximum(scale, 1e-12)


def _mean(parameter: Parameter) -> np.ndarray:
    """Going halfway to the image, again and again, converges to the mean over any cycle of parts."""
    values = parameter.values
    for _ in range(_HALVINGS):
        values, before = (values + parameter.image(values)) / 2, values
        if np.abs(values - before).max(initial=0) <= 1e-15 * np.abs(values).max(initial=0):
            break
    return values


def _differences_in(model: mujoco.MjModel, parameter: Parameter) -> Iterator[Difference]:
    sizes, field, kind = _sizes(parameter), parameter.field, parameter.kind
    what, image = _NAMES.get(field, field.split("_")[-1]), parameter.image(parameter.values)
    for part in np.flatnonzero(sizes > _ROUNDING).tolist():
        source = parameter.sources[part]
        if source < part and parameter.sources[source] == part:
            continue
        own, wanted = parameter.values[part], image[part]
        names = [_name(model, kind, number) for number in dict.fromkeys([part, source])]
        noun = {"dof": "joint", "pair": "contact pair"}.get(kind, kind)
        nouns = noun if source == part else "bodies" if kind == "body" else f"{noun}s"
        subject = what if kind == "option" else f"{what} of {nouns} {' and '.join(names)}"
        if field == "body_inertia":
            amount = f"off by {100 * sizes[part]:.2g}%"
        elif field in ("jnt_axis", "geom_quat", "body_iquat"):
            amount = f"off by {np.degrees(sizes[part]):.2g}°"
        elif field in _PLACES:
            amount = f"off by {1000 * np.linalg.norm(own - wanted):.3g} mm"
        else:
            # A range is shown whole. Of other lists, such as the three kinds of friction, only what differs.
            shown = (own != wanted) | ("range" in field or kind == "option")
            theirs = parameter.values[source] if source != part else wanted
            amount = (" and " if source != part else ", and in the image ").join(_text(x[shown]) for x in (own, theirs))
            if not np.allclose(theirs, wanted):
                amount += f", whose image is {_text(wanted[shown])}"
        size = round(float(sizes[part]), 12)
        is_shape = kind == "geom" or field == "body_inertia"
        is_angle = field == "jnt_range" or (field == "actuator_ctrlrange" and model.actuator_biasprm[part, 1] != 0)
        is_distant = bool(is_angle and (np.array([own, wanted]) * [-1, 1] >= _ROOM).all())
        is_slight = size <= parameter.slight
        yield Difference(f"{subject}: {amount}", size, is_slight, parameter.is_marker, is_shape, is_distant)


def _text(numbers: np.ndarray) -> str:
    text = ", ".join(f"{number + 0.0:.6g}" for number in numbers)
    return text if len(numbers) == 1 else f"({text})"


def _name(model: mujoco.MjModel, kind: str, number: int) -> str:
    if kind == "dof":
        kind, number = "joint", model.dof_jntid[number]
    return "" if kind == "option" else getattr(model, kind)(int(number)).name or f"number {number}"


def _write_places(model: mujoco.MjModel, rest: RestPose, means: dict[str, np.ndarray]) -> None:
    """Every place is relative to a body's origin, which may itself have moved."""
    origins, data = means.get("body_pos", rest.data.xpos), rest.data
    places = {"body_pos": origins, "site_pos": data.site_xpos} | means
    # A plane was compared by a point that stands in for it, so it takes only the change.
    places["geom_pos"] = data.geom_xpos + means["geom_pos"] - rest.geom_centres
    for field, bodies in (
        ("body_pos", model.body_parentid),
        ("body_ipos", np.arange(model.nbody)),
        ("jnt_pos", model.jnt_bodyid),
        ("geom_pos", model.geom_bodyid),
        ("site_pos", model.site_bodyid),
    ):
        getattr(model, field)[:] = np.einsum("nji,nj->ni", rest.frames[bodies], places[field] - origins[bodies])


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def _write(model: mujoco.MjModel, rest: RestPose, field: str, values: np.ndarray, parts: np.ndarray) -> None:
    if field == "body_inertia":
        moments, axes = np.linalg.eigh(rest.frames[parts].transpose(0, 2, 1) @ values @ rest.frames[parts])
        model.body_inertia[parts] = moments.clip(0)
        model.body_iquat[parts] = quaternion_of(axes * np.linalg.det(axes)[:, None, None])
    elif field == "body_iquat":
        axes = rest.frames[parts].transpose(0, 2, 1) @ _nearest_rotation(values)
        old = Rotation.from_quat(np.roll(model.body_iquat[parts], -1, axis=1)).as_matrix()
        model.body_inertia[parts] = np.einsum(
            "nij,nj->ni", (axes.transpose(0, 2, 1) @ old) ** 2, model.body_inertia[parts]
        )
        model.body_iquat[parts] = quaternion_of(axes)
    elif field == "jnt_axis":
        axes = np.einsum("nji,nj->ni", rest.frames[model.jnt_bodyid[parts]], values)
        model.jnt_axis[parts] = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    elif field == "geom_quat":
        # A trace of the old frame supplies the axes that a round shape leaves open.
        axes = _nearest_rotation(values + 1e-10 * rest.geom_frames[parts])
        model.geom_quat[parts] = quaternion_of(rest.frames[model.geom_bodyid[parts]].transpose(0, 2, 1) @ axes)
    elif field == "actuator_gear":
        model.actuator_gear[parts] *= (values / np.linalg.norm(model.actuator_gear[parts], axis=1))[:, None]
    elif field == "qpos_spring":
        model.qpos_spring[model.jnt_qposadr[parts]] = values
    elif field in ("gravity", "wind"):
        getattr(model.opt, field)[:] = values[0]
    else:
        getattr(model, field)[parts] = values
