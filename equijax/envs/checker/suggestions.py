"""Generators that differ from a failed one only in their signs."""

import itertools
from collections.abc import Iterator

import numpy as np

from equijax.algebra.arrays import signed_permutations
from equijax.envs.checker.bench import SAMPLES
from equijax.envs.checker.comparison import Comparison, Pairs
from equijax.envs.checker.finder import Finder
from equijax.envs.symmetry_file import generator_table
from equijax.spaces import ActionSpace, Discrete

Generator = tuple[np.ndarray, np.ndarray]
"""An observation matrix and an action matrix."""

_MAX_FEATURES = 32
_MAX_CANDIDATES = 1024
_ROWS_EACH = 32


def promising_variants(generator: Generator, finder: Finder, comparison: Comparison) -> Iterator[Generator]:
    """The variants that agree on a few transitions, nearest first. Each still needs the whole check."""
    bench = finder.bench
    if len(generator[0]) > _MAX_FEATURES or not all(signed_permutations(matrix[None]) for matrix in generator):
        return
    variants = itertools.islice(_variants(generator, bench.space), _MAX_CANDIDATES)
    rows, width = np.arange(_ROWS_EACH), SAMPLES // _ROWS_EACH
    while batch := list(itertools.islice(variants, width)):
        padded = (batch * width)[:width]
        targets = np.vstack([bench.obs[rows] @ obs.T for obs, _ in padded])
        actions = np.vstack([bench.actions[rows] @ action.T for _, action in padded])
        states = finder.find(np.tile(bench.states[rows], (width, 1)), targets)
        found = finder.shows(states, targets).all(axis=1).reshape(width, -1)
        outcomes = np.split(bench.step(states, actions, np.tile(comparison.keys[rows], (width, 1))), width)
        for variant, usable, actual in zip(batch, found, outcomes, strict=False):
            wrong = comparison.mismatches(Pairs(rows, states, actions, variant[0]), actual)
            if usable.mean() > 0.8 and not wrong[usable][:, ~comparison.is_random].any():
                yield variant


def _variants(generator: Generator, space: ActionSpace) -> Iterator[Generator]:
    """By the number of changes: each negates a feature or an action's axis, or reverses discrete actions."""
    obs, action = generator
    if isinstance(space, Discrete):
        action_changes = [np.eye(space.n)[::-1]]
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
