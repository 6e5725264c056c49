"""Finding a state that shows a given observation, and other states that look the same."""

from functools import cached_property

import numpy as np

from equijax.support.user_code import describe_exception
from equijax.symmetry.play.programs import MAX_ENTRIES
from equijax.symmetry.play.transitions import Transitions, scale_of

_MATCH = 3e-5
"""How near, relative to a feature's deviation, an observation must be to count as the one that was sought."""
_ITERATIONS = 20
_HALVINGS = 14
_MAX_UNKNOWNS = 128
_MAX_PROBES = 256
_NEIGHBOURS = 2048


class RowIndex:
    """Looks up the rows of a matrix by their values, up to rounding."""

    def __init__(self, rows: np.ndarray, scale: np.ndarray) -> None:
        self._per_unit = (1 / (10 * _MATCH * scale)).astype(rows.dtype)
        self._weights = np.random.default_rng(0).integers(2**62, size=rows.shape[1])
        hashes = self._hashes(rows)
        self._order = np.argsort(hashes)
        self._sorted = hashes[self._order]

    def find(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """For each row, the number of an equal one chosen at random, or -1."""
        hashes = self._hashes(rows)
        first, end = (np.searchsorted(self._sorted, hashes, side) for side in ("left", "right"))
        chosen = first + (random.random(len(rows)) * (end - first)).astype(int)
        return np.where(end > first, self._order[chosen % len(self._order)], -1)

    def _hashes(self, rows: np.ndarray) -> np.ndarray:
        pieces = np.array_split(rows, 1 + rows.size // 2**20)
        return np.concatenate([np.rint(piece * self._per_unit).astype(np.int64) @ self._weights for piece in pieces])


class StateSolver:
    """Inverts an environment's observation function, by looking among the visited states and by solving.

    If the environment has no such function that can be trusted, `obstacle` says why, and only visited states are known.
    """

    def __init__(self, played: Transitions) -> None:
        self.played, self.layout, self.random = played, played.layout, played.random
        self.scale = scale_of(played.obs[:_NEIGHBOURS])
        self._slack = _MATCH * self.scale
        self.obstacle = self._obstacle()
        self.visible = self._visible_columns()
        """Which numbers of the state change the observation."""
        self.hidden = ~(self.visible | played.is_time | self.layout.is_key)
        self._unknowns = np.flatnonzero(self.visible & ~self.layout.is_bool)
        work = (len(self._unknowns) + 1) * (played.obs.shape[1] + self.layout.size)
        solvable = not self.obstacle and 0 < len(self._unknowns) <= _MAX_UNKNOWNS
        self.affordable_rows = min(MAX_ENTRIES // 8 // work, 2**14) if solvable else 0
        """How many states `solved` can find in about a second."""

    def observe(self, states: np.ndarray) -> np.ndarray:
        """(rows, features), with NaN for a state whose observation is not known."""
        if not self.obstacle:
            return self.played.programs.observe(states)
        columns, index = self._visited_states
        rows = index.find(states[:, columns], self.random)
        return np.where(rows[:, None] < 0, np.nan, self.played.obs[rows])

    def shows(self, states: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """(rows,): whether each state has that observation."""
        return np.asarray(self.match(self.observe(states), obs).all(axis=1))

    def match(self, seen: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """(rows, features): where two observations are equal up to rounding."""
        return np.abs(seen - obs) <= self._slack + 2e-6 * np.abs(obs)

    def find(self, sources: np.ndarray, targets: np.ndarray, most_solved: int) -> tuple[np.ndarray, np.ndarray]:
        """States that show `targets`, with the hidden parts of `sources`, and whether each was searched for in full.

        Of the targets that were never visited, only the first `most_solved` are solved for. Confirm them with `shows`.
        """
        visited = self._visited_obs.find(targets, self.random)
        states = np.where(self.visible & (visited >= 0)[:, None], self.played.states[visited], sources)
        unvisited = np.flatnonzero(visited < 0)
        tried = np.ones(len(states), bool)
        if self.affordable_rows and len(rows := unvisited[:most_solved]):
            starts = np.where(self.visible, self._nearest(targets[rows]), sources[rows])
            states[rows] = self._solved(starts, targets[rows])
            tried[unvisited[most_solved:]] = False
        return states, tried

    def lookalikes(self, states: np.ndarray) -> np.ndarray:
        """For each state, one that shows the same observation at the same time, with all else drawn from play."""
        random, pool, obs = self.random, self.played.states, self.observe(states)
        others = pool[random.integers(len(pool), size=len(states))]
        scrambled = np.where(self.hidden, others, states)
        # A number may show only in part: clipped, rounded, or without its sign.
        movable = self.visible & ~self.played.is_time
        chosen = random.random(states.shape) < random.choice([1 / max(1, movable.sum()), 0.5, 1], (len(states), 1))
        negated = np.clip(-states, *self.played.state_range)
        starts = np.where(movable & chosen, np.where(random.random((len(states), 1)) < 0.5, others, negated), scrambled)
        if solved := min(self.affordable_rows, len(states)):
            rows = random.permutation(len(states))[:solved]
            starts[rows] = self._solved(starts[rows], obs[rows])
        low, high = self.played.state_range
        slack = 1e-3 * self.played.state_scale
        reachable = ((starts >= np.minimum(low, states) - slack) & (starts <= np.maximum(high, states) + slack)).all(1)
        visited = self._visited_obs.find(obs, random)
        met = np.where(self.played.is_time, states, pool[visited])
        result = states
        for variant, usable in (
            (scrambled, True),
            (starts, reachable),
            (met, (visited >= 0) & (random.random(len(states)) < 0.5)),
        ):
            result = np.where((usable & self.shows(variant, obs))[:, None], variant, result)
        return self._within_coarse_cells(result, obs)

    def _within_coarse_cells(self, states: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """Move the numbers that show only coarsely, about as far in a random direction as the observation allows."""
        if not self._coarse.any():
            return states
        chosen = self._coarse & (self.random.random(states.shape) < self.random.choice([0.3, 1], (len(states), 1)))
        change = chosen * self.played.state_scale * self.random.uniform(-1, 1, states.shape)
        result, rows = states.copy(), np.arange(len(states))
        for halvings in range(_HALVINGS):
            trial = states[rows] + change[rows] / 2**halvings
            kept = self.shows(trial, obs[rows])
            result[rows[kept]] = trial[kept]
            if not len(rows := rows[~kept]):
                break
        return result

    @cached_property
    def _coarse(self) -> np.ndarray:
        """The visible floats that, in most states, can change a little with no effect on the observation."""
        coarse, columns = np.zeros(self.layout.size, bool), np.flatnonzero(self.visible & self.layout.is_float)
        states = self.played.states[:16]
        if self.obstacle or len(columns) > _MAX_UNKNOWNS:
            return coarse
        seen = self.observe(states)
        for column in columns:
            nudged = states.copy()
            nudged[:, column] += self.played.state_scale[column] / 2 ** (_HALVINGS - 1)
            coarse[column] = (self.observe(nudged) == seen).all(axis=1).mean() > 0.5
        return coarse

    @cached_property
    def _visited_obs(self) -> RowIndex:
        return RowIndex(self.played.obs, self.scale)

    @cached_property
    def _visited_states(self) -> tuple[np.ndarray, RowIndex]:
        """The columns that decide the observation, which include the time only if they must, and their index."""
        played = self.played
        for columns in (~self.layout.is_key & ~played.is_time, ~self.layout.is_key):
            index = RowIndex(played.states[:, columns], played.state_scale[columns])
            if self.match(played.obs[index.find(played.states[:, columns], self.random)], played.obs).all():
                return columns, index
        return columns, RowIndex(np.full((1, columns.sum()), 1e9), played.state_scale[columns])

    def _obstacle(self) -> str | None:
        states, obs = self.played.states[:_NEIGHBOURS], self.played.obs[:_NEIGHBOURS]
        try:
            seen = self.played.programs.observe(states)
        except (NotImplementedError, AttributeError, KeyError, TypeError, ValueError) as error:
            return f"the environment's observe or get_obs failed with {describe_exception(error)}"
        if seen.shape != obs.shape:
            return f"get_obs gives {seen.shape[1]} features, but a step gives {obs.shape[1]}"
        # A feature that is a small difference of large numbers carries their rounding.
        nudged = states[:16] * (1 + 3e-7 * self.layout.is_float * self.random.choice([-1, 1], states[:16].shape))
        self._slack += np.sort(np.abs(self.played.programs.observe(nudged) - seen[:16]), axis=0)[-4]
        if self.match(seen, obs).all():
            return None
        return "the observation is noisy or changed by a wrapper, so get_obs does not give it from the state alone"

    def _visible_columns(self) -> np.ndarray:
        """Columns are changed one at a time, or in runs if there are many."""
        if self.obstacle:
            return self._visited_states[0]
        probes = min(self.layout.size, _MAX_PROBES)
        small = [field.ravel() for field in self.layout.fields if field.size < 16]
        labels = np.arange(self.layout.size) * probes // self.layout.size
        for number, column in enumerate(np.concatenate([np.zeros(0, int), *small])):
            labels[column] = probes + number
        states = self.played.states[: int(np.clip(self.played.programs.affordable_rows // probes, 4, 256))]
        nudged = np.where(self.layout.is_bool, 1 - states, states + 1 + np.round(np.abs(states) / 2))
        others = self.played.states[-len(states) :]
        changed = np.where((np.arange(len(states)) % 2)[:, None] & (others != states), others, nudged)
        seen, visible = self.observe(states), np.zeros(self.layout.size, bool)
        for label in np.unique(labels):
            visible[labels == label] = (self.observe(np.where(labels == label, changed, states)) != seen).any()
        return visible

    def _nearest(self, targets: np.ndarray) -> np.ndarray:
        """The visited states whose observations are nearest."""
        pool = self.played.obs[:_NEIGHBOURS] / self.scale
        halves, pieces = (pool**2).sum(axis=1) / 2, np.array_split(targets / self.scale, 1 + len(targets) // 2048)
        return self.played.states[np.concatenate([(halves - piece @ pool.T).argmin(axis=1) for piece in pieces])]

    def _solved(self, starts: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Levenberg-Marquardt steps on finite differences, which serve integers too, and need no more compilation."""
        unknowns, is_float = self._unknowns, self.layout.is_float[self._unknowns]
        states, damping = starts.copy(), np.full(len(starts), 1e-4)
        errors = (self.observe(states) - targets) / self.scale
        for _ in range(_ITERATIONS):
            if not len(rows := np.flatnonzero((np.abs(errors).max(axis=1) > 1e-6) & (damping < 1e3))):
                break
            x, error = states[rows], errors[rows]
            steps = np.where(is_float, 1e-3 * self.played.state_scale[unknowns] + 1e-4 * np.abs(x[:, unknowns]), 1)
            probes = np.repeat(x[:, None], len(unknowns), axis=1)
            probes[:, np.arange(len(unknowns)), unknowns] += steps
            seen = self.observe(probes.reshape(-1, x.shape[1])).reshape(*steps.shape, -1)
            slopes = np.nan_to_num((seen - targets[rows, None]) / self.scale - error[:, None]).astype(float)
            curvature = slopes @ slopes.swapaxes(1, 2)
            # What the observation does not show has no curvature, and stays where it is.
            diagonal = np.einsum("nii->ni", curvature)
            diagonal += np.where(diagonal > 0, damping[rows, None] * diagonal, 1.0)
            change = steps * np.linalg.solve(curvature, slopes @ error[..., None])[..., 0]
            x[:, unknowns] -= np.where(is_float, change, np.rint(change))
            trial = (self.observe(x) - targets[rows]) / self.scale
            better = (trial**2).sum(axis=1) < 0.999 * (error**2).sum(axis=1)
            states[rows[better]], errors[rows[better]] = x[better], trial[better]
            damping[rows] = np.where(better, np.maximum(damping[rows] / 10, 1e-6), damping[rows] * 30)
        return states
