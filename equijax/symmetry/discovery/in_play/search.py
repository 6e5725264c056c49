"""Generators of the group of all maps that keep the moments and that a judge accepts.

The coordinates are put in an order. Going through it backwards, the search looks for a map that fixes all earlier
coordinates and takes this one somewhere that the maps found so far cannot. Together, those generate the whole group.
"""

from collections.abc import Callable, Iterator

import numpy as np

from equijax.symmetry.discovery.in_play.coordinates import PLANE, Coordinates, Map
from equijax.symmetry.discovery.in_play.copies import Copies
from equijax.symmetry.discovery.in_play.moments import Moments
from equijax.symmetry.discovery.in_play.probes import Probes

Judge = Callable[[Iterator[Map]], Map | None]
"""Gives the first of some candidates that is a symmetry."""
Choice = tuple[int, int]
"""A source and a sign for one coordinate."""

MOST_TRIALS = 60_000


class GroupSearch:
    def __init__(self, coordinates: Coordinates, copies: Copies, moments: Moments) -> None:
        self._coordinates, self._copies, self._moments = coordinates, copies, moments
        self._order = self._most_tied_first()
        self.trials = 0
        """How many choices were tested against the moments. At `MOST_TRIALS` the search gives up."""
        self.features = [own for own in self._order if coordinates.kinds[own][0] == "obs"]
        """The coordinates of the observation, in the order in which they are chosen."""
        self.probes: Probes | None = None
        """Of those features, as a second test of each choice."""

    def generators(self, judge: Judge, moving_actions: bool = False) -> list[Map]:
        """With `moving_actions`, the search leaves out the part of the group that is sure to move no action."""
        found: list[Map] = []
        self.trials, depths = 0, list(range(len(self._order)))
        while moving_actions and depths and self._coordinates.kinds[self._order[depths[-1]]][0] != "action":
            depths.pop()
        for depth in reversed(depths):
            fixed, own = [(earlier, 1) for earlier in self._order[:depth]], (self._order[depth], 1)
            refuted: set[Choice] = set()
            for choice in self._choices(fixed):
                if choice in refuted or choice in _orbit(own, found):
                    continue
                if (accepted := judge(self._completions([*fixed, choice]))) is None:
                    refuted |= _orbit(choice, found)
                else:
                    found.append(accepted)
        return found

    def _choices(self, chosen: list[Choice]) -> list[Choice]:
        """For the next coordinate. It stays in its place if it can, so that the plainest map comes first."""
        own, kinds, taken = self._order[len(chosen)], self._copies.kinds, {source for source, _ in chosen}
        free = [other for other in self._order if other not in taken and kinds[other] == kinds[own]]
        takers = {self._order[place] for place, (source, _) in enumerate(chosen) if source == own}
        free.sort(key=lambda other: (other != own, other not in takers))
        return [(source, sign) for source in free for sign in (1, -1)]

    def _completions(self, chosen: list[Choice]) -> Iterator[Map]:
        """Every whole map that starts with these choices, if the last of them keeps the moments."""
        pending = [chosen]
        while pending and self.trials < MOST_TRIALS:
            self.trials += 1
            if not (self._keeps_probes(chosen := pending.pop()) and self._keeps_moments(chosen)):
                continue
            if len(chosen) < len(self._order):
                pending += [[*chosen, choice] for choice in reversed(self._choices(chosen))]
                continue
            candidate = self._coordinates.identity()
            candidate.sources[self._order], candidate.signs[self._order] = np.array(chosen).T
            yield self._copies.with_followers(candidate)

    def _keeps_probes(self, chosen: list[Choice]) -> bool:
        if self.probes is None or chosen[-1][0] not in self.features:
            return True
        of_features = [(self.features.index(source), sign) for source, sign in chosen if source in self.features]
        return self.probes.agree(Map(*np.array(of_features).T))

    def _keeps_moments(self, chosen: list[Choice]) -> bool:
        coordinates, last = self._coordinates, self._order[len(chosen) - 1]
        if not (new := len(coordinates.variables_of(last))):
            return True
        if coordinates.images:
            plane = Map(*np.array(chosen[PLANE]).T)
            targets = np.concatenate([coordinates.variables_of(own) for own in self._order[: len(chosen)]])
            mapped = Map(*np.hstack([coordinates.on_variables(*choice, plane) for choice in chosen]))
        else:
            sources, signs = np.array(chosen).T
            targets, mapped = coordinates.starts[self._order[: len(chosen)]], Map(coordinates.starts[sources], signs)
        return self._moments.agree(targets, mapped, new)

    def _most_tied_first(self) -> list[int]:
        """The plane, and then always the coordinate that depends most on an earlier one, so that errors show early."""
        order = [own for own in self._copies.leaders if own < PLANE.stop]
        left = {own: self._coordinates.variables_of(own) for own in self._copies.leaders[len(order) :]}
        ties = self._moments.ties()
        np.fill_diagonal(ties, 0)
        pull = 1e-6 * ties.sum(axis=0)
        while left:
            order.append(max(left, key=lambda own: pull[left[own]].max()))
            pull = np.maximum(pull, ties[left.pop(order[-1])].max(axis=0))
        return order


def _orbit(start: Choice, maps: list[Map]) -> set[Choice]:
    """Everywhere that products of these maps take a signed coordinate."""
    reached, pending = {start}, [start]
    for coordinate, sign in pending:
        for sources, signs in maps:
            if (image := (int(sources[coordinate]), sign * int(signs[coordinate]))) not in reached:
                reached.add(image)
                pending.append(image)
    return reached
