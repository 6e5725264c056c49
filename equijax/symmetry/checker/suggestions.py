"""Generators that differ from a failed one only in their signs."""

import itertools
from collections.abc import Iterator

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.spaces import ActionSpace, Discrete, MultiDiscrete
from equijax.symmetry.checker.comparison import Comparison, Pairs
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.checker.solver import StateSolver

_MAX_FEATURES = 32
_MAX_CANDIDATES = 1024
_AT_ONCE = 64
_ROWS_EACH = 8


def promising_variants(generator: Generator, solver: StateSolver, comparison: Comparison) -> Iterator[Generator]:
    """The variants that agree on a few transitions, nearest first. Each still needs the whole check."""
    played, rows = solver.played, np.arange(_ROWS_EACH)
    if max(matrix.shape[0] for matrix in generator) > _MAX_FEATURES:
        return
    dense = (generator[0].toarray(), generator[1].toarray())
    if not all(signed_permutations(matrix) for matrix in dense):
        return
    again = played.programs.step(played.states[:256], played.actions[:256], played.fresh_keys(256))
    repeatable = (again[rows] == played.outcomes[rows]) & ((again == played.outcomes[:256]).mean(axis=0) > 0.9)
    variants = itertools.islice(_variants(dense, played.programs.space), _MAX_CANDIDATES)
    while batch := list(itertools.islice(variants, _AT_ONCE)):
        targets = np.vstack([played.obs[rows] @ obs.T for obs, _ in batch], dtype=np.float32)
        states, _ = solver.find(np.tile(played.states[rows], (len(batch), 1)), targets, len(targets))
        found = solver.shows(states, targets).reshape(len(batch), -1)
        for (obs, action), own, usable in zip(batch, np.split(states, len(batch)), found, strict=True):
            if usable.mean() > 0.7:
                wrong = np.abs(comparison.excess(Pairs(rows, own, played.actions[rows] @ action.T, obs))) > 1
                if not (wrong & repeatable)[usable].any():
                    yield obs, action


def generator_table(obs_matrix: np.ndarray, action_matrix: np.ndarray) -> dict[str, list[int]]:
    """Two signed permutations with the keys of a symmetry file. The identity is an empty table."""
    table = {}
    for side, matrix in (("obs", obs_matrix), ("action", action_matrix)):
        permutation, signs = np.abs(matrix).argmax(axis=1), matrix.sum(axis=1)
        if (permutation != np.arange(len(matrix))).any():
            table[f"{side}_permutation"] = permutation.tolist()
        if (signs < 0).any():
            table[f"{side}_signs"] = signs.astype(int).tolist()
    return table


def _variants(generator: Generator, space: ActionSpace) -> Iterator[Generator]:
    """By the number of changes: each negates a feature or an action's axis, or reverses discrete actions."""
    obs, action = generator
    if isinstance(space, Discrete):
        action_changes = [np.eye(space.n)[::-1]]
    elif isinstance(space, MultiDiscrete):
        action_changes = []
    else:
        mirrored = np.flatnonzero(np.equal(space.low, np.negative(space.high)))
        action_changes = [np.diag(1 - 2.0 * (np.arange(space.dim) == axis)) for axis in mirrored]
    options = range(len(obs) + len(action_changes))
    for changes in itertools.chain.from_iterable(itertools.combinations(options, n + 1) for n in options):
        signs = np.where(np.isin(np.arange(len(obs)), changes), -1, 1)
        changed = (action_changes[change - len(obs)] for change in changes if change >= len(obs))
        variant = signs[:, None] * obs, np.linalg.multi_dot([np.eye(len(action)), *changed, action])
        if generator_table(*variant):  # the identity always passes, and helps nobody
            yield variant
