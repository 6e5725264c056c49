"""The verdict on each generator."""

import dataclasses
import itertools
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from scipy import sparse

from equijax.algebra.action_checks import require_preserved
from equijax.algebra.images import ImageRep, move_pixels
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.checker.bench import SAMPLES, Bench
from equijax.envs.checker.comparison import Comparison, Pairs
from equijax.envs.checker.finder import Finder
from equijax.envs.checker.report import Finding, Report, Verdict, listed
from equijax.envs.checker.suggestions import Generator, promising_variants
from equijax.envs.observations import observation_features, observation_shape
from equijax.envs.symmetry_file import generator_table
from equijax.errors import InputError
from equijax.spaces import describe_space
from equijax.user_code import describe_exception

StateMap = Callable[[int, Any], Any]
"""`(generator's number, state) -> transformed state`, traceable by JAX."""

_HORIZON = 5
_LEAST_FOUND = 0.9
_MOST_SUGGESTIONS_TRIED = 12
_REMEDY = "Give a map on the state (state_map, or --state-map)"


def check_symmetry(
    env: Any, params: Any, symmetry: Symmetry, *, state_map: StateMap | None = None, seed: int = 0
) -> Report:
    """Compare step(g·state, g·action) with g·step(state, action) for each generator, on reachable states.

    Without a `state_map`, g·state is found by solving for the state that shows the transformed observation.
    Resets need not be symmetric. Random steps are compared in distribution.
    """
    return Checker(env, params, seed).check(symmetry, state_map)


