"""How a group acts on a dict of vectors and images."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from equijax.algebra.arrays import as_array
from equijax.algebra.groups import Group
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK


class DictRep(Mapping[str, Rep | ImageRep]):
    """One representation for each key of a dict. Unlike a dict, it is hashable and has `act`.

    Args:
        reps: A `Rep` or an `ImageRep` for each key, all of one group.
        mask: How the group moves the key `action_mask`, which then needs no entry in `reps`.
    """

    def __init__(self, reps: Mapping[str, Rep | ImageRep], mask: Rep | None = None) -> None:
        if mask and reps.get(ACTION_MASK, mask) != mask:
            raise InputError(f"{ACTION_MASK} moves as the actions do, and needs no declaration. Remove it.")
        self._reps = {key: reps[key] for key in sorted(reps, key=str) if not (mask and key == ACTION_MASK)}
        self.mask = mask
        if not self._reps:
            raise InputError('A dict of representations needs at least one key, as in {"state": rep}.')
        first = channels_of(next(iter(self._reps.values())))
        for key, rep in self._reps.items():
            if not isinstance(key, str) or not isinstance(rep, Rep | ImageRep):
                raise InputError(f"Expected a name and a Rep or an ImageRep, got {key!r}: {rep!r}.")
            common_group(channels_of(rep), mask or first)
        self.group: Group = first.group

    def of(self, key: str) -> Rep | ImageRep:
        """The representation of a key, the mask's included. An undeclared key is refused."""
        if key == ACTION_MASK and self.mask:
            return self.mask
        if key not in self._reps:
            raise InputError(
                f"The symmetry does not say how {key!r} moves, only {', '.join(self._reps)}. Declare that key too, "
                "with copies of trivial(group) if nothing changes it."
            )
        return self._reps[key]

    def act(self, g: int, x: Mapping[str, Any]) -> dict[str, Any]:
        """Apply `g` to each array of a dict. A `Rep` acts on its array flattened, or on an index as on its one-hot."""
        if not isinstance(x, Mapping):
            raise InputError(f"Expected a dict with the keys {', '.join(self._reps)}, got a {type(x).__name__}.")
        arrays = {key: as_array(array) for key, array in x.items()}
        leading, moved = self.leading_shape(arrays), {}
        for key, array in arrays.items():
            if isinstance(rep := self.of(key), ImageRep):
                moved[key] = rep.act(g, array)
            elif _is_index(rep, array, leading) and rep.moves:
                destinations = rep.moves.permutations[self.group.inverses[self.group.require_element(g)]]
                moved[key] = array.__array_namespace__().asarray(destinations, dtype=array.dtype)[array]
            else:
                moved[key] = rep.act(g, array.reshape(*leading, rep.dim)).reshape(array.shape)
        return moved

    def leading_shape(self, arrays: Mapping[str, Any]) -> tuple[int, ...]:
        """The batch's axes: the fewest after which every array has the size that its representation needs."""
        shortest = min((array.shape for array in arrays.values()), key=len)
        for leading in (shortest[:ndim] for ndim in range(len(shortest) + 1)):
            if all(_fits(self.of(key), array, leading) for key, array in arrays.items()):
                return leading
        found = "; ".join(f"{key} has shape {x.shape}, and needs {self.of(key).dim}" for key, x in arrays.items())
        raise InputError(
            f"After the batch's axes, each array must have as many numbers as its Rep has features: {found}."
        )

    def __getitem__(self, key: str) -> Rep | ImageRep:
        return self._reps[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reps)

    def __len__(self) -> int:
        return len(self._reps)

    def __hash__(self) -> int:
        return hash(tuple(self._reps.items()))

    def __repr__(self) -> str:
        return repr(self._reps)


def _is_index(rep: Rep | ImageRep, array: Any, leading: tuple[int, ...]) -> bool:
    permutes = isinstance(rep, Rep) and rep.dim > 1 and rep.only_permutes
    return permutes and array.dtype.kind in "iu" and array.shape == leading


def _fits(rep: Rep | ImageRep, array: Any, leading: tuple[int, ...]) -> bool:
    whole = array.shape[: len(leading)] == leading and math.prod(array.shape[len(leading) :]) == rep.dim
    return whole or _is_index(rep, array, leading)
