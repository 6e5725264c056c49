"""Features of an observation that a network is to ignore."""

import numpy as np

from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.errors import InputError


def used_features(key: str, rep: Rep | ImageRep, ignored: list[range]) -> np.ndarray:
    """(features,): 0 for those in the ranges, and 1 for the others. A choice that breaks the symmetry is refused."""
    if key or isinstance(rep, ImageRep):
        raise InputError("ignore_obs serves an observation that is one vector. Of a dict, choose keys with actor_obs.")
    used = np.ones(rep.dim, np.float32)
    for features in ignored:
        if features.stop > rep.dim:
            raise InputError(f"ignore_obs names feature {features.stop - 1}, but they count from 0 to {rep.dim - 1}.")
        used[features.start : features.stop] = 0
    if not used.any():
        raise InputError("ignore_obs leaves the network no feature. Give a shorter range.")
    for _, copies in rep.parts:  # the group mixes the features within each copy of a block
        for mixed in copies[np.ptp(used[copies], axis=1) > 0]:
            raise InputError(
                f"The symmetry moves the features {mixed.tolist()} into each other, so ignore_obs must name all of "
                "them or none."
            )
    return used
