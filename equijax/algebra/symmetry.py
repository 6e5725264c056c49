"""The symmetry of an environment: one group acting on observations and on actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from equijax.algebra.arrays import as_generators, count_generators
from equijax.algebra.dicts import DictRep
from equijax.algebra.groups import Group, acting_together
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError
from equijax.spaces import by_key


@dataclass(frozen=True, init=False)
class Symmetry:
    """How a group acts on observations and on actions.

    Args:
        obs: A `Rep` for a vector, an `ImageRep` for an image, or a dict of those for a dict observation. Each answers
            `symmetry.obs.act(g, obs)`. The key `action_mask` moves as the actions do, and needs no entry.
        action: A `Rep`. Discrete actions move as their probabilities do. For MultiDiscrete actions it permutes the
            choices of all components, listed one component after another.
        approximate: Whether the environment is known to break this symmetry now and then.

    Example:
        >>> import numpy as np
        >>> mirror = Symmetry.from_generators(obs=[-np.eye(2)], action=[[[0, 1], [1, 0]]])
        >>> both = Symmetry(obs={"state": mirror.obs}, action=mirror.action)
        >>> both.obs.act(1, {"state": np.array([1, 2]), "action_mask": np.array([True, False])})
        {'state': array([-1, -2]), 'action_mask': array([False,  True])}
    """

    obs: Rep | ImageRep | DictRep
    action: Rep
    approximate: bool = field(default=False, compare=False)

    def __init__(
        self, obs: Rep | ImageRep | Mapping[str, Rep | ImageRep], action: Rep, *, approximate: bool = False
    ) -> None:
        if isinstance(obs, Mapping):
            obs = DictRep(obs, mask=action)
        for rep in by_key(obs).values():
            common_group(channels_of(rep), action)
        vars(self).update(obs=obs, action=action, approximate=approximate)

    @property
    def group(self) -> Group:
        return self.action.group

    def rep_of(self, key: str) -> Rep | ImageRep:
        """How the group acts on one key of a dict observation, or for the key "" on an observation that is an array."""
        if isinstance(self.obs, DictRep) != bool(key):
            declared, given = (
                ("one array", "a dict") if key else (f"a dict of {', '.join(by_key(self.obs))}", "one array")
            )
            raise InputError(f"The symmetry is for observations that are {declared}, but this one is {given}.")
        return self.obs.of(key) if isinstance(self.obs, DictRep) else self.obs

    @staticmethod
    def from_generators(obs: Any, action: Any, *, plane: Any = None, shape: Any = None) -> Symmetry:
        """A symmetry from the matrices of its generators. The group is all that they generate.

        Args:
            obs: (generators, features, features), which for an image acts on its channels. For a dict observation,
                a dict of those.
            action: (generators, actions, actions).
            plane: For an image, each generator's 2 × 2 matrix. For a dict observation, a dict for its images.
            shape: For an image, its (rows, columns), and likewise a dict.

        Returns:
            The `Symmetry`. Any matrices may be given as `SignedPermutations`, which never become matrices.

        Example:
            >>> import numpy as np
            >>> Symmetry.from_generators({"state": [-np.eye(4)]}, action=[[[0, 1], [1, 0]]]).group.order
            2
        """
        sides, planes, shapes = (by_key({} if given is None else given) for given in (obs, plane, shape))
        if planes.keys() != shapes.keys() or planes.keys() - sides.keys():
            raise InputError("For each image, give both plane and shape. For other observations, give neither.")
        given = {f"{key} observation".strip(): maps for key, maps in sides.items()} | {"action": action}
        given |= {f"{key} plane".strip(): maps for key, maps in planes.items()}
        checked = {name: as_generators(maps) for name, maps in given.items()}
        if len({count_generators(maps) for maps in checked.values()}) > 1:
            counts = " and ".join(f"{count_generators(maps)} {name} matrices" for name, maps in checked.items())
            raise InputError(f"Got {counts}. Give one of each per generator.")
        group = acting_together(Group.from_matrices(maps) for maps in checked.values())
        reps = [Rep.from_generators(group, maps) for maps in checked.values()]
        of_key: dict[str, Any] = dict(zip(sides, reps, strict=False))
        for key, rep in zip(planes, reps[len(sides) + 1 :], strict=True):
            of_key[key] = ImageRep(rep, of_key[key], shapes[key])
        return Symmetry(of_key if isinstance(obs, Mapping) else of_key[""], reps[len(sides)])

    def to_generators(self) -> dict[str, Any]:
        """The arguments of `from_generators` that give this symmetry, as signed permutations wherever they are such."""
        reps = by_key(self.obs)
        images = {key: rep for key, rep in reps.items() if isinstance(rep, ImageRep)}
        sides: dict[str, Any] = {"obs": {key: _maps(channels_of(rep)) for key, rep in reps.items()}}
        if images:
            sides["plane"] = {key: _maps(image.plane) for key, image in images.items()}
            sides["shape"] = {key: image.shape for key, image in images.items()}
        return {name: side.get("", side) for name, side in sides.items()} | {"action": _maps(self.action)}


def _maps(rep: Rep) -> Any:
    return rep.steps or rep.generators
