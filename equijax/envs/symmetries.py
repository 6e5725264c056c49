"""The symmetries of the environments that we know."""

from typing import Any, NamedTuple

import numpy as np

from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError


class Known(NamedTuple):
    """An environment's whole group, and the subgroup that trains best: its first `used` generators."""

    name: str
    generators: list[tuple[Any, Any]]
    """Each an observation matrix and an action matrix."""
    used: int = 1
    used_name: str | None = None


def _signed(permutation: list[int], signs: list[int]) -> np.ndarray:
    return np.diag(signs) @ np.eye(len(permutation))[permutation]


_SWAP, _TURN, _FLIP = np.eye(2)[::-1], np.array([[0, -1], [1, 0]]), np.diag([1, -1])

KNOWN = {
    "CartPole-v1": Known("C2", [(-np.eye(4), _SWAP)]),
    "Acrobot-v1": Known("C2", [(np.diag([1, -1, 1, -1, -1, -1]), np.eye(3)[::-1])]),
    "Pendulum-v1": Known("C2", [(np.diag([1, -1, -1]), -np.eye(1))]),
    # Cosines, sines and velocities of two joints, then the goal. A quarter turn, a flip, a swap of the joints.
    "Reacher-misc": Known(
        "D4 × C2",
        [
            (_signed([2, 3, 0, 1, 4, 5, 7, 6], [-1, -1, 1, 1, 1, 1, -1, 1]), np.eye(2)),
            (np.diag([1, 1, -1, -1, -1, -1, 1, -1]), -np.eye(2)),
            (np.eye(8)[[1, 0, 3, 2, 5, 4, 6, 7]], _SWAP),
        ],
        used=3,
    ),
    # Eight (x, y) pairs, the first five of them urchins. A quarter turn, a flip, and any order of the urchins.
    "Swimmer-misc": Known(
        "D4 × S5",
        [
            (np.kron(np.eye(8), _TURN), _TURN),
            (np.kron(np.eye(8), _FLIP), _FLIP),
            (np.kron(np.eye(8)[[1, 2, 3, 4, 0, 5, 6, 7]], np.eye(2)), np.eye(2)),
            (np.kron(np.eye(8)[[1, 0, 2, 3, 4, 5, 6, 7]], np.eye(2)), np.eye(2)),
        ],
        used=2,
        used_name="D4",
    ),
}


def symmetry_of(env_id: str, *, full: bool = False) -> Symmetry:
    """The symmetry that we train with on a gymnax environment. With `full`, its whole group."""
    if env_id not in KNOWN:
        raise InputError(
            f"No symmetry is known for {env_id!r}, only for {', '.join(KNOWN)}. "
            'Use kind="mlp", or declare one with Symmetry.from_generators or read_symmetry.'
        )
    known = KNOWN[env_id]
    return Symmetry.from_generators(*zip(*known.generators[: None if full else known.used], strict=True))
