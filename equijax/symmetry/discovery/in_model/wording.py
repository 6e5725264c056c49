"""Flips and turns in words, and the order in which they are offered."""

import numpy as np

_MIRRORS = {
    "y → −y": np.diag([1, -1, 1]),
    "x → −x": np.diag([-1, 1, 1]),
    "z → −z": np.diag([1, 1, -1]),
    "x ↔ y": np.eye(3)[[1, 0, 2]],
    "x ↔ −y": np.array([[0, -1, 0], [-1, 0, 0], [0, 0, 1]]),
}
"""By MuJoCo's custom a robot faces along x, so the first is its left-right mirror."""
_LISTED = 6


def describe_turn(turn: np.ndarray) -> str:
    if (place := precedence(turn)) < len(_MIRRORS):
        return list(_MIRRORS)[place]
    if np.linalg.det(turn) < 0:
        return "a mirror in a slanting plane" if np.isclose(np.trace(turn), 1) else "a mirror with a turn"
    degrees = round(np.degrees(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1))))
    return {0: "an exchange of like parts", 90: "a quarter turn", 180: "a half turn"}.get(degrees, f"a {degrees}° turn")


def precedence(turn: np.ndarray) -> int:
    """The left-right mirror comes first, then the other mirrors that have a name, and then everything else."""
    fits = [np.allclose(turn, mirror, atol=1e-6) for mirror in _MIRRORS.values()]
    return [*fits, True].index(True)


def joined(names: list[str]) -> str:
    """Such as "a, b and c", with each name once."""
    *first, last = dict.fromkeys(names)
    return f"{', '.join(first)} and {last}" if first else last


def first_few(descriptions: list[str] | tuple[str, ...]) -> str:
    """A model's differences, which hold commas of their own."""
    more = len(descriptions) - _LISTED
    return "; ".join(descriptions[:_LISTED]) + (f"; and {more} more" if more > 0 else "")
