"""Coordinates that are constant, or copies of others. Moving them changes nothing, and must not count as a symmetry."""

import numpy as np

from equijax.symmetry.discovery.in_play.coordinates import PLANE, Coordinates, Map
from equijax.symmetry.discovery.in_play.samples import Samples

_EQUAL = 1e-5


class Copies:
    """Of coordinates that are equal up to their signs, the search moves the first, and the others follow it.

    Attributes:
        leaders: The coordinates that the search moves.
        kinds: For each of those, a label. Only those with equal labels can trade places, with all their followers.
    """

    def __init__(self, coordinates: Coordinates, samples: Samples) -> None:
        self._identity = coordinates.identity()
        self._members: dict[int, list[tuple[int, int]]] = {}
        values, changes = samples.values, samples.changes
        sizes = np.abs(values).max(axis=0)
        varies = np.ptp(values, axis=0) > _EQUAL * sizes
        varies[: changes.shape[1]] |= np.abs(changes).max(axis=0) > _EQUAL * sizes[: changes.shape[1]]
        for coordinate in range(PLANE.stop, len(coordinates)):
            if varies[own := coordinates.variables_of(coordinate)].any():
                copied = (
                    (leader, sign)
                    for leader in self._members
                    if coordinates.kinds[leader][0] == coordinates.kinds[coordinate][0] == "obs"
                    for sign in (1, -1)
                    if _equal(samples, own, coordinates.variables_of(leader), sign, _EQUAL * sizes[own])
                )
                leader, sign = next(copied, (coordinate, 1))
                self._members.setdefault(leader, []).append((coordinate, sign))
        if any(coordinates.kinds[leader] in [("obs", key) for key in coordinates.images] for leader in self._members):
            self._members = {axis: [(axis, 1)] for axis in range(PLANE.stop)} | self._members
        self.leaders = list(self._members)
        self.kinds = {leader: [coordinates.kinds[n] for n, _ in own] for leader, own in self._members.items()}

    def direction_of(self, leader: int) -> np.ndarray:
        """(coordinates,): the sign of each copy of a leader, and otherwise 0."""
        direction = np.zeros(len(self._identity.signs))
        for own, sign in self._members[leader]:
            direction[own] = sign
        return direction

    def with_followers(self, candidate: Map) -> Map:
        """The map on all coordinates, from one that moves the leaders alone."""
        sources, signs = (array.copy() for array in self._identity)
        for leader, members in self._members.items():
            for (own, own_sign), (source, sign) in zip(members, self._members[candidate.sources[leader]], strict=True):
                sources[own], signs[own] = source, own_sign * sign * candidate.signs[leader]
        return Map(sources, signs)


def _equal(samples: Samples, first: np.ndarray, second: np.ndarray, sign: int, slack: np.ndarray) -> bool:
    # A few rows settle nearly every pair.
    parts = (samples.values[:64], samples.values, samples.changes)
    return len(first) == len(second) and all((abs(x[:, first] - sign * x[:, second]) <= slack).all() for x in parts)
