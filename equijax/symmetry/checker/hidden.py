"""The part of the state that the observation hides: how it moves, and whether it is as likely as its mirror image.

Steps may agree for every hidden value, and still look lopsided to a policy, because some values come more often.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from equijax.spaces import ACTION_MASK
from equijax.symmetry.checker.comparison import Comparison, Pairs
from equijax.symmetry.checker.moves import Move, choices_for, moved, searched_moves
from equijax.symmetry.checker.solver import StateSolver
from equijax.symmetry.checker.two_sample import SIGNIFICANT, evidence_by_row
from equijax.symmetry.play.transitions import Transitions, scale_of

_HORIZONS = (2, 8, 32, 128)
_RESETS = 2**14
_MAX_PROBES = 32
_MAX_PAIRS = 128
_PROJECTIONS = 8


def hidden_moves(solver: StateSolver, comparison: Comparison, pairs: Pairs, witnesses: np.ndarray) -> list[Move]:
    """Moves of the time and of what the observation hides, under which these pairs agree better."""
    played = solver.played
    count = int(np.clip(played.programs.affordable_rows // 1024, 2, 32))
    sample = pairs.subset(np.append(witnesses[:count], np.arange(min(count, len(pairs.rows)))))
    places = np.arange(len(sample.rows))

    def errors(candidates: np.ndarray) -> np.ndarray:
        tried = sample.subset(np.tile(places, len(candidates)))
        excess = np.abs(comparison.excess(tried._replace(states=candidates.reshape(len(tried.rows), -1))))
        return np.log(excess.clip(1)).reshape(len(candidates), -1).sum(axis=1)

    choices = choices_for(played, ~solver.visible & ~played.layout.is_key)
    most_tried = min(played.programs.affordable_rows, 2**18) // len(places)
    return searched_moves(played.states[sample.rows], sample.states, choices, errors, most_tried)


def lopsided_columns(solver: StateSolver, horizon: int, obs_matrix: Any, moves: Sequence[Move]) -> np.ndarray:
    """The unobserved columns that matter, unless they are distributed like their images, given the observation.

    They are tested at the starts of episodes, and also at one state of each episode if the starts look symmetric.
    """
    played = solver.played
    count = int(np.clip(played.programs.affordable_rows // 2, 128, 2 * _RESETS))
    few = played.programs.reset(played.fresh_keys(min(count, 256)))[1]
    partly_shown = (np.abs(solver.lookalikes(few) - few) > 1e-2 * played.state_scale).any(axis=0)
    columns = _influential(solver, horizon, np.flatnonzero(solver.hidden | partly_shown))
    searched = [np.ravel(move.columns) for move in moves if not solver.visible[move.columns].all()]
    if not len(columns := np.unique(np.concatenate([columns, *searched]))):
        return columns
    rows = played.random.permutation(np.unique(played.episode, return_index=True)[1])
    for obs, states in (played.programs.reset(played.fresh_keys(count)), (played.obs[rows], played.states[rows])):
        half = len(obs) // 2
        seen = np.array([obs[:half], (obs_matrix @ obs[-half:].T).T])
        unseen = np.array([states[:half], moved(states[-half:], moves)])[..., columns]
        # Values that span one turn may be angles, whose images lie a whole turn away.
        low, spans = unseen[0].min(axis=0), np.ptp(unseen[0], axis=0)
        unseen = np.where(np.abs(spans - 2 * np.pi) < 0.1, (unseen - low + 0.01) % (2 * np.pi), unseen)
        # Starts need not be symmetric in what the policy sees, so only features that are can serve as its condition.
        even = ~_differ(seen)
        seen = seen[..., even & (np.ptp(seen, axis=(0, 1)) > 0)]
        jointly_even = not _differ(_projected(seen, played.random)).any()
        if _differ(_combinations(unseen, seen if jointly_even else seen[..., :0], played.random)).any():
            return columns
        if not (even.all() and jointly_even):
            break
    return columns[:0]


def lopsided_episodes(played: Transitions, obs_matrix: Any, action_matrix: Any) -> tuple[int, np.ndarray] | None:
    """Watch episodes from outside, as a policy does: hold an action from the start, and elsewhere its mirror image.

    If the first observations are symmetric, all later outcomes must be, however the hidden state moves. Returns the
    steps after which some are not, and which ones.
    """
    programs = played.programs
    count = int(np.clip(programs.affordable_rows // 64, 64, 2048))
    first, second = np.split(programs.reset(played.fresh_keys(16 * count))[0], 2)
    starts = np.array([(obs_matrix @ first.T).T, second])
    if (
        ACTION_MASK in programs.spec.features()
        or _differ(np.append(starts, _projected(starts, played.random), 2)).any()
    ):
        return None
    for horizon, action in itertools.product(_HORIZONS, played.actions[:4]):
        sides = []
        for own in (action, action_matrix @ action):
            states = programs.reset(played.fresh_keys(count))[1]
            sides.append(programs.step(states, np.tile(own, (count, 1)), played.fresh_keys(count), horizon))
        sides[0][:, :-2] = (obs_matrix @ sides[0][:, :-2].T).T
        if (differing := _differ(np.array(sides))).any():
            return horizon, differing
    return None


def _influential(solver: StateSolver, horizon: int, columns: np.ndarray) -> np.ndarray:
    """Those of the columns that can change an outcome while the observation stays as it is."""
    if not len(columns):
        return columns
    played = solver.played
    count = int(np.clip(played.programs.affordable_rows // (16 * horizon), 4, 256))
    rows = np.append(np.argsort(played.outcomes[:, -2])[:: len(played) // count], np.arange(count))
    states, comparison = played.states[rows], Comparison(played, horizon)
    others, identity = solver.lookalikes(states), sparse.eye_array(played.obs.shape[1], format="csr")
    found = [columns[:0]]
    for group in np.array_split(columns, min(len(columns), _MAX_PROBES)):
        changed = states.copy()
        changed[:, group] = others[:, group]
        excess = comparison.excess(Pairs(rows, changed, played.actions[rows], identity))
        if (np.abs(excess[solver.shows(changed, played.obs[rows])]) > 10).any():
            found.append(group)
    return np.concatenate(found)


def _combinations(unseen: np.ndarray, seen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From two (2, rows, columns) samples: the unseen columns, their sums with the most correlated, and mixtures."""
    both = np.concatenate([unseen, seen], axis=2)
    both = (both - both[0].mean(axis=0)) / scale_of(both[0])
    correlations = both[0, :, : unseen.shape[2]][:, :_MAX_PAIRS].T @ both[0]
    first, second = np.unravel_index(np.argsort(-np.abs(correlations), axis=None)[:_MAX_PAIRS], correlations.shape)
    return np.concatenate([unseen, both[..., first] + both[..., second], _projected(both, random)], axis=2)


def _projected(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return samples / scale_of(samples[0]) @ random.standard_normal((samples.shape[2], _PROJECTIONS))


def _differ(samples: np.ndarray) -> np.ndarray:
    """For each column of two (2, rows, columns) samples: whether its distributions differ."""
    first, second = np.sort(samples.swapaxes(1, 2))
    return evidence_by_row(first, second, 1e-3 * scale_of(samples[0])) > SIGNIFICANT
