"""The symmetry of an environment: one group acting on observations and on actions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from equijax.algebra.arrays import as_generators, count_generators
from equijax.algebra.groups import Group, acting_together
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError


@dataclass(frozen=True)
class Symmetry:
    """How a group acts on observations and on actions. Discrete actions move as their probabilities do.

    >>> import numpy as np
    >>> Symmetry.from_generators(obs=[-np.eye(4)], action=[[[0, 1], [1, 0]]]).group.order
    2
    """

    obs: Rep | ImageRep
    action: Rep
    approximate: bool = field(default=False, compare=False, kw_only=True)
    """Whether the environment is known to break this symmetry now and then."""

    def __post_init__(self) -> None:
        common_group(channels_of(self.obs), self.action)

    @property
    def group(self) -> Group:
        return self.action.group

    @property
    def flat_obs(self) -> Rep:
        """How the group acts on a flattened observation."""
        return self.obs.flat if isinstance(self.obs, ImageRep) else self.obs

    @staticmethod
    def from_generators(obs: Any, action: Any, *, plane: Any = None, shape: Any = None) -> Symmetry:
        """From one observation matrix and one action matrix per generator. The group is their closure.

        For images of `shape` (rows, columns), `plane` has each generator's 2 × 2 matrix, and `obs` acts on channels.
        In place of its matrices, any of the three may be `SignedPermutations`, which never become matrices.
        """
        if (plane is None) != (shape is None):
            raise InputError("For images, give both plane and shape. For other observations, give neither.")
        given = {"observation": obs, "action": action} | ({} if plane is None else {"plane": plane})
        sides = {name: as_generators(maps) for name, maps in given.items()}
        if len({count_generators(maps) for maps in sides.values()}) > 1:
            counts = " and ".join(f"{count_generators(maps)} {name} matrices" for name, maps in sides.items())
            raise InputError(f"Got {counts}. Give one of each per generator.")
        group = acting_together(Group.from_matrices(maps) for maps in sides.values())
        rep_obs, rep_action, *planes = (Rep.from_generators(group, maps) for maps in sides.values())
        return Symmetry(ImageRep(planes[0], rep_obs, shape) if planes else rep_obs, rep_action)

    def to_generators(self) -> dict[str, Any]:
        """The arguments of `from_generators` that give this symmetry, as plain lists."""
        action = {"action": self.action.generators.tolist()}
        if not isinstance(image := self.obs, ImageRep):
            return {"obs": image.generators.tolist(), **action}
        pixels = {"plane": image.plane.generators.tolist(), "shape": list(image.shape)}
        return {"obs": image.channels.generators.tolist(), **action, **pixels}
