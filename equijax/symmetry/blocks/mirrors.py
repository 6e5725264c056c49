"""What the mirror does to a list of numbers, and the table that says so for a robot's joints, actions and feet."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from equijax.algebra.arrays import SignedPermutations, as_numbers, require_permutation
from equijax.errors import InputError, require_choice

_TABLE_KEYS = ("joint_permutation", "joint_signs", "action_permutation", "action_signs", "foot_permutation")


class Mirror(NamedTuple):
    """The mirror image of `x` is `signs * x[permutation]`."""

    permutation: np.ndarray
    signs: np.ndarray

    @property
    def size(self) -> int:
        return len(self.signs)

    def as_generators(self) -> SignedPermutations:
        return SignedPermutations(self.permutation[None], self.signs[None])


class RobotMirror(NamedTuple):
    """What a model supplies. Joints and feet are None if nothing says how they move."""

    actions: Mirror
    joints: Mirror | None
    feet: Mirror | None


def in_place(*signs: int) -> Mirror:
    return Mirror(np.arange(len(signs)), np.array(signs))


def in_a_row(parts: Sequence[Mirror]) -> Mirror:
    """For several lists, one after another."""
    starts = np.cumsum([0, *(part.size for part in parts)])
    permutations = [start + part.permutation for start, part in zip(starts, parts, strict=False)]
    return Mirror(np.concatenate(permutations), np.concatenate([part.signs for part in parts]))


def in_a_grid(rows: Mirror, columns: Mirror) -> Mirror:
    """For a table that is flattened row by row."""
    permutation = rows.permutation[:, None] * columns.size + columns.permutation
    return Mirror(permutation.ravel(), np.outer(rows.signs, columns.signs).ravel())


def robot_in(table: Mapping[str, Any]) -> RobotMirror:
    """Read a [model] table. An omitted permutation or list of signs means identity."""
    for key in table:
        require_choice("key of [model]", key, _TABLE_KEYS)
    if (actions := _mirror_in(table, "action")) is None:
        raise InputError("[model] does not say how the actions move. Add action_permutation, action_signs or both.")
    return RobotMirror(actions, _mirror_in(table, "joint"), _mirror_in(table, "foot"))


def _mirror_in(table: Mapping[str, Any], part: str) -> Mirror | None:
    keys = f"{part}_permutation", f"{part}_signs"
    given = {key: as_numbers(table[key], 1, f"{key} to be a list of numbers") for key in keys if key in table}
    if not given:
        return None
    size = max(map(len, given.values()))
    permutation, signs = given.get(keys[0], np.arange(size)), given.get(keys[1], np.ones(size))
    if len(permutation) != len(signs):
        raise InputError(f"{keys[0]} has {len(permutation)} entries, and {keys[1]} {len(signs)}. Give equally many.")
    require_permutation(keys[0], permutation)
    if (np.abs(signs) != 1).any():
        raise InputError(f"{keys[1]} has {signs[np.abs(signs) != 1][0]:g}. Each sign is 1 or -1.")
    permutation, signs = permutation.astype(int), signs.astype(int)
    if (wrong := np.flatnonzero((permutation[permutation] != np.arange(size)) | (signs[permutation] != signs))).size:
        raise InputError(
            f"Mirroring twice does not restore {part} {wrong[0]}. Let each trade places with at most one other, "
            "and give both the same sign."
        )
    return Mirror(permutation, signs)
