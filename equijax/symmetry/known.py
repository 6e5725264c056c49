"""The symmetries of the environments that we know."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from equijax.algebra.groups import Group
from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.symmetry.blocks.block_file import shipped, symmetry_of_blocks


class Known(NamedTuple):
    """An environment's whole group, and the subgroup that trains best: its first `used` generators."""

    name: str
    generators: list[tuple[Any, ...]]
    """Each an observation matrix and an action matrix. For images: one for channels, actions and the plane."""
    used: int = 1
    used_name: str | None = None
    shape: tuple[int, int] | None = None
    """Of the images."""
    state_map: str | None = None
    """The function in `state_maps`."""
    caveat: str | None = None
    """Why the symmetry is only approximate."""
    blocks: str | None = None
    """The shipped file of named blocks that stands in place of generators."""


def _signed(permutation: list[int], signs: list[int]) -> np.ndarray:
    return np.diag(signs) @ np.eye(len(permutation))[permutation]


_SWAP, _TURN, _FLIP = np.eye(2)[::-1], np.array([[0, -1], [1, 0]]), np.diag([1, -1])
_CLOCKWISE, _FLIP_ROWS = _TURN.T, -_FLIP


def _pixels(plane: np.ndarray, channels: int | list[int], actions: list[int]) -> tuple[np.ndarray, ...]:
    moved = np.eye(channels) if isinstance(channels, int) else np.eye(len(channels))[channels]
    return moved, np.eye(len(actions))[actions], plane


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
    "PredatorPrey-v0": Known(
        "D4",
        [_pixels(_CLOCKWISE, 1, [0, 4, 1, 2, 3]), _pixels(_FLIP, 1, [0, 1, 4, 3, 2])],
        used_name="C4",
        shape=(21, 21),
        state_map="predator_prey",
    ),
    "Catch-bsuite": Known("C2", [_pixels(_FLIP, 1, [2, 1, 0])], shape=(10, 5), state_map="catch"),
    "Snake-misc": Known(
        "D4",
        [_pixels(_CLOCKWISE, 3, [3, 0, 1, 2]), _pixels(_FLIP, 3, [0, 3, 2, 1])],
        used=2,
        shape=(10, 10),
        state_map="snake",
    ),
    "Breakout-MinAtar": Known("C2", [_pixels(_FLIP, 4, [0, 2, 1])], shape=(10, 10), state_map="breakout"),
    "Asterix-MinAtar": Known(
        "C2 × C2",
        [_pixels(_FLIP, 4, [0, 3, 2, 1, 4]), _pixels(_FLIP_ROWS, 4, [0, 1, 4, 3, 2])],
        used=2,
        shape=(10, 10),
        state_map="asterix",
    ),
    "SpaceInvaders-MinAtar": Known(
        "C2",
        [_pixels(_FLIP, [0, 1, 3, 2, 4, 5], [0, 2, 1, 3])],
        shape=(10, 10),
        state_map="space_invaders",
        caveat="of two aliens that are equally near, the left one shoots",
    ),
}
"""For gymnax's environments and our own."""

_ROBOTS = {
    "Go1": Known("C2", [], blocks="go1", caveat="its inertial sensor and its masses lie slightly off the middle"),
    "G1": Known("C2", [], blocks="g1", caveat="its masses are slightly lopsided, and its hips' limits are unlike"),
}
_OF_GYMNASIUM = {
    "Ant-v5": Known("C2", [], blocks="ant"),
    "Walker2d-v5": Known("C2", [], blocks="walker2d"),
    "Swimmer-v5": Known("C2", [], blocks="swimmer"),
    "Humanoid-v5": Known("C2", [], blocks="humanoid", caveat="its two legs differ in a spring and an armature"),
} | {name: KNOWN[name] for name in ("CartPole-v1", "Acrobot-v1", "Pendulum-v1")}
ON_OTHER_SIMULATORS = {
    f"{simulator}/{task}": known for simulator in ("gymnasium", "envpool") for task, known in _OF_GYMNASIUM.items()
} | {
    form.format(f"{robot}Joystick{terrain}Terrain"): known
    for form in ("envpool/{}-v1", "playground/{}")
    for robot, known in _ROBOTS.items()
    for terrain in ("Flat", "Rough")
}


def known_for(env_id: str) -> Known | None:
    return KNOWN.get(env_id) or ON_OTHER_SIMULATORS.get(env_id)


def symmetry_of(env_id: str, *, full: bool = False) -> Symmetry:
    """The built-in symmetry of an environment.

    Args:
        env_id: One that `equijax envs` lists with a group.
        full: Whether to give the whole group, in place of the subgroup that the presets train with.

    Returns:
        A `Symmetry`.

    Example:
        >>> symmetry_of("PredatorPrey-v0").group, symmetry_of("PredatorPrey-v0", full=True).group
        (C4, D4)
    """
    if (known := known_for(env_id)) is None:
        raise InputError(
            f"No symmetry is known for {env_id!r}, only for {', '.join(KNOWN | ON_OTHER_SIMULATORS)}. "
            'Use kind="mlp", find one with discover_symmetry, or declare one with Symmetry.from_generators.'
        )
    if known.blocks:
        symmetry = symmetry_of_blocks(shipped(known.blocks))
    else:
        obs, action, *planes = zip(*known.generators[: None if full else known.used], strict=True)
        symmetry = Symmetry.from_generators(obs, action, plane=planes[0] if planes else None, shape=known.shape)
    return dataclasses.replace(symmetry, approximate=bool(known.caveat))


def state_map_of(env_id: str, symmetry: Symmetry) -> Callable[[int, Any], Any] | None:
    """The built-in map on an image environment's states, for `check_symmetry`.

    Args:
        env_id: The environment's id.
        symmetry: The symmetry to check, whose generators the map will follow.

    Returns:
        A function from a generator's number and a state to the transformed state. It is None if we have none for
        this environment, or if the symmetry moves the pixels in a way that the environment does not allow.

    Example:
        >>> state_map_of("CartPole-v1", symmetry_of("CartPole-v1")) is None
        True
    """
    from equijax.symmetry import state_maps  # late, because it imports JAX

    known = KNOWN.get(env_id)
    if not (known and known.state_map and isinstance(symmetry.obs, ImageRep)):
        return None
    planes, allowed = symmetry.obs.plane.generators, Group.from_matrices(ours := [g[2] for g in known.generators])
    if Group.from_matrices([*ours, *planes]).order > allowed.order:
        return None
    move = getattr(state_maps, known.state_map)
    return lambda number, state: move(planes[number], state)
