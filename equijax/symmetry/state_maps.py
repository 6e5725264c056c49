"""The states of known image environments under a flip or a turn. The checker cannot find these, as they are integers.

Each function takes a plane's 2 × 2 matrix and a state. It may assume a matrix from its environment's group.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

from equijax.algebra.images import move_pixels

_LAST = 9
"""The last row and column of a MinAtar board."""


def predator_prey(plane: np.ndarray, state: Any) -> Any:
    return state.replace(prey=_cell(plane, state.prey, 6))


def catch(plane: np.ndarray, state: Any) -> Any:
    return state.replace(ball_x=4 - state.ball_x, paddle_x=4 - state.paddle_x) if plane[1, 1] < 0 else state


def snake(plane: np.ndarray, state: Any) -> Any:
    directions = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
    turned = (directions @ plane.T @ directions.T).argmax(axis=1)
    return state.replace(
        board=_board(plane, state.board),
        head=_cell(plane, state.head, _LAST),
        apple=_cell(plane, state.apple, _LAST),
        direction=jnp.asarray(turned, jnp.int32)[state.direction],
    )


def breakout(plane: np.ndarray, state: Any) -> Any:
    if plane[1, 1] > 0:
        return state
    columns = {name: _LAST - getattr(state, name) for name in ("ball_x", "last_x", "pos")}
    return state.replace(**columns, ball_dir=state.ball_dir ^ 1, brick_map=_board(plane, state.brick_map))


def asterix(plane: np.ndarray, state: Any) -> Any:
    x, y, rightwards, gold, active = state.entities.T
    if plane[1, 1] < 0:
        x, rightwards, state = _LAST - x, 1 - rightwards, state.replace(player_x=_LAST - state.player_x)
    if plane[0, 0] < 0:
        y, state = _LAST - y, state.replace(player_y=_LAST - state.player_y)
    entities = jnp.stack([x, y, rightwards, gold, active], axis=1) * active[:, None]
    return state.replace(entities=entities[:: int(plane[0, 0])])  # each row has its own slot


def space_invaders(plane: np.ndarray, state: Any) -> Any:
    if plane[1, 1] > 0:
        return state
    boards = {name: _board(plane, getattr(state, name)) for name in ("f_bullet_map", "e_bullet_map", "alien_map")}
    return state.replace(**boards, pos=_LAST - state.pos, alien_dir=-state.alien_dir)


def _board(plane: np.ndarray, board: Any) -> Any:
    return move_pixels(plane, board[..., None])[..., 0]


def _cell(plane: np.ndarray, cell: Any, last: int) -> Any:
    return (jnp.asarray(plane, cell.dtype) @ (2 * cell - last) + last) // 2
