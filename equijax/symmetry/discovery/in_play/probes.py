"""Exact fingerprints of features that moments cannot tell apart, such as the coordinates of several obstacles."""

import itertools

import numpy as np

from equijax.spaces import Box
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.discovery.in_play.coordinates import Map

MOST_PROBED = 32
"""So many features take 40,000 probes."""
_TOLERANCE = 1e-3


class Probes:
    """The rewards of steps from states in which three features are plus or minus one value, and all others are 0.

    A map takes such a state to another, which depends only on what it does to those three. So the rewards can refute
    a map long before it is complete. A reward is NaN, and refutes nothing, if it is random or if no state was found.

    `directions` is (features, observation): the features that may move, with their copies. Others keep their value.
    """

    def __init__(self, checker: Checker, directions: np.ndarray) -> None:
        played, space, count = checker.played, checker.programs.space, len(directions)
        moves = directions.any(axis=0)
        value = np.median(np.median(np.abs(played.obs[:, moves]), axis=0))
        # Row 2i + 1 is the negative of row 2i.
        steps = value * np.stack([directions, -directions], axis=1).reshape(2 * count, -1)
        triples = np.array(
            [own for own in itertools.combinations(range(2 * count), 3) if len({n // 2 for n in own}) == 3]
        )
        obs = (np.where(moves, 0, played.obs[0]) + steps[triples].sum(axis=1)).astype(np.float32)
        # Every map keeps the centre of a box, and the mean over all discrete actions.
        actions = [space.center * np.ones(space.dim)] if isinstance(space, Box) else np.eye(space.dim)
        first, second = checker.rewards_from(obs, np.array(actions))
        rewards = np.where(_differ(first, second), np.nan, (first + second) / 2)
        self._rewards = np.full((2 * count,) * 3, np.nan, np.float32)
        for order in itertools.permutations(triples.T):
            self._rewards[order] = rewards

    def agree(self, mapped: Map) -> bool:
        """Whether the first features could take the values of `mapped`. All but the last are known to."""
        here = np.arange(2 * len(mapped.sources))
        there = 2 * mapped.sources.repeat(2) + (here % 2 ^ (mapped.signs.repeat(2) < 0))
        return not _differ(*(self._rewards[np.ix_(own[-2:], own, own)] for own in (here, there))).any()


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs(first - second) > _TOLERANCE * (np.abs(first) + np.abs(second)) + 1e-5
