"""Finding signed permutations, and flips and turns of images, from random play."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from equijax.algebra.symmetry import Symmetry
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.spaces import describe_space
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry, Generator
from equijax.symmetry.checker.report import Finding
from equijax.symmetry.discovery.found import Found, Table
from equijax.symmetry.discovery.in_play.coordinates import PLANE, Coordinates, Map
from equijax.symmetry.discovery.in_play.copies import Copies
from equijax.symmetry.discovery.in_play.moments import Moments
from equijax.symmetry.discovery.in_play.probes import MOST_PROBED, Probes
from equijax.symmetry.discovery.in_play.samples import Samples, samples_in, samples_on_host
from equijax.symmetry.discovery.in_play.search import MOST_TRIALS, GroupSearch
from equijax.symmetry.physics.check import check_by_setting_states
from equijax.symmetry.symmetry_file import symmetry_from_tables

MAX_VARIABLES = 256
_MOST_SCREENED = 4096
_SCREENED_BEFORE_PROBING = 128
_MOST_REFUTED = 24
"""Candidates that the whole check may turn down, at about a second each."""
_LEAST_EVIDENCE = 0.01
"""A map must visibly change this share of the steps."""
_BLOCKS = "For a robot, list the parts of its observation as named blocks in a symmetry file."


def found_in_play(env: Any, checker: Checker | None, seed: int, obstacle: str | None) -> Found:
    """`checker` holds the play of an environment in JAX. `obstacle` is why one on the host cannot be checked."""
    spec, space = observation_spec(env), describe_space(env.action_space)
    with_images, flat = (Coordinates(spec, space, as_images) for as_images in (True, False))
    # An array with two axes may also be a stack of vectors.
    readings = [own for own in [with_images, flat][: 1 + bool(with_images.images)] if own.starts[-1] <= MAX_VARIABLES]
    if not readings:
        raise InputError(
            f"The observation and the actions make {with_images.starts[-1]:,} variables, counting six for an image's "
            f"channel, and random play can search {MAX_VARIABLES}. Discover on a version that observes less, or write "
            "a symmetry file."
        )
    results = []
    for coordinates in readings:
        if checker:
            samples = samples_in(checker.played, coordinates)
        else:
            assert isinstance(env, HostEnvironment)
            samples = samples_on_host(env, spec, space, coordinates, seed)
        trial = _Trial(env, checker, coordinates, samples, seed)
        results.append(trial.proposed(obstacle) if obstacle else trial.confirmed())
        if results[-1].generators:
            return results[-1]
    return results[0]


class _Trial:
    """One search, with the checker as its judge."""

    def __init__(
        self, env: Any, checker: Checker | None, coordinates: Coordinates, samples: Samples, seed: int
    ) -> None:
        self._checker, self._coordinates, self._values = checker, coordinates, samples.values[:8192]
        self._spec, self._space = observation_spec(env), describe_space(env.action_space)
        self._check: Callable[[Symmetry], Any] = (
            checker.check if checker else lambda symmetry: check_by_setting_states(env, symmetry, None, seed)
        )
        self._copies = Copies(coordinates, samples)
        self._search = GroupSearch(coordinates, self._copies, Moments(samples))
        self._findings: dict[str, Finding] = {}
        self._coverage: list[str] = []
        self._screened = 0

    def confirmed(self) -> Found:
        """What the checker confirms, or else what it cannot refute."""
        confirmed = self._search.generators(self._judge("pass"))
        notes = self._notes()
        if confirmed:
            return Found(list(map(self._coordinates.table, confirmed)), "pass", notes + self._coverage)
        if table := self._signs_alone():
            note = "Episodes start on one side, which hides the symmetry from the search. There may be more of it."
            return Found([table], "pass", [note])
        if any(finding.verdict == "cannot tell" for finding in self._findings.values()):
            self._screened = 0
            if undecided := self._search.generators(self._judge("cannot tell")):
                return Found(list(map(self._coordinates.table, undecided)), "cannot tell", notes)
        return Found([], "none", notes)

    def proposed(self, obstacle: str) -> Found:
        """Without a checker, moments alone would offer to negate any command, so a map must move an action."""

        def first(candidates: Iterator[Map]) -> Map | None:
            usable = (own for own in itertools.islice(candidates, 16) if self._shows(own) and self._symmetry(own))
            return next((own for own in usable if self._coordinates.moves_actions(own)), None)

        tables = list(map(self._coordinates.table, self._search.generators(first, moving_actions=True)))
        notes = [f"Nothing can be confirmed, because {obstacle}.", _BLOCKS, *self._notes()]
        return Found(tables, "cannot tell" if tables else "none", notes)

    def _signs_alone(self) -> Table | None:
        """A change of signs that passes, which is found without the moments and so without symmetric resets."""
        if self._checker is None or self._coordinates.images or isinstance(self._spec.shape, Mapping):
            return None
        identities = (
            sparse.eye_array(size, format="csr") for size in (self._checker.programs.features, self._space.dim)
        )
        return self._checker.with_other_signs(tuple(identities), self._is_visible)

    def _is_visible(self, generator: Generator) -> bool:
        """Whether it negates no feature that is constant or rare."""
        features = self._values[:, : len(generator[0])]
        negated = features[:, generator[0].diagonal() < 0]
        return bool(negated.size and ((negated != np.median(negated, axis=0)).mean(axis=0) >= _LEAST_EVIDENCE).all())

    def _judge(self, wanted: str) -> Callable[[Iterator[Map]], Map | None]:
        def first(candidates: Iterator[Map]) -> Map | None:
            # Screening is cheaper in batches, but the first candidate is usually right.
            for size in itertools.chain([1, 4, 16], itertools.repeat(64)):
                if self._is_exhausted(wanted) or not (batch := list(itertools.islice(candidates, size))):
                    break
                if self._screened < _SCREENED_BEFORE_PROBING <= self._screened + len(batch):
                    self._start_probing()
                self._screened += len(batch)
                for candidate, symmetry in self._promising(batch, strict=wanted == "pass"):
                    if self._verdict(candidate, symmetry) == wanted:
                        return candidate
            return None

        return first

    def _start_probing(self) -> None:
        """Only once the moments let too much through, since a task may break its ties at 0 in a lopsided way."""
        checker, coordinates, features = self._checker, self._coordinates, self._search.features
        is_plain = checker and not coordinates.images and coordinates.obs_variables == checker.programs.features
        if checker and is_plain and 3 <= len(features) <= MOST_PROBED and not self._search.probes:
            directions = np.array([self._copies.direction_of(own) for own in features])
            self._search.probes = Probes(checker, directions[:, PLANE.stop : PLANE.stop + coordinates.obs_variables])

    def _promising(self, batch: list[Map], strict: bool) -> list[tuple[Map, Symmetry]]:
        usable = [(own, symmetry) for own in batch if self._shows(own) and (symmetry := self._symmetry(own))]
        if not (usable and self._checker) or self._coordinates.images:
            return usable
        generators = [FlatSymmetry(symmetry, self._spec, self._space).generators[0] for _, symmetry in usable]
        return list(itertools.compress(usable, self._checker.screen(generators, strict)))

    def _verdict(self, candidate: Map, symmetry: Symmetry) -> str | None:
        name = repr(self._coordinates.table(candidate))
        if name not in self._findings and self._refuted < _MOST_REFUTED:
            report = self._check(symmetry)
            self._findings[name] = report.findings[0]
            self._coverage = [report.coverage.rarity] if report else self._coverage
        return self._findings[name].verdict if name in self._findings else None

    def _shows(self, candidate: Map) -> bool:
        """False for a map that moves only features that are rarely active, or nearly equal."""
        plane = Map(candidate.sources[PLANE], candidate.signs[PLANE])
        sources, signs = np.hstack(
            [self._coordinates.on_variables(*own, plane) for own in zip(*candidate, strict=True)]
        )
        differs = np.abs(signs * self._values[:, sources] - self._values) > 0.05 * self._values.std(axis=0) + 1e-6
        return bool(differs.any(axis=1).mean() >= _LEAST_EVIDENCE)

    def _symmetry(self, candidate: Map) -> Symmetry | None:
        """None if the map does not keep the action space."""
        try:
            return symmetry_from_tables([self._coordinates.table(candidate)], self._spec, self._space, "candidate")
        except InputError:
            return None

    @property
    def _refuted(self) -> int:
        return sum(finding.verdict != "pass" for finding in self._findings.values())

    def _is_exhausted(self, wanted: str) -> bool:
        return self._screened >= _MOST_SCREENED or (wanted == "pass" and self._refuted >= _MOST_REFUTED)

    def _notes(self) -> list[str]:
        notes = []
        for verdict, verb in (("fail", "failed the check"), ("cannot tell", "could not be checked")):
            if own := [finding for finding in self._findings.values() if finding.verdict == verdict]:
                notes.append(f"{len(own)} map(s) that random play proposed {verb}. Of the first: {own[0].reason}.")
        if self._is_exhausted("pass") or self._search.trials >= MOST_TRIALS:
            notes.append("The search stopped at its limit, so the environment may have more symmetry than was found.")
        return notes
