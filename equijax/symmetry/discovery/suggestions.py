"""What to declare in place of a generator that has failed its check."""

import dataclasses
from functools import cache
from typing import Any

from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.spaces import describe_space
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry, Generator
from equijax.symmetry.checker.report import Report
from equijax.symmetry.discovery.discover import discover_with
from equijax.symmetry.discovery.found import Table
from equijax.symmetry.file_writing import table_of

_MOST_COMPARED = 2048


def with_suggestions(report: Report, symmetry: Symmetry, env: Any, checker: Checker | None, seed: int) -> Report:
    """For each failed generator, the same with other signs if that passes, or else the nearest discovered element."""
    if report.verdict != "fail":
        return report
    spec, space = observation_spec(env), describe_space(env.action_space)

    @cache
    def discovered() -> Symmetry | None:
        try:
            found = discover_with(env, checker, seed, only_confirmed=True)
        except InputError:  # too large to search
            return None
        return found.symmetry if found else None

    def suggestion(failed: Generator) -> Table | None:
        if checker and isinstance(symmetry.obs, Rep) and (table := checker.with_other_signs(failed)):
            return table
        if (whole := discovered()) is None:
            return None
        elements = _elements_of(whole, FlatSymmetry(whole, spec, space).generators)
        return table_of(whole, min(elements, key=lambda g: sum(abs(elements[g][n] - failed[n]).sum() for n in (0, 1))))

    findings = [
        dataclasses.replace(own, suggestion=suggestion(failed)) if own.verdict == "fail" and not own.suggestion else own
        for own, failed in zip(report.findings, FlatSymmetry(symmetry, spec, space).generators, strict=True)
    ]
    return dataclasses.replace(report, findings=tuple(findings))


def _elements_of(whole: Symmetry, generators: list[Generator]) -> dict[int, Generator]:
    """The sparse matrices of the group's first elements, without the identity."""
    matrices = dict(zip(whole.group.generators, generators, strict=True))
    for element in range(1, min(whole.group.order, _MOST_COMPARED // len(generators))):
        obs, action = matrices[element]
        for successor, generator in zip(whole.group.successors[element].tolist(), generators, strict=True):
            if successor and successor not in matrices:
                matrices[successor] = obs @ generator[0], action @ generator[1]
    return matrices