class Checker:
    """Checks any number of symmetries on one environment, compiling once."""

    def __init__(self, env: Any, params: Any, seed: int = 0) -> None:
        self.env, self.params, self.seed = env, params, seed
        self.space = describe_space(env.action_space(params))

    def check(self, symmetry: Symmetry, state_map: StateMap | None = None, suggest: bool = True) -> Report:
        if isinstance(image := symmetry.obs, ImageRep) and image.leading_shape(
            observation_shape(self.env, self.params)
        ):
            raise InputError(f"Each observation holds several images of {image.shape}. Stack them as channels.")
        symmetry.flat_obs.require_features((observation_features(self.env, self.params),))
        require_preserved(self.space, symmetry.action)
        findings = []
        with jax.default_matmul_precision("highest"), np.errstate(invalid="ignore", over="ignore"):
            for number, generator in enumerate(zip(_obs_matrices(symmetry), symmetry.action.generators, strict=True)):
                if state_map:
                    findings.append(self._judge_mapped(number, generator, partial(state_map, number)))
                    continue
                finding = self._judge_unmapped(number, generator)
                if finding.verdict == "fail" and suggest and isinstance(symmetry.obs, Rep):
                    finding = dataclasses.replace(finding, suggestion=self._suggestion(generator))
                findings.append(finding)
        if isinstance(image, ImageRep):
            findings = [finding.in_pixels((*image.shape, image.channels.dim)) for finding in findings]
        return Report(tuple(findings), self._bench.coverage)

    @cached_property
    def _bench(self) -> Bench:
        return Bench(self.env, self.params, self.space, self.seed)

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._bench)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._bench)

    @cached_property
    def _later_comparison(self) -> Comparison:
        return Comparison(self._bench, _HORIZON)

    @cached_property
    def _depends_on_hidden_state(self) -> np.ndarray:
        return self._control(any_time=False)

    @cached_property
    def _depends_on_hidden_state_or_time(self) -> np.ndarray:
        return self._depends_on_hidden_state | self._control(any_time=True)

    def _control(self, any_time: bool) -> np.ndarray:
        """For each outcome: whether states that look the same can step differently."""
        bench, states = self._bench, self._finder.lookalikes(any_time)
        found = self._finder.shows(states, bench.obs[:SAMPLES]).all(axis=1)
        pairs = Pairs(np.arange(SAMPLES), states, bench.actions[:SAMPLES], np.eye(bench.obs.shape[1]))
        comparison = self._comparison
        actual = comparison.step(states, pairs.actions, comparison.keys)
        if any_time:  # at another time an episode is cut off elsewhere, which says nothing of its dynamics
            actual[:, -1] = actual[:, -1] % 2 + 2 * (comparison.outcomes[:, -1] // 2)
        return comparison.mismatches(pairs, actual)[found].any(axis=0) | (found.mean() < 0.5)

    def _judge_mapped(self, number: int, generator: Generator, state_map: Callable[[Any], Any]) -> Finding:
        try:
            states = self._bench.map_states(state_map)
        except Exception as error:
            raise InputError(
                f"The state map failed for generator {number} with {describe_exception(error)}."
            ) from error
        if states.shape != self._bench.states[:SAMPLES].shape:
            raise InputError("The state map must return a state like the one it gets, as from state.replace(...).")
        compare = partial(self._compare, number, generator, states, np.ones(SAMPLES, bool), np.array(False))
        if (finding := compare(self._comparison)).verdict != "pass":
            return finding
        # An action may reach hidden state first, and show only later.
        later = compare(self._later_comparison)
        if later.verdict == "pass":
            return finding
        return dataclasses.replace(later, reason=f"with actions held for {_HORIZON} steps, {later.reason}")

    def _judge_unmapped(self, number: int, generator: Generator) -> Finding:
        bench, finder = self._bench, self._finder
        if finder.obstacle:
            return Finding(number, "cannot tell", f"{finder.obstacle}. {_REMEDY}")
        targets = bench.obs[:SAMPLES] @ generator[0].T
        states = finder.find(bench.states[:SAMPLES], targets)
        shown = finder.shows(states, targets)
        found, hidden = shown.all(axis=1), self._depends_on_hidden_state
        finding = self._compare(number, generator, states, found, hidden, self._comparison)
        if finding.verdict == "fail" and (self._depends_on_hidden_state_or_time != hidden).any():
            # The true state map might shift the time, as for a force that oscillates.
            hidden = self._depends_on_hidden_state_or_time
            finding = self._compare(number, generator, states, found, hidden, self._comparison)
        if finding.verdict == "fail":
            return finding
        if found.mean() < _LEAST_FOUND:
            missed = [f"feature {feature}" for feature in np.flatnonzero(~shown.all(axis=0))]
            reason = f"for {1 - found.mean():.0%} of states, none was found that shows the transformed {listed(missed)}"
            return Finding(
                number, "cannot tell", f"{reason}. Either the map is wrong or the state is discrete. {_REMEDY}"
            )
        if hidden.any():
            names = listed(list(itertools.compress(self._comparison.names, hidden)))
            return Finding(number, "cannot tell", f"state that the observation hides affects {names}. {_REMEDY}")
        return finding

    def _compare(
        self,
        number: int,
        generator: Generator,
        states: np.ndarray,
        usable: Any,
        ignored: np.ndarray,
        comparison: Comparison,
    ) -> Finding:
        """Judge the `usable` pairs on the outcomes that are not `ignored`."""
        obs_matrix, action_matrix = generator
        pairs = Pairs(np.arange(SAMPLES), states, self._bench.actions[:SAMPLES] @ action_matrix.T, obs_matrix)
        # An outcome is in doubt if either side of its comparison is.
        ignored = np.broadcast_to(ignored, len(comparison.names))
        ignored = ignored | np.append(abs(obs_matrix) @ ignored[:-2] > 0, [False, False])
        wrong = comparison.mismatches(pairs) & usable[:, None] & ~ignored
        if not wrong.any():
            return Finding(number, "pass", f"all {usable.sum():,} paired steps agree")

        # Only so many are stepped again, so those that chance does not yet explain come first.
        order = np.argsort(~wrong[:, ~comparison.is_random].any(axis=1), kind="stable")
        differs, jointly = comparison.differences_in_distribution(pairs, order[wrong[order].any(axis=1)])
        names = tuple(itertools.compress(comparison.names, differs & ~ignored))
        verdict: Verdict = "fail"
        if names:
            counts = wrong.sum(axis=0)[differs & ~ignored]
            details = [f"{name} ({count:,})" for name, count in zip(names, counts, strict=True)]
            reason = f"of {usable.sum():,} paired steps, some disagree in {listed(details)}"
        elif jointly and not ignored.any():
            reason = "the outcomes of random steps agree one by one, but vary together differently"
        elif (rare := wrong.any(axis=0) & ~comparison.is_random).any():
            verdict, suspects = "cannot tell", listed(list(itertools.compress(comparison.names, rare)))
            reason = f"{wrong[:, rare].any(axis=1).sum()} of the paired steps disagree in {suspects}, too few to judge"
        else:
            verdict, reason = "pass", f"all {usable.sum():,} paired steps agree, the random ones in distribution"
        return Finding(number, verdict, reason, names)

    def _suggestion(self, generator: Generator) -> dict[str, list[int]] | None:
        variants = itertools.islice(
            promising_variants(generator, self._finder, self._comparison), _MOST_SUGGESTIONS_TRIED
        )
        return next((generator_table(*v) for v in variants if self._judge_unmapped(0, v).verdict == "pass"), None)


def _obs_matrices(symmetry: Symmetry) -> list[Any]:
    """Each generator's matrix on flattened observations. An image's would be too large to hold in full."""
    if not isinstance(image := symmetry.obs, ImageRep):
        return list(image.generators)
    pixels = np.arange(image.shape[0] * image.shape[1]).reshape(*image.shape, 1)
    return [
        sparse.kron(sparse.eye_array(pixels.size, format="csr")[move_pixels(plane, pixels).ravel()], channels, "csr")
        for plane, channels in zip(image.plane.generators, image.channels.generators, strict=True)
    ]
