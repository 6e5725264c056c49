"""Simple maps on states, such as negating a number or flipping a board, and a search for the right ones."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from equijax.symmetry.play.transitions import Transitions

_MAX_COLUMNS = 32
"""Numbers of the state that are moved one by one. Larger arrays move as a whole."""
_MAX_TIME_SHIFT = 256
_SWEEPS = 3


class Move(NamedTuple):
    """Gives some columns of a state the values `signs * state[sources] + offsets`, or `table[state[sources]]`.

    In place of the signs there may be a matrix, (sources, columns).
    """

    columns: Any
    sources: Any
    signs: Any = 1
    offsets: Any = 0
    table: np.ndarray | None = None


def moved(states: np.ndarray, moves: Sequence[Move], onto: np.ndarray | None = None) -> np.ndarray:
    """A copy of `onto`, by default the states, with the columns that the moves set. The last move of a column wins."""
    result = (states if onto is None else onto).copy()
    for columns, sources, signs, offsets, table in moves:
        values = (states[:, sources] @ signs if np.ndim(signs) == 2 else states[:, sources] * signs) + offsets
        result[:, columns] = values if table is None else table.take(values.astype(int), mode="clip")
    return result


def fitted_moves(sources: np.ndarray, images: np.ndarray, columns: np.ndarray, scale: np.ndarray) -> list[Move]:
    """For each column, the signed column plus a constant that explains most of these pairs of states."""
    moves = []
    for column in columns if len(sources) > 2 else ():
        others = np.append(column, columns[columns != column])  # a tie goes to the column itself
        offsets = np.sort(images[:, column, None, None] - sources[:, others, None] * [1, -1], axis=0)
        slack = 1e-4 * scale[column]
        support = (np.diff(offsets, axis=0) <= slack / 10).sum(axis=0)
        other, negated = np.unravel_index(support.argmax(), support.shape)
        own = offsets[:, other, negated]
        offset = np.median(own[np.abs(own - own[(np.abs(own - own[:, None]) <= slack).sum(1).argmax()]) <= slack])
        offset = np.round(offset) if abs(offset - np.round(offset)) <= slack / 10 else offset
        moves.append(Move(column, others[other], 1 - 2 * negated, offset))
    return moves


def fitted_matrix(sources: np.ndarray, images: np.ndarray, columns: np.ndarray) -> Move:
    """The affine map on these columns that fits the pairs of states best, as a turn by any angle would."""
    weights = np.linalg.lstsq(np.column_stack([sources[:, columns], np.ones(len(sources))]), images[:, columns])[0]
    return Move(columns, columns, weights[:-1], weights[-1])


def searched_moves(
    states: np.ndarray,
    start: np.ndarray,
    choices: Sequence[Sequence[Move]],
    errors: Callable[[np.ndarray], np.ndarray],
    most_tried: int,
) -> list[Move]:
    """Take the best move from each list of choices in turn, while that lowers the error.

    `errors` maps (candidates, rows, state size) to (candidates,). The search starts from the rows of `start`.
    """
    moves: list[Move] = []
    least = errors(start[None])[0]
    for _ in range(_SWEEPS):
        before = least
        for options in choices:
            if least == 0 or len(options) > most_tried:
                continue
            most_tried -= len(options)
            candidates = np.stack([moved(states, [move], start) for move in options])
            scores = errors(candidates)
            if scores[best := int(scores.argmin())] < 0.99 * least:
                least, start = scores[best], candidates[best]
                moves.append(options[best])
        if least == before:
            break
    return moves


def choices_for(played: Transitions, chosen: np.ndarray, lengths: Sequence[int] = ()) -> list[list[Move]]:
    """The moves worth trying on the `chosen` columns, simplest first. `lengths` are those of an image's axes."""
    layout, (low, high) = played.layout, played.state_range
    arrays = [field for field in layout.fields if field.size > 1 and chosen[field].any()]
    small = [field.ravel() for field in layout.fields if field.size <= _MAX_COLUMNS]
    columns = [c for c in itertools.chain(*small) if chosen[c] and not played.is_time[c]][:_MAX_COLUMNS]

    def copies(column: int, source: int) -> Iterator[Move]:
        yield Move(column, source)
        if layout.is_float[column]:  # it may be an angle
            yield from (Move(column, source, sign, np.pi) for sign in (1, -1))
        ends = [0, low[column] + high[source], *(length - 1 for length in lengths)]
        yield from (Move(column, source, -1, end) for end in dict.fromkeys(ends))

    choices = [list(_array_moves(field)) for field in arrays]
    choices += [[*copies(c, c), *_relabellings(played, c)] for c in columns]
    # A turn of a position changes both its numbers, and neither change helps alone.
    for first, second in itertools.pairwise(columns):
        turns = itertools.product(copies(first, second), copies(second, first))
        flips = itertools.product(copies(first, first), copies(second, second))
        choices.append([_joined(pair) for pair in (*turns, *flips)])
    for column in columns:
        alike = [c for c in columns if c != column and layout.is_float[c] == layout.is_float[column]]
        choices += [[move for source in alike for move in copies(column, source)]] if alike else []
    if (clocks := np.flatnonzero(chosen & played.is_time)).size:
        shifts = range(1, int(min(high[clocks[0]], _MAX_TIME_SHIFT)) + 2)
        choices.append([Move(clocks, clocks, 1, shift) for shift in shifts])
    return choices


def _joined(moves: Sequence[Move]) -> Move:
    columns, sources, signs, offsets, _ = map(np.array, zip(*moves, strict=True))
    return Move(columns, sources, signs, offsets)


def _array_moves(field: np.ndarray) -> Iterator[Move]:
    """Flips along the first two axes, their transpose and a change of sign, in every combination."""
    square = field.ndim > 1 and field.shape[0] == field.shape[1]
    for turned in (field, field.swapaxes(0, 1)) if square else (field,):
        for *steps, sign in itertools.product((1, -1), repeat=1 + min(field.ndim, 2)):
            yield Move(field.ravel(), turned[tuple(slice(None, None, step) for step in steps)].ravel(), sign)


def _relabellings(played: Transitions, column: int) -> Iterator[Move]:
    """Every other order of a few codes, such as headings or past actions."""
    low, high = played.state_range[:, column]
    if not played.layout.is_float[column] and low == 0 and 2 <= high <= 4:
        yield from (Move(column, column, table=np.array(p)) for p in itertools.permutations(range(int(high) + 1)))
