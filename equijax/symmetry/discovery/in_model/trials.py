"""Trying each map of a model in its environment, and keeping those that the checker confirms."""

import dataclasses

import numpy as np
from scipy.linalg import block_diag

from equijax.envs.observations import ObservationSpec
from equijax.errors import InputError
from equijax.spaces import ActionSpace
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry
from equijax.symmetry.checker.report import Finding, Report, listed
from equijax.symmetry.discovery.found import Table
from equijax.symmetry.discovery.in_model.body_maps import BodyMap
from equijax.symmetry.discovery.in_model.paired_steps import PairedSteps
from equijax.symmetry.discovery.in_model.signed_maps import adds_to
from equijax.symmetry.file_writing import entries_of_matrix, with_entries
from equijax.symmetry.physics.judging import PhysicsChecker
from equijax.symmetry.symmetry_file import symmetry_from_tables

_MOST_TRIED, _MOST_CHECKED = 48, 8


@dataclasses.dataclass(frozen=True)
class Trial:
    """A map that went to the checker."""

    name: str
    table: Table
    matrix: np.ndarray
    """On the flat observation, followed by the action."""
    finding: Finding
    silent: list[str]
    """The features that were 0 in every step, so that no step shows how they move."""


class Trials:
    """Maps are tried in order, and one that those already confirmed generate is not checked again.

    Attributes:
        checked: What the checker said of each map that reached it.
        broken: For "reward" and "termination", the names of the maps that plainly change it.
        unusable: The name of each map that a symmetry file cannot hold, with the reason.
        is_complete: False if the search stopped at its limit.
    """

    def __init__(
        self, checker: PhysicsChecker, spec: ObservationSpec, space: ActionSpace, maps: list[BodyMap], seed: int
    ) -> None:
        self._checker, self._spec, self._space = checker, spec, space
        self.checked: list[Trial] = []
        self.broken: dict[str, list[str]] = {}
        self.unusable: dict[str, str] = {}
        self.is_complete, self.coverage = True, checker.coverage()
        for count, body_map in enumerate(maps):
            if count == _MOST_TRIED or len(self.checked) == _MOST_CHECKED:
                self.is_complete = False
                break
            self._try(body_map.name, PairedSteps(checker, space, body_map, seed))

    def with_verdict(self, *verdicts: str) -> list[Trial]:
        return [trial for trial in self.checked if trial.finding.verdict in verdicts]

    def _try(self, name: str, steps: PairedSteps) -> None:
        if broken := steps.broken():
            self.broken.setdefault(broken[0], []).append(name)
            return
        on_obs = steps.observation_map()
        if on_obs.unmatched.size:
            features = listed(self._names(on_obs.unmatched))
            self.unusable[name] = f"the image of {features} is no feature of the observation, nor its negative"
            return
        matrix = block_diag(on_obs.matrix, steps.on_actions)
        is_new = not any(np.array_equal(matrix, trial.matrix) for trial in self.checked)
        if not (is_new and adds_to([trial.matrix for trial in self.with_verdict("pass", "nearly")], matrix)):
            return
        try:
            table = self._table(on_obs.matrix, steps.on_actions)
            flat = FlatSymmetry(symmetry_from_tables([table], self._spec, self._space, name), self._spec, self._space)
        except InputError as error:
            reason = str(error).removeprefix(f"{name}: ").rstrip(".")
            self.unusable[name] = (
                "no map on the actions fits it and keeps their bounds" if "bounds" in reason else reason
            )
            return
        finding = self._checker.judge(0, flat.generators[0], self._checker.play.script.states)
        (finding,) = Report((finding,), self.coverage).renamed(flat.name_of_feature).findings
        self.checked.append(Trial(name, table, matrix, finding, self._names(on_obs.silent)))

    def _table(self, on_obs: np.ndarray, on_actions: np.ndarray) -> Table:
        table, start = entries_of_matrix("action", on_actions), 0
        for key, size in self._spec.features().items():
            block, start = on_obs[start : start + size, start : start + size], start + size
            if not block.any(axis=1).all():
                raise InputError(f"it takes features of {key!r} to another key. Put both sides under one key")
            table = with_entries(table, key, entries_of_matrix("obs", block))
        return table

    def _names(self, features: np.ndarray) -> list[str]:
        names = [f"{key} feature {n}".strip() for key, size in self._spec.features().items() for n in range(size)]
        return [names[feature] for feature in features]
