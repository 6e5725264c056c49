"""The map on the physical state that goes with a generator, which declares only observations and actions."""

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from equijax.symmetry.affine_map import AffineMap
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.physics.pairs import Claim, Yardstick
from equijax.symmetry.physics.simulator import NO_RESET, Play, Script, Simulator, replay

if TYPE_CHECKING:
    from equijax.symmetry.robots.matching import Matching
    from equijax.symmetry.robots.rest_pose import RestPose

MOST_CANDIDATES = 384
LONGEST_PERMUTED = 4
"""A state of so many numbers has 384 signed permutations."""
_MOST_TRIED = 4
_PROBES = 16


class Candidate(NamedTuple):
    """A map on the state, and the matchings of the model that give it, if it comes from one."""

    on_states: AffineMap
    matchings: "list[Matching]"


def model_candidates(rest: "RestPose") -> list[Candidate]:
    """One for each flip, turn or exchange of limbs that fits the model, if only loosely."""
    from equijax.symmetry.robots.matching import matchings
    from equijax.symmetry.robots.state import state_map

    found: dict[bytes, Candidate] = {}
    for matching, sign in itertools.product(matchings(rest), (1, -1)):
        on_states = state_map(rest, matching, sign)
        own = found.setdefault(on_states.fingerprint(), Candidate(on_states, [])).matchings
        if not own or own[-1] is not matching:
            own.append(matching)
    return list(found.values())


def plain_candidates(size: int) -> list[Candidate]:
    """For a state with no model: its signed permutations, or only its signs, or the identity, as its size allows."""
    orders = itertools.permutations(range(size)) if size <= LONGEST_PERMUTED else [tuple(range(size))]
    patterns = itertools.product([1.0, -1.0], repeat=size) if 2**size <= MOST_CANDIDATES else [(1.0,) * size]
    matrices = (np.diag(signs)[list(order)] for order, signs in itertools.product(orders, patterns))
    return [Candidate(AffineMap(matrix, np.zeros(size)), []) for matrix in matrices]


class Prober:
    """Tries maps on a few steps of random play. `images` holds the states that the maps are applied to."""

    def __init__(self, simulator: Simulator, play: Play, yardstick: Yardstick, images: np.ndarray) -> None:
        self._simulator, self._play, self._yardstick = simulator, play, yardstick
        rows = np.random.default_rng(0).choice(len(images), _PROBES, replace=False)
        script = Script(play.script.states[rows], play.script.actions[rows], np.full(_PROBES, NO_RESET))
        simulator.use(simulator.model)
        self._results, self._script = replay(simulator, script), script._replace(states=images[rows])

    def likeliest(self, generator: Generator, candidates: list[Candidate]) -> list[Candidate]:
        """The few whose images show most nearly the transformed observation, the likeliest first."""
        self._simulator.use(self._simulator.model)
        errors = np.array([self._errors(Claim(generator, candidate.on_states)) for candidate in candidates])
        in_obs = errors[:, : self._yardstick.features].sum(axis=1)
        tied = np.flatnonzero(in_obs <= 1.1 * in_obs.min() + 0.02)
        # These differ in what the observation hides, such as the heading. A policy cannot tell a hidden value from a
        # bias, so only the images that start as episodes really do count.
        shifted = np.array([np.count_nonzero(self._shift_of_starts(candidates[n].on_states)) for n in tied])
        tied = tied[shifted == shifted.min()]
        order = np.argsort(errors[tied].sum(axis=1).round(3), kind="stable")
        return [candidates[number] for number in tied[order[:_MOST_TRIED]]]

    def recentred(self, claim: Claim) -> AffineMap | None:
        """The map with each hidden coordinate moved back to where episodes start it, if it took any away from there."""
        self._simulator.use(self._simulator.model)
        shifts, (matrix, offset) = self._shift_of_starts(claim.on_states), claim.on_states
        before, hidden = self._stepped(claim), np.zeros(len(shifts))
        for column in np.flatnonzero(shifts):
            shift = shifts * (np.arange(len(shifts)) == column)
            after = self._stepped(claim._replace(on_states=AffineMap(matrix, offset - shift)))
            changed = np.abs(after - before) > self._yardstick.tolerance(claim, before)
            if changed[:, : self._yardstick.features].any(axis=1).mean() < 0.25:
                hidden += shift
        return AffineMap(matrix, offset - hidden) if hidden.any() else None

    def _stepped(self, claim: Claim) -> np.ndarray:
        return replay(self._simulator, claim.on_script(self._script))

    def _errors(self, claim: Claim) -> np.ndarray:
        """For each column, the median error in deviations, which a lopsided contact now and then does not move."""
        errors = np.abs(self._stepped(claim) - claim.on_results(self._results))
        return np.median(errors / (self._yardstick.scale + 1e4 * self._yardstick.precision), axis=0).clip(max=1)

    def _shift_of_starts(self, on_states: AffineMap) -> np.ndarray:
        """How far the map moves the mean of each coordinate over resets, or 0 where chance explains that."""
        starts = self._play.starts
        moves = on_states(starts) - starts
        chance = 5 * moves.std(axis=0) / np.sqrt(len(starts)) + 1e-6
        return np.where(np.abs(moves.mean(axis=0)) > chance, moves.mean(axis=0), 0)
