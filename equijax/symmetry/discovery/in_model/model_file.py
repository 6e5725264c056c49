"""The symmetry file and the summary for a model that has no environment."""

from pathlib import Path

import mujoco

from equijax.errors import InputError
from equijax.symmetry.discovery.in_model.actuator_maps import ActuatorMap, actuator_maps
from equijax.symmetry.discovery.in_model.signed_maps import group_name
from equijax.symmetry.discovery.in_model.wording import first_few, joined
from equijax.symmetry.file_writing import file_text

_UNCONFIRMED = (
    "Nothing is confirmed, because a model has no observation and no reward. Add obs_permutation and obs_signs to each "
    "generator, remove any that your task does not keep, and run equijax check."
)
_CONVENTION = "The image of an action a has action_signs[i] * a[action_permutation[i]] in place i."


def file_and_summary(model: mujoco.MjModel, path: Path) -> tuple[str | None, str]:
    """The text of a symmetry file, or None if the model has no symmetry, and a summary to print."""
    if not model.nu:
        raise InputError(
            f"{path} has no actuators, so there are no actions to mirror. Give the file that has the <actuator> "
            "section, or a scene that includes it. A URDF has none, so convert it to MJCF and add them."
        )
    if model.nu != len(model.actuator_trnid):
        raise InputError(
            f"{path} has an actuator with several controls, whose map only steps can show. Discover on the robot's "
            "environment, with --env."
        )
    found, name = actuator_maps(model), path.name
    if not found.generators:
        lines = [f"No symmetry was found in {name}: no flip, turn or exchange of limbs fits it and moves an actuator."]
        return None, "\n".join([*lines, *_on_rejected(found.rejected), "Verdict: none"])
    group, names = group_name([own.matrix for own in found.generators]), [own.name for own in found.generators]
    lines = [f"The actuators of {name} have {group}, from {joined(names)}."]
    for own in found.generators:
        if physical := [one.description for one in own.differences if not one.is_marker]:
            lines.append(f"Under {own.name}, the model differs from its image in: {first_few(physical)}.")
    lines += [*_on_rejected(found.rejected), _UNCONFIRMED]
    text = file_text([], [*lines, "Verdict: cannot tell", _CONVENTION]) + "".join(
        _table(model, own) for own in found.generators
    )
    return text, "\n".join([*lines, "Verdict: cannot tell"])


def _on_rejected(rejected: list[ActuatorMap]) -> list[str]:
    if not rejected:
        return []
    nearest = min(rejected, key=lambda own: len(own.obstacles))
    return [f"Not offered: {nearest.name}, because of this difference: {nearest.obstacles[0].description}."]


def _table(model: mujoco.MjModel, found: ActuatorMap) -> str:
    """One actuator a line, so that its name can stand beside it."""
    names = [" ".join(model.actuator(n).name.split()) or f"actuator {n}" for n in range(model.nu)]
    sources, signs, _ = found.actuators
    lines = ["", f"[[generator]]  # {found.name}", "action_permutation = ["]
    lines += [f"    {source:2},  # {name} takes {names[source]}" for name, source in zip(names, sources, strict=True)]
    lines += ["]", "action_signs = ["]
    lines += [f"    {sign:2.0f},  # {name}" for name, sign in zip(names, signs, strict=True)]
    return "\n".join([*lines, "]\n"])
