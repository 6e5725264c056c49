"""A symmetry as matrices on flat observations and actions, and the names that a user knows their entries by."""

from typing import Any

import numpy as np
from scipy import sparse

from equijax.algebra.action_checks import require_preserved
from equijax.algebra.images import ImageRep, pixel_sources
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.observations import ObservationSpec
from equijax.errors import InputError
from equijax.spaces import ActionSpace, by_key

Generator = tuple[Any, Any]
"""An observation matrix and an action matrix, dense or sparse."""


class FlatSymmetry:
    """The keys of a dict observation follow each other in the order of `spec`. A misfit is refused."""

    def __init__(self, symmetry: Symmetry, spec: ObservationSpec, space: ActionSpace) -> None:
        self.reps = {key: symmetry.rep_of(key) for key in spec.features()}
        _require_fit(symmetry, self.reps, spec)
        require_preserved(space, symmetry.action)
        on_obs = [sparse.block_diag(own, "csr") for own in zip(*map(_matrices, self.reps.values()), strict=True)]
        self.generators: list[Generator] = list(zip(on_obs, _matrices(symmetry.action), strict=True))

    def name_of_feature(self, number: int) -> str:
        """Such as `feature 3`, `pixel (0, 2, 1)` or `state feature 3`, from its place in the flat observation."""
        ends = np.cumsum([rep.dim for rep in self.reps.values()])
        key = list(self.reps)[place := np.searchsorted(ends, number, "right")]
        rep, number = self.reps[key], int(number - ends[place] + self.reps[key].dim)
        if isinstance(rep, ImageRep):
            return f"{key} pixel {tuple(map(int, np.unravel_index(number, (*rep.shape, rep.channels.dim))))}".strip()
        return f"{key} feature {number}".strip()


def outcome_names(outcomes: np.ndarray, features: int) -> list[str]:
    return [f"feature {n}" if n < features else ("reward", "termination")[n - features] for n in outcomes]


def _require_fit(symmetry: Symmetry, reps: dict[str, Rep | ImageRep], spec: ObservationSpec) -> None:
    if absent := by_key(symmetry.obs).keys() - reps.keys():
        raise InputError(f"The symmetry declares {min(absent)!r}, but the observation has only {', '.join(reps)}.")
    for key, rep in reps.items():
        if isinstance(rep, Rep):
            rep.require_features((spec.features()[key],))
        elif rep.leading_shape(by_key(spec.shape)[key]):
            raise InputError(f"Each observation holds several images of {rep.shape}. Stack them as channels.")


def _matrices(rep: Rep | ImageRep) -> list[sparse.csr_array]:
    """Each generator's matrix on flattened features. It is sparse, so a permutation takes linear room."""
    if isinstance(rep, ImageRep):
        identity = sparse.eye_array(rep.shape[0] * rep.shape[1], format="csr", dtype=np.float32)
        pairs = zip(pixel_sources(rep.plane.generators, rep.shape), _matrices(rep.channels), strict=True)
        return [sparse.kron(identity[sources], channels, "csr") for sources, channels in pairs]
    matrices = []
    for number in range(rep.group.num_generators):
        entries = []
        for block, features in rep.parts:
            if block.steps:
                entries.append((block.steps[1][number], features, features[:, block.steps[0][number]]))
            else:
                entries.append((block.generators[number], features[:, :, None], features[:, None]))
        values, rows, columns = np.hstack([np.reshape(np.broadcast_arrays(*own), (3, -1)) for own in entries])
        places = (rows.astype(int), columns.astype(int))
        matrices.append(sparse.csr_array((values.astype(np.float32), places), shape=(rep.dim, rep.dim)))
    return matrices
