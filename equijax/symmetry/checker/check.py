"""The verdict on each generator."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError
from equijax.support.user_code import describe_exception
from equijax.symmetry.checker.comparison import Comparison, Disagreement, Pairs
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry, Generator, outcome_names
from equijax.symmetry.checker.hidden import hidden_moves, lopsided_columns, lopsided_episodes
from equijax.symmetry.checker.mirroring import Images, mirror_images
from equijax.symmetry.checker.moves import moved
from equijax.symmetry.checker.report import Coverage, Finding, Report, listed
from equijax.symmetry.checker.solver import StateSolver
from equijax.symmetry.checker.suggestions import generator_table, promising_variants
from equijax.symmetry.physics.check import check_by_setting_states
from equijax.symmetry.play.programs import EnvPrograms
from equijax.symmetry.play.transitions import Transitions

StateMap = Callable[[int, Any], Any]
"""`(generator's number, state) -> transformed state`, traceable by JAX."""

_MOST_MISSING = 0.1
_MOST_SUGGESTIONS_TRIED = 4
_REMEDY = "Give a map on the state (state_map, or --state-map)"


def check_symmetry(
    env: Any, params: Any, symmetry: Symmetry, *, state_map: StateMap | None = None, seed: int = 0
) -> Report:
    """Check that the mirror image of each step of random play is a step of the environment too.

    For each generator g, it compares step(g·state, g·action) with g·step(state, action). Random steps are compared
    in distribution, and resets need not be symmetric.

    Args:
        env: An environment of gymnax, Gymnasium or MuJoCo Playground, a function that makes one, or an `Environment`.
        params: The parameters of a gymnax environment, and otherwise None.
        symmetry: The symmetry to check.
        state_map: A function from a generator's number and a state to the transformed state. Without it, the
            checker looks for the state that shows the transformed observation. On Playground only the `info` of its
            result is used, and on Gymnasium it is refused.
        seed: Chooses the random play.

    Returns:
        A `Report`, whose `verdict` is "pass", "fail" or "cannot tell", or "nearly" for a MuJoCo model that is
        slightly lopsided. Print it for the reasons.

    Example:
        >>> import equijax as ej
        >>> ej.check_symmetry(*ej.make_env("CartPole-v1"), ej.symmetry_of("CartPole-v1")).verdict
        'pass'
    """
    env = as_environment(env, params)
    if isinstance(env, HostEnvironment | PlaygroundEnvironment):
        return check_by_setting_states(env, symmetry, state_map, seed)
    return Checker(EnvPrograms(env, None), seed).check(symmetry, state_map)


class Checker:
    """Checks any number of symmetries against one round of random play."""

    def __init__(self, programs: EnvPrograms, seed: int = 0) -> None:
        self.programs, self.seed = programs, seed

    def check(self, symmetry: Symmetry, state_map: StateMap | None = None, suggest: bool = True) -> Report:
        flat = FlatSymmetry(symmetry, self.programs.spec, self.programs.space)
        lengths = sorted({length for rep in flat.reps.values() if isinstance(rep, ImageRep) for length in rep.shape})
        findings = []
        with np.errstate(all="ignore"):
            for number, generator in enumerate(flat.generators):
                if state_map:
                    finding = self._judge_mapped(number, generator, partial(state_map, number))
                else:
                    finding = self._judge_unmapped(number, generator, lengths)
                    if finding.verdict == "fail" and suggest and isinstance(symmetry.obs, Rep):
                        finding = dataclasses.replace(finding, suggestion=self._suggestion(generator))
                findings.append(finding)
            coverage = self._coverage(min(finding.compared for finding in findings))
        return Report(tuple(findings), coverage).renamed(flat.name_of_feature)

    @cached_property
    def _played(self) -> Transitions:
        return Transitions(self.programs, self.seed)

    @cached_property
    def _solver(self) -> StateSolver:
        return StateSolver(self._played)

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._played, lookalikes=lambda states: self._solver.lookalikes(states))

    def _coverage(self, compared: int) -> Coverage:
        played = self._played
        return Coverage(
            samples=compared,
            steps=played.steps,
            episodes=played.episodes,
            terminations=int((played.outcomes[:, -1] % 2).sum()),
            rarest_event=self._comparison.rarest_event(compared),
            low=tuple(played.obs.min(axis=0).tolist()),
            high=tuple(played.obs.max(axis=0).tolist()),
        )

    def _pairs(self, rows: np.ndarray, states: np.ndarray, generator: Generator) -> Pairs:
        return Pairs(rows, states, (generator[1] @ self._played.actions[rows].T).T, generator[0])

    def _judge_mapped(self, number: int, generator: Generator, state_map: Callable[[Any], Any]) -> Finding:
        played = self._played
        try:
            states = self.programs.map_states(state_map, played.states)
        except Exception as error:
            raise InputError(
                f"The state map failed for generator {number} with {describe_exception(error)}."
            ) from error
        if states.shape != played.states.shape:
            raise InputError("The state map must return a state like the one it gets, as from state.replace(...).")
        pairs, unobserved = (
            self._pairs(np.arange(len(played)), states, generator),
            states.shape[1] - played.obs.shape[1],
        )
        found, comparison = self._compare(pairs, Comparison(played), max(1, unobserved))
        return _finding(number, pairs, found, comparison.horizon)

    def _judge_unmapped(self, number: int, generator: Generator, lengths: Sequence[int] = ()) -> Finding:
        solver, layout = self._solver, self.programs.layout
        images = mirror_images(solver, generator[0], lengths)
        if not len(images.rows):
            return Finding(number, "cannot tell", self._why_missing(images))
        pairs, hidden = self._pairs(images.rows, images.states, generator), int(solver.hidden.sum())
        found, comparison = self._compare(pairs, self._comparison, hidden)
        moves = images.moves
        if found and (more := hidden_moves(solver, comparison, pairs, found.witnesses)):
            states = moved(self._played.states[pairs.rows], more, pairs.states)
            kept = solver.shows(states, solver.observe(pairs.states))
            mended = pairs._replace(states=np.where(kept[:, None], states, pairs.states))
            again, later = self._compare(mended, self._comparison, hidden)
            keeps_time = (states == pairs.states)[:, self._played.is_time].all()
            if not again or (keeps_time and not found.certain.any()):
                found, comparison, moves = again, later, moves + more
        finding = _finding(number, pairs, found, comparison.horizon)
        if not found and (lopsided := lopsided_columns(solver, _horizon(hidden), generator[0], moves)).size:
            reason = (
                "the steps agree only if the observation's mirror image comes with a certain value of "
                f"{listed(layout.names_of(lopsided))}, which it hides, and in play it does not, or not as often. "
                "To a policy the environment then looks lopsided. Correct the symmetry, or observe that part of the "
                f"state. To check the steps alone: {_REMEDY}"
            )
            return dataclasses.replace(finding, verdict="cannot tell", reason=reason)
        if found.hidden.any() and finding.verdict != "fail" and (seen := lopsided_episodes(self._played, *generator)):
            names = outcome_names(np.flatnonzero(seen[1]), self.programs.features)
            reason = f"episodes start symmetrically, but after {seen[0]} steps they are lopsided in {listed(names)}"
            return Finding(number, "fail", reason, tuple(names), compared=finding.compared)
        if images.missing <= _MOST_MISSING:
            return finding
        if finding.verdict != "fail":
            return dataclasses.replace(finding, verdict="cannot tell", reason=self._why_missing(images))
        return dataclasses.replace(finding, reason=f"{finding.reason}; and {self._why_missing(images)}")

    def _compare(self, pairs: Pairs, comparison: Comparison, unobserved: int) -> tuple[Disagreement, Comparison]:
        """After one step, and later too if some numbers of the state are unobserved."""
        played, found = self._played, comparison.compare(pairs)
        same_time = (played.states[pairs.rows][:, played.is_time] == pairs.states[:, played.is_time]).all()
        if found or not (unobserved and same_time):
            return found, comparison
        later = Comparison(played, _horizon(unobserved), comparison.lookalikes)
        return (found_later, later) if (found_later := later.compare(pairs)) else (found, comparison)

    def _why_missing(self, images: Images) -> str:
        played, solver = self._played, self._solver
        if solver.obstacle:
            return f"{solver.obstacle}. {_REMEDY}"
        names = listed(outcome_names(images.missing_features, played.obs.shape[1]))
        reason = f"for up to {images.missing:.0%} of the states, none was found that shows the transformed {names}"
        # A feature that wraps jumps across nearly its whole range, and never across half of it.
        features = images.missing_features
        jumps = np.abs(played.outcomes[:, features] - played.obs[:, features]) / np.ptp(played.obs[:, features], axis=0)
        wraps = (jumps > 0.75).any(axis=0) & ~((jumps > 0.4) & (jumps < 0.6)).any(axis=0) & (jumps % 1 > 0).any(axis=0)
        if wraps.any():
            return (
                f"{reason}. It seems that feature {features[wraps][0]} wraps around like an angle, and then no "
                "change of sign can mirror it. Observe (cos, sin) of the angle in its place"
            )
        return f"{reason}. Either the symmetry is wrong, or those states are too far from the visited ones. {_REMEDY}"

    def _suggestion(self, generator: Generator) -> dict[str, list[int]] | None:
        variants = promising_variants(generator, self._solver, self._comparison)
        for variant in itertools.islice(variants, _MOST_SUGGESTIONS_TRIED):
            if self._judge_unmapped(0, variant).verdict == "pass":
                return generator_table(*variant)
        return None


def _horizon(unobserved: int) -> int:
    """How long to hold an action, which may pass through each unobserved number of the state before it shows."""
    return min(4 + unobserved, 32)


def _finding(number: int, pairs: Pairs, found: Disagreement, horizon: int) -> Finding:
    total, features = len(pairs.rows), len(found.certain) - 2

    def named(outcomes: np.ndarray) -> list[str]:
        return outcome_names(np.flatnonzero(outcomes), features)

    if found.certain.any():
        names = named(found.certain)
        if found.jointly:
            reason = f"the random outcomes agree one by one, but {listed(names)} vary together differently"
        elif horizon > 1:
            reason = f"with actions held for {horizon} steps, some pairs disagree in {listed(names)}"
        else:
            counts = zip(names, found.mismatches[found.certain], found.is_random[found.certain], strict=True)
            details = [f"{name} ({'in distribution' if random else f'{count:,}'})" for name, count, random in counts]
            reason = f"of {total:,} paired steps, some disagree in {listed(details)}"
        return Finding(number, "fail", reason, tuple(names), compared=total)
    if found.hidden.any():
        reason = f"some steps disagree in {listed(named(found.hidden))}, but so do states that look alike. {_REMEDY}"
        return Finding(number, "cannot tell", f"the observation hides part of the state: {reason}", compared=total)
    if found.on_threshold.any():
        reason = f"many states lie on a threshold, where rounding decides {listed(named(found.on_threshold))}"
        return Finding(number, "cannot tell", f"{reason}. Move the threshold between such states", compared=total)
    reason = f"all {total:,} paired steps agree"
    if found.mismatches.any():
        reason += ", the random ones in distribution" if found.is_random.any() else ", up to rounding and chance"
    return Finding(number, "pass", reason, compared=total)
