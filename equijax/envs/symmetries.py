"""The symmetries of the environments that we know."""

from collections.abc import Callable

import numpy as np

from equijax.algebra.groups import cyclic
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError

KNOWN: dict[str, Callable[[], Symmetry]] = {
    "CartPole-v1": lambda: Symmetry(
        obs=Rep.from_generators(cyclic(2), [-np.eye(4)]), action=Rep.from_permutations(cyclic(2), [[1, 0]])
    ),
}


def symmetry_of(env_id: str) -> Symmetry:
    """The symmetry of a gymnax environment."""
    if env_id not in KNOWN:
        raise InputError(
            f"No symmetry is known for {env_id!r}, only for {', '.join(KNOWN)}. "
            "Use the mlp network, or declare one with Symmetry.from_generators."
        )
    return KNOWN[env_id]()
