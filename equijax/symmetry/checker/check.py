"""The verdict on each generator."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.support.user_code import describe_exception
from equijax.symmetry.checker.comparison import Comparison, Disagreement, Pairs
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry, Generator, outcome_names
from equijax.symmetry.checker.hidden import hidden_moves, lopsided_columns, lopsided_episodes
from equijax.symmetry.checker.mirroring import Images, mirror_images
from equijax.symmetry.checker.moves import moved
from equijax.symmetry.checker.report import Coverage, Finding, Report, listed
from equijax.symmetry.checker.solver import StateSolver
from equijax.symmetry.checker.suggestions import generator_table, promising_variants, screened
from equijax.symmetry.play.programs import EnvPrograms
from equijax.symmetry.play.transitions import Transitions

StateMap = Callable[[int, Any], Any]
"""`(generator's number, state) -> transformed state`, traceable by JAX."""

_MOST_MISSING = 0.1
_MOST_TRIED = 4
_REMEDY = "Give a map on the state (state_map, or --state-map)"


class Checker:
    """Checks any number of symmetries against one round of random play."""

    def __init__(self, programs: EnvPrograms, seed: int = 0) -> None:
        self.programs, self.seed = programs, seed

    def check(self, symmetry: Symmetry, state_map: StateMap | None = None) -> Report:
        flat = FlatSymmetry(symmetry, self.programs.spec, self.programs.space)
        lengths = sorted({length for rep in flat.reps.values() if isinstance(rep, ImageRep) for length in rep.shape})
        findings = []
        with np.errstate(all="ignore"):
            for number, generator in enumerate(flat.generators):
                if state_map:
                    finding = self._judge_mapped(number, generator, partial(state_map, number))
                else:
                    finding = self._judge_unmapped(number, generator, lengths)
                findings.append(finding)
            coverage = self._coverage(min(finding.compared for finding in findings))
        return Report(tuple(findings), coverage).renamed(flat.name_of_feature)

    def screen(self, generators: list[Generator], strict: bool) -> list[bool]:
        """Which generators agree on a few steps, which is quick. If `strict`, most must have a mirror image."""
        with np.errstate(all="ignore"):
            return screened(generators, self._solver, self._comparison, strict)

    def with_other_signs(
        self, generator: Generator, wanted: Callable[[Generator], bool] = bool
    ) -> dict[str, Any] | None:
        """The nearest generator that differs from this one only in its signs and passes, as a table of a file."""
        with np.errstate(all="ignore"):
            variants = promising_variants(generator, self._solver, self._comparison)
            for variant in itertools.islice(filter(wanted, variants), _MOST_TRIED):
                if self._judge_unmapped(0, variant).verdict == "pass":
                    return generator_table(*variant)
        return None

    def rewards_from(self, obs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """(2, rows): the mean reward of these actions from two states that show each observation, or else NaN."""
        played, solver = self.played, self._solver
        sources, others = played.states[played.random.integers(len(played), size=(2, len(obs)))]
        with np.errstate(all="ignore"):
            found, _ = solver.find(sources, obs, len(obs))
        states = np.vstack([found, np.where(solver.visible, found, others)])
        outcomes = (
            self.programs.step(states, np.tile(action, (len(states), 1)), played.fresh_keys(len(states)))
            for action in actions
        )
        rewards = np.mean([own[:, -2] for own in outcomes], axis=0)
        return np.where(solver.shows(states, np.vstack([obs, obs])), rewards, np.nan).reshape(2, -1)

    @cached_property
    def played(self) -> Transitions:
        return Transitions(self.programs, self.seed)

    @cached_property
    def _solver(self) -> StateSolver:
        return StateSolver(self.played)

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self.played, lookalikes=lambda states: self._solver.lookalikes(states))

    def _coverage(self, compared: int) -> Coverage:
        played = self.played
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
        return Pairs(rows, states, (generator[1] @ self.played.actions[rows].T).T, generator[0])

    def _judge_mapped(self, number: int, generator: Generator, state_map: Callable[[Any], Any]) -> Finding:
        played = self.played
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
            states = moved(self.played.states[pairs.rows], more, pairs.states)
            kept = solver.shows(states, solver.observe(pairs.states))
            mended = pairs._replace(states=np.where(kept[:, None], states, pairs.states))
            again, later = self._compare(mended, self._comparison, hidden)
            keeps_time = (states == pairs.states)[:, self.played.is_time].all()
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
        if found.hidden.any() and finding.verdict != "fail" and (seen := lopsided_episodes(self.played, *generator)):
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
        played, found = self.played, comparison.compare(pairs)
        same_time = (played.states[pairs.rows][:, played.is_time] == pairs.states[:, played.is_time]).all()
        if found or not (unobserved and same_time):
            return found, comparison
        later = Comparison(played, _horizon(unobserved), comparison.lookalikes)
        return (found_later, later) if (found_later := later.compare(pairs)) else (found, comparison)

    def _why_missing(self, images: Images) -> str:
        played, solver = self.played, self._solver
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
