"""A quick look at many generators, such as all that differ from a failed one only in their signs."""

import itertools
from collections.abc import Iterator

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.spaces import ActionSpace, Discrete, MultiDiscrete
from equijax.symmetry.checker.comparison import Comparison, Pairs
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.checker.solver import StateSolver
from equijax.symmetry.file_writing import entries_of_matrix

_MAX_FEATURES = 32
_MAX_CANDIDATES = 1024
_AT_ONCE = 64
_ROWS_EACH = 8


def promising_variants(generator: Generator, solver: StateSolver, comparison: Comparison) -> Iterator[Generator]:
    """The variants that agree on a few transitions, nearest first. Each still needs the whole check."""
    if max(matrix.shape[0] for matrix in generator) > _MAX_FEATURES:
        return
    dense = (generator[0].toarray(), generator[1].toarray())
    if not all(signed_permutations(matrix) for matrix in dense):
        return
    variants = itertools.islice(_variants(dense, solver.played.programs.space), _MAX_CANDIDATES)
    while batch := list(itertools.islice(variants, _AT_ONCE)):
        yield from itertools.compress(batch, screened(batch, solver, comparison, strict=True))


def screened(generators: list[Generator], solver: StateSolver, comparison: Comparison, strict: bool) -> list[bool]:
    """Whether each agrees on a few usual and a few rare steps. If `strict`, most usual ones must have an image."""
    played = solver.played
    rows = np.append(np.arange(_ROWS_EACH), played.by_rarity[:_ROWS_EACH])
    tried = np.append(rows, np.arange(min(256, len(played))))
    same = played.programs.step(played.states[tried], played.actions[tried], played.fresh_keys(len(tried)))
    same = same == played.outcomes[tried]
    repeatable = same[: len(rows)] & (same[len(rows) :].mean(axis=0) > 0.9)
    targets = np.vstack([(obs @ played.obs[rows].T).T for obs, _ in generators], dtype=np.float32)
    states, _ = solver.find(np.tile(played.states[rows], (len(generators), 1)), targets, len(targets))
    found, agree = solver.shows(states, targets).reshape(len(generators), -1), []
    for (obs, action), own, usable in zip(generators, np.split(states, len(generators)), found, strict=True):
        if strict and usable[:_ROWS_EACH].mean() <= 0.7:
            agree.append(False)
            continue
        wrong = np.abs(comparison.excess(Pairs(rows, own, (action @ played.actions[rows].T).T, obs))) > 1
        # A state that was found may lie at another time, and one step may sit on a threshold.
        agree.append((wrong & repeatable)[usable, :-1].any(axis=1).sum() <= 1)
    return agree


def generator_table(obs_matrix: np.ndarray, action_matrix: np.ndarray) -> dict[str, list[int]]:
    """Two signed permutations with the keys of a symmetry file. The identity is an empty table."""
    return entries_of_matrix("obs", obs_matrix) | entries_of_matrix("action", action_matrix)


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
