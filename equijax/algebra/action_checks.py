"""Whether a representation maps an action space onto itself."""

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.spaces import ActionSpace, Box, Discrete


def require_preserved(space: ActionSpace, rep: Rep) -> None:
    """Refuse a representation that would turn a valid action into an invalid one."""
    if isinstance(space, Discrete):
        _require_permuted(space, rep)
    else:
        _require_same_bounds(space, rep)


def _require_permuted(space: Discrete, rep: Rep) -> None:
    if rep.dim != space.n:
        raise InputError(f"The symmetry must permute the {space.n} discrete actions, but its action is {rep}.")
    for number, matrix in enumerate(rep.generators):
        if not (signed_permutations(matrix) and (matrix >= 0).all()):
            raise InputError(
                f"Generator {number} must permute the discrete actions, without signs or mixing. "
                "Give it only an action_permutation, or a permutation matrix."
            )


def _require_same_bounds(space: Box, rep: Rep) -> None:
    if rep.dim != space.dim:
        raise InputError(f"The actions have {space.dim} dimensions, but the symmetry's action is {rep}.")
    bounds = np.array([space.low, space.high])
    for number, matrix in enumerate(rep.generators):
        ends = matrix * np.where(matrix != 0, bounds[:, None], 0)
        moved = np.array([ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)])
        if wrong := np.flatnonzero(~np.isclose(moved, bounds, rtol=1e-6, atol=0).all(axis=0)).tolist():
            axis = wrong[0]
            raise InputError(
                f"Generator {number} does not preserve the action bounds: entry {axis} of its action would "
                f"span {moved[:, axis].round(6).tolist()}, not {bounds[:, axis].round(6).tolist()}, so clipping "
                "would break the symmetry. Correct its action map, or the environment's bounds."
            )
