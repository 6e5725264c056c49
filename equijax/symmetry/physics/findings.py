"""What paired steps say about a generator, in the words of a report."""

import dataclasses

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.symmetry.checker.flat_symmetry import outcome_names
from equijax.symmetry.checker.report import Finding, Verdict, listed
from equijax.symmetry.checker.suggestions import generator_table
from equijax.symmetry.physics.pairs import Pairs

_MOST_LOPSIDED = 0.1
"""A model is slightly lopsided if a step and its image differ by at most this, as `Pairs.lopsidedness` measures."""
_FURTHER_STEPS = 3
_MOST_ROUNDED = 0.5
"""If rounding decides more than this share of the pairs, too few are left to judge by."""


def finding_of(number: int, pairs: Pairs, remedy: str, blames_contacts: bool) -> Finding:
    """`blames_contacts` says that the simulator's own handling of contacts could explain the differences."""
    total, features, further = len(pairs.differs), pairs.features, 0

    def finding(verdict: Verdict, reason: str) -> Finding:
        return Finding(number, verdict, reason, compared=total)

    # An action may reach a hidden part of the state first, such as an actuator's activation.
    while further < _FURTHER_STEPS and _only_the_state_differs(pairs):
        pairs, further = pairs.onwards(), further + 1
    found = pairs.disagreement
    # A reward that remembers, as a penalty on changing the action does, casts no doubt on the observation.
    despite_reward = found.certain[:features].any() and not np.delete(found.hidden, features).any()
    if found.hidden.any() and not despite_reward:
        varying = listed(outcome_names(np.flatnonzero(found.hidden[: features + 2]), features)) or "the next state"
        reason = "some paired steps disagree, but so does one step when it is repeated from the same physical state"
        cause = "The environment is noisy, or keeps state of its own, such as a command or a stack of frames"
        return finding("cannot tell", f"{reason}, in {varying}. {cause}. {remedy}")
    if not found.certain.any():
        if (share := pairs.differs.any(axis=1).mean()) > _MOST_ROUNDED:
            reason = f"rounding errors alone change {share:.0%} of the steps, so the physics is too unstable to compare"
            return finding("cannot tell", f"{reason}. Shorten its time step, or give its solver more iterations")
        return finding("pass", f"all {total:,} paired steps agree" + (", up to rounding" if share else ""))

    outcomes = np.flatnonzero((found.certain & ~found.hidden)[: features + 2])
    if not outcomes.size:
        reason = "the observations and rewards agree, but a part of the state that they hide does not"
        return finding("cannot tell", f"{reason}. Observe that part for the check")
    names, counts = outcome_names(outcomes, features), pairs.differs[:, outcomes].sum(axis=0)
    details = listed([f"{name} ({count:,})" for name, count in zip(names, counts, strict=True)])
    reason = f"of {total:,} paired steps, some disagree in {details}"
    reason += f" once the action is held for {further + 1} steps" if further else ""
    if blames_contacts:
        cause = (
            "The physics differs on some steps only, and MuJoCo's contacts are not symmetric for boxes, cylinders, "
            "meshes and terrain, nor under a turn by less than a quarter. Check a model with spheres and capsules on "
            "a plane, and if that passes, train this one with --approximate"
        )
        return finding("cannot tell", f"{reason}. {cause}")
    wrong = outcomes[outcomes < features]
    if wrong.size and not np.ptp(np.vstack([pairs.results[:, wrong], pairs.actual[:, wrong]]), axis=0).any():
        cause = "Those features never change. Either their map is wrong, or they show a goal that cannot be set"
        return finding("cannot tell", f"{reason}. {cause}. {remedy}")
    if pairs.physics_agrees.mean() < 0.5:
        reason += ". The next physical states differ too, so the map on the actions is wrong or the physics is lopsided"
    return Finding(number, "fail", reason, tuple(names), _suggestion(pairs, outcomes), total)


def nearly(symmetrised: Finding, real: Pairs, differences: tuple[str, ...]) -> Finding:
    """From a pass on a symmetrised copy of the model, and the pairs on the model itself."""
    share, unit = real.lopsidedness()
    percent = f"{share:.1%}" if share >= 1e-3 else "less than 0.1%"
    reason = (
        f"{symmetrised.reason} on a symmetrised copy of the model. On the model itself, a step and its image differ "
        f"on average by {percent} of {unit}"
    )
    if share <= _MOST_LOPSIDED:
        return dataclasses.replace(symmetrised, verdict="nearly", reason=reason, differences=differences)
    reason += f", and more than {_MOST_LOPSIDED:.0%} is too lopsided"
    names = outcome_names(np.flatnonzero(real.disagreement.certain[: real.features + 2]), real.features)
    return dataclasses.replace(
        symmetrised, verdict="fail", reason=reason, disagreeing=tuple(names), differences=differences
    )


def far_from_symmetric(finding: Finding, differences: tuple[str, ...]) -> Finding:
    """From the finding on a model whose parameters differ by more than a little, which must not pass."""
    if finding.verdict != "pass":
        return dataclasses.replace(finding, differences=differences)
    reason = (
        f"{finding.reason}, but the model is far from symmetric, in ways that random play never felt. Correct the "
        "model, or if they do not matter, train with --approximate"
    )
    return dataclasses.replace(finding, verdict="cannot tell", reason=reason, differences=differences)


def _only_the_state_differs(pairs: Pairs) -> bool:
    found = pairs.disagreement
    return bool(found.certain.any()) and not (found.certain[: pairs.features + 2].any() or found.hidden.any())


def _suggestion(pairs: Pairs, outcomes: np.ndarray) -> dict[str, list[int]] | None:
    """The generator with the disagreeing features negated, if that is all that is wrong."""
    if outcomes.max() >= pairs.features or pairs.disagreement.certain[pairs.features :].any():
        return None
    signs = np.where(np.isin(np.arange(pairs.expected.shape[1]), outcomes), -1, 1)
    left = (np.abs(pairs.actual - signs * pairs.expected) > pairs.tolerance).any(axis=1)
    obs, action = (matrix.toarray() for matrix in pairs.claim.generator)
    if (left & pairs.physics_agrees).any() or not (signed_permutations(obs) and signed_permutations(action)):
        return None
    return generator_table(signs[: pairs.features, None] * obs, action) or None
