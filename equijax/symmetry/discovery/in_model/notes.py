"""Sentences on what a model has, what its task keeps of that, and what was dropped."""

import numpy as np

from equijax.symmetry.checker.report import listed
from equijax.symmetry.discovery.in_model.body_maps import BodyMap
from equijax.symmetry.discovery.in_model.signed_maps import group_name
from equijax.symmetry.discovery.in_model.trials import Trial, Trials
from equijax.symmetry.discovery.in_model.wording import first_few, joined

_ONLY_PROPOSED = (
    "Only features that follow the physical state or the actions were mirrored. Give any other, such as a command or "
    "a gait's phase, its map yourself."
)


def without_fit(idle: list[BodyMap], loose: list[BodyMap]) -> list[str]:
    """For a model on which no map both fits and moves something."""
    notes = ["No flip, turn or exchange of limbs fits the body and moves it."]
    if flips := [own.name for own in idle if not np.allclose(own.matching.world.turn, np.eye(3))]:
        notes.append(f"The body moves in a plane, so {joined(flips)} changes nothing, and was dropped.")
    if loose:
        nearest = min(loose, key=lambda own: sum(not one.is_slight for one in own.differences))
        gross = [own.description for own in nearest.differences if not own.is_slight]
        notes.append(f"The nearest is {nearest.name}, under which the model differs too much in: {first_few(gross)}.")
    return notes


def on_trials(on_velocities: list[np.ndarray], trials: Trials, kept: list[Trial]) -> list[str]:
    """`on_velocities` has the matrices of all the maps that were tried, and `kept` the generators that are offered."""
    notes = [_overview(group_name(on_velocities), trials, kept)]
    notes += [f"Dropped because the {part} changes: {joined(names)}." for part, names in trials.broken.items()]
    notes += [f"Dropped {name}, because {reason}." for name, reason in trials.unusable.items()]
    for trial in trials.with_verdict("fail"):
        notes.append(f"Dropped {trial.name}, which failed its check: {trial.finding.reason}.")
    if undecided := trials.with_verdict("cannot tell"):
        names = joined([trial.name for trial in undecided])
        notes.append(f"The checker cannot tell about {names}: {undecided[0].finding.reason}.")
        notes += [_ONLY_PROPOSED] if kept[0].finding.verdict == "cannot tell" else []
    for trial in trials.with_verdict("nearly"):
        notes.append(f"Under {trial.name}, {trial.finding.reason}.")
        notes.append(f"The model differs from its image in: {first_few(trial.finding.differences)}.")
    if kept and kept[0].silent:
        notes.append(f"Left in place, because no pose made them anything but 0: {listed(kept[0].silent)}.")
    if kept:
        notes.append(trials.coverage.rarity)
    if not trials.is_complete:
        notes.append("The search stopped at its limit, so the environment may have more symmetry than was found.")
    return notes


def _overview(group: str, trials: Trials, kept: list[Trial]) -> str:
    names = joined([trial.name for trial in kept]) if kept else ""
    names += ", with their combinations" if len(kept) > 1 else ""
    others = trials.unusable or len(trials.checked) > len(kept)
    keeper = next(iter(trials.broken)) if len(trials.broken) == 1 and not others else "task"
    if not kept:
        if trials.broken or others:
            return f"The body has {group}; the {keeper} keeps none of it."
        return f"The body has {group}, but it changes neither the observation nor the actions."
    if kept[0].finding.verdict == "cannot tell":
        return f"The body has {group}; the task may keep {names}."
    if trials.broken or others:
        return f"The body has {group}; the {keeper} keeps only {names}."
    return f"The body has {group}, and the task keeps it: {names}."
