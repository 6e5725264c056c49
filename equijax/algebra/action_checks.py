"""Whether a representation maps an action space onto itself."""

from collections.abc import Iterator

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.algebra.blocks import Block
from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.spaces import ActionSpace, Box, Discrete, MultiDiscrete


def require_preserved(space: ActionSpace, rep: Rep) -> None:
    """Refuse a representation that would turn a valid action into an invalid one."""
    if isinstance(space, Discrete):
        _require_permuted(space, rep)
    elif isinstance(space, MultiDiscrete):
        _require_permuted(space, rep)
        _require_whole_components(space, rep)
    else:
        _require_same_bounds(space, rep)


def _require_permuted(space: Discrete | MultiDiscrete, rep: Rep) -> None:
    if rep.dim != space.dim:
        raise InputError(f"The symmetry must permute the {space.dim} discrete actions, but its action is {rep}.")
    for number in range(rep.group.num_generators):
        if not all(_permutes(part.block, number) for part in rep.parts):
            raise InputError(
                f"Generator {number} must permute the discrete actions, without signs or mixing. "
                "Give it only an action_permutation, or a permutation matrix."
            )


def _require_whole_components(space: MultiDiscrete, rep: Rep) -> None:
    assert rep.steps is not None
    for number, sources in enumerate(space.components[rep.steps.permutations]):
        if (mixed := space.components[sources != sources[space.offsets][space.components]]).size:
            raise InputError(
                f"Generator {number} fills component {mixed[0]} of the action with the choices of several. List the "
                f"{space.dim} choices one component after another, and move each component's choices together."
            )


def _permutes(block: Block, number: int) -> bool:
    """Whether that generator only moves the block's features."""
    step = block.steps.select([number]) if block.steps else signed_permutations(block.generators[[number]])
    return step is not None and bool((step.signs > 0).all())


def _require_same_bounds(space: Box, rep: Rep) -> None:
    if rep.dim != space.dim:
        raise InputError(f"The actions have {space.dim} dimensions, but the symmetry's action is {rep}.")
    bounds = np.array([space.low, space.high])
    for number, moved in enumerate(_moved_bounds(rep, bounds)):
        if wrong := np.flatnonzero(~np.isclose(moved, bounds, rtol=1e-6, atol=0).all(axis=0)).tolist():
            axis = wrong[0]
            raise InputError(
                f"Generator {number} does not preserve the action bounds: entry {axis} of its action would "
                f"span {moved[:, axis].round(6).tolist()}, not {bounds[:, axis].round(6).tolist()}, so clipping "
                "would break the symmetry. Correct its action map, or the environment's bounds."
            )


def _moved_bounds(rep: Rep, bounds: np.ndarray) -> Iterator[np.ndarray]:
    """For each generator, the (2, dim) least and greatest values of each axis once it has moved the box."""
    if rep.steps:
        for permutation, signs in zip(*rep.steps, strict=True):
            yield np.sort(signs * bounds[:, permutation], axis=0) + 0.0
    else:
        for matrix in rep.generators:
            ends = matrix * np.where(matrix != 0, bounds[:, None], 0)
            yield np.array([ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)])
