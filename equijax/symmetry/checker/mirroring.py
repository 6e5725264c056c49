"""The mirror image of each visited state, found without a state map from the user."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equijax.symmetry.checker.moves import Move, choices_for, fitted_matrix, fitted_moves, moved, searched_moves
from equijax.symmetry.checker.solver import StateSolver

_EXAMPLES = 128
_MAX_FITTED_COLUMNS = 128
_RARE_ROWS = 256


class Images(NamedTuple):
    """States that show the transformed observations, with the hidden parts of their sources."""

    rows: np.ndarray
    """The transitions that have one."""
    states: np.ndarray
    missing: float
    """The share of the states that have none, or that of the rare ones if it is larger."""
    missing_features: np.ndarray
    """The features that could not be shown."""
    moves: list[Move]
    """The simple map on the state that was tried first."""


def mirror_images(solver: StateSolver, obs_matrix: Any, lengths: Sequence[int]) -> Images:
    """A simple map on the state serves wherever the observation confirms it. Other states are looked up or solved for.

    `lengths` are those of the image's axes, if the observation is one.
    """
    played = solver.played
    targets = np.ascontiguousarray((obs_matrix @ played.obs.T).T, np.float32)
    moves = _visible_moves(solver, obs_matrix, targets, lengths)
    states = moved(played.states, moves)
    found = solver.shows(states, targets)
    if found.all():
        return Images(np.arange(len(played)), states, 0.0, np.zeros(0, int), moves)
    rest = played.by_rarity[~found[played.by_rarity]]
    states[rest], tried = solver.find(played.states[rest], targets[rest], solver.affordable_rows)
    shown = solver.match(solver.observe(states[rest]), targets[rest])
    found[rest] = shown.all(axis=1)
    missing = len(rest) / len(played) * (1 - found[rest[tried]].mean())
    rare = np.setdiff1d(played.by_rarity[:_RARE_ROWS], rest[~tried])
    missing_features = np.flatnonzero(~shown[tried].all(axis=0))
    return Images(np.flatnonzero(found), states[found], max(missing, 1 - found[rare].mean()), missing_features, moves)


def _visible_moves(solver: StateSolver, obs_matrix: Any, targets: np.ndarray, lengths: Sequence[int]) -> list[Move]:
    """Moves fitted to a few states that were found the slow way, and improved by a search."""
    played, affordable = solver.played, solver.played.programs.affordable_rows
    starts: list[list[Move]] = [[]]
    columns = np.flatnonzero(solver.visible)
    if len(columns) <= _MAX_FITTED_COLUMNS:
        sources, wanted = played.states[: 16 * _EXAMPLES], targets[: 16 * _EXAMPLES]
        images, _ = solver.find(sources, wanted, min(_EXAMPLES, solver.affordable_rows))
        rows = np.flatnonzero(solver.shows(images, wanted))
        rows = rows[np.unique(sources[rows][:, columns], axis=0, return_index=True)[1]]
        rows = np.sort(rows)[:_EXAMPLES]
        moves = fitted_moves(sources[rows], images[rows], columns, played.state_scale)
        starts.append(moves)
        if len(rows) > len(floats := columns[played.layout.is_float[columns]]) > 1:
            turned = [*moves, fitted_matrix(sources[rows], images[rows], floats)]
            # A rough fit can pass a coarse observation, and would then disagree in every step.
            if (np.abs(moved(sources[rows], turned) - images[rows]) < 1e-3 * played.state_scale)[:, floats].all():
                starts.append(turned)

    count = int(np.clip(affordable // 64, 4, 32))
    sources, wanted = played.states[:count], targets[:count]

    def errors(candidates: np.ndarray) -> np.ndarray:
        seen = solver.observe(candidates.reshape(-1, candidates.shape[2])).reshape(len(candidates), count, -1)
        distances = np.nan_to_num(np.abs(seen - wanted) / solver.scale, nan=1)
        return (np.sqrt(distances.clip(0, 1)) * (distances > 1e-4)).sum(axis=(1, 2))

    choices = choices_for(played, solver.visible, lengths)
    if (abs(obs_matrix).sum(axis=1) == 1).all():  # an array that the observation copies moves as the observation does
        order, signs = (obs_matrix @ np.array([np.arange(1, len(solver.scale) + 1), np.ones(len(solver.scale))]).T).T
        copies = (field.ravel() for field in played.layout.fields if field.size == len(order))
        choices = [[Move(own, own[np.abs(order).astype(int) - 1], signs)] for own in copies] + choices
    found: list[list[Move]] = []
    best = errors(np.stack([moved(sources, start) for start in starts])).argmin()
    for start in (starts[best], []) if best else ([],):  # a fit that is half right can lead the search astray
        found.append(start + searched_moves(sources, moved(sources, start), choices, errors, 8 * affordable // count))
        if not errors(moved(sources, found[-1])[None]):
            break
    return min(found, key=lambda moves: errors(moved(sources, moves)[None])[0])
