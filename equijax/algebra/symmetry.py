"""The symmetry of an environment: one group acting on observations and on actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from equijax.algebra.arrays import as_matrices
from equijax.algebra.groups import Group
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError


@dataclass(frozen=True)
class Symmetry:
    """How a group acts on observations and on actions. Discrete actions move as their probabilities do.

    >>> Symmetry.from_generators(obs=[-np.eye(4)], action=[[[0, 1], [1, 0]]]).group.order
    2
    """

    obs: Rep
    action: Rep

    def __post_init__(self) -> None:
        common_group(self.obs, self.action)

    @property
    def group(self) -> Group:
        return self.obs.group

    @staticmethod
    def from_generators(obs: Any, action: Any) -> Symmetry:
        """From one observation matrix and one action matrix per generator. The group is their closure."""
        obs, action = as_matrices(obs), as_matrices(action)
        if len(obs) != len(action):
            raise InputError(
                f"Got {len(obs)} observation matrices and {len(action)} action matrices. "
                "Give one of each per generator."
            )
        corner = np.zeros((len(obs), obs.shape[1], action.shape[1]))
        group = Group.from_matrices(np.block([[obs, corner], [corner.swapaxes(1, 2), action]]))
        return Symmetry(Rep.from_generators(group, obs), Rep.from_generators(group, action))
