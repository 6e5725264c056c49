"""The transitions of random play, which a check compares with their mirror images."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from equijax.errors import InputError
from equijax.spaces import ActionSpace, Box, MultiDiscrete
from equijax.symmetry.play.programs import MAX_ENTRIES, EnvPrograms

MAX_STEPS = 2**17
_MAX_SIGNALS = 24


class Transitions:
    """All of random play's transitions if they fit in memory. Otherwise half are the rarest, and half are random.

    `states`, `obs`, `actions`, `keys`, `outcomes` and `episode` have one row for each transition, in random order.
    """

    def __init__(self, programs: EnvPrograms, seed: int) -> None:
        self.programs, self.layout, self.random = programs, programs.layout, np.random.default_rng(seed)
        total = int(np.clip(MAX_ENTRIES // (self.layout.size + programs.space.dim), 64, MAX_STEPS))
        # Long enough to reach the time limit, where last-step rewards are paid.
        limit = int(np.clip(programs.env.max_steps, 512, 8192))
        length = min(2 ** (limit - 1).bit_length(), total // 2)
        wishes = random_wishes(programs.space, self.random, total // length, length)
        keys = self.fresh_keys(total // length * length)
        with ThreadPoolExecutor() as pool:  # XLA compiles without the interpreter's lock
            compiling = pool.submit(programs.compile_step)
            states, actions, rewards, endings = programs.play(wishes, keys.reshape(-1, length, 2))
        compiling.result()
        self.steps = len(keys)
        starts = (np.roll(endings, 1) > 0) | (np.arange(self.steps) % length == 0)
        self.episodes = int(starts.sum())
        require_finite("reward", rewards[:, None])

        order = self.random.permutation(self.steps)
        self._signals = self._signals_of(states, rewards, endings, starts)
        count = max(programs.affordable_rows, min(256, 2 * programs.affordable_rows), 16)
        typical = order[: count // 2] if count < self.steps else order
        if count < self.steps:
            rare = order[rarest_first(self._signals[order])[: count // 2]]
            order = self.random.permutation(np.append(rare, order[~np.isin(order, rare)][: count - len(rare)]))
        self._signals, self.episode = self._signals[order], np.cumsum(starts)[order]
        self.is_typical = np.isin(order, typical)
        """A fair sample of all steps, without those that were kept only for being rare."""
        self.states, self.actions, self.keys = states[order], actions[order], keys[order]
        self.outcomes = programs.step(self.states, self.actions, self.keys)
        # Play keeps no observations, which may be large images. Repeating the step before gives them.
        self.obs = np.ascontiguousarray(programs.step(states[order - 1], actions[order - 1], keys[order - 1])[:, :-2])
        if (first := starts[order]).any():
            self.obs[first] = programs.reset(~self.keys[first])[0]
        require_finite("observation", self.outcomes)

    def __len__(self) -> int:
        return len(self.states)

    def fresh_keys(self, count: int) -> np.ndarray:
        return self.random.integers(2**32, size=(count, 2), dtype=np.uint32)

    @cached_property
    def by_rarity(self) -> np.ndarray:
        """All rows, starting with the rare rewards, endings and jumps of the state."""
        return rarest_first(self._signals)

    @cached_property
    def state_range(self) -> np.ndarray:
        """(2, state size): the least and the greatest value that was visited."""
        return np.array([self.states.min(axis=0), self.states.max(axis=0)])

    @cached_property
    def state_scale(self) -> np.ndarray:
        return scale_of(self.states[:2048])

    @cached_property
    def is_time(self) -> np.ndarray:
        """The state's `time`, and any other counter that always equals it."""
        named, states = self.layout.is_time, self.states[:2048]
        return named | (states == states[:, named][:, :1]).all(axis=0) if named.any() else named

    def _signals_of(
        self, states: np.ndarray, rewards: np.ndarray, endings: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """(steps, signals): numbers that are unusual wherever something rare happens."""
        columns = np.flatnonzero(~self.layout.is_key)
        watched = np.column_stack([rewards, states[:, columns[:: -(-len(columns) // _MAX_SIGNALS)]]])
        changes = np.diff(watched, axis=0, append=watched[-1:]) * (endings == 0)[:, None]
        changes[:, 0] = np.diff(rewards, prepend=0) * ~starts
        return np.column_stack([rewards, endings, starts, changes]).astype(np.float32)


def random_wishes(space: ActionSpace, random: np.random.Generator, envs: int, steps: int) -> np.ndarray:
    """(envs, steps, dim). Each environment holds actions for its own typical time, to reach farther."""
    shape = (envs, steps)
    if not isinstance(space, Box):
        fresh = random.random((*shape, space.dim))
    else:
        # A few actions land on the bounds, as a clipped Gaussian's often do.
        spread = random.uniform(-1.05, 1.05, (*shape, space.dim)) * np.where(space.bounded, space.radius, 3)
        fresh = np.clip(space.center + spread, space.low, space.high)
    changes = random.random(shape) < np.geomspace(1, 0.05, envs)[:, None]
    latest = np.maximum.accumulate(changes * np.arange(steps), axis=1)
    return np.take_along_axis(fresh, latest[..., None], axis=1).astype(np.float32)


def chosen_actions(space: ActionSpace, wishes: np.ndarray, legal: Any = 0) -> tuple[np.ndarray, np.ndarray]:
    """The legal actions nearest to those wishes: as vectors, one-hot if discrete, and as an environment takes them."""
    if isinstance(space, Box):
        return wishes, wishes
    offsets = space.offsets if isinstance(space, MultiDiscrete) else np.zeros(1, int)
    choices = np.column_stack([own.argmax(axis=1) for own in np.split(wishes + 2 * legal, offsets[1:], axis=1)])
    return np.eye(space.dim, dtype=np.float32)[choices + offsets].sum(axis=1), choices + space.start


def rarest_first(signals: np.ndarray) -> np.ndarray:
    """Order (rows, signals) so that each sign and order of size of each signal has its turn, the rarest first."""
    priority = np.full(len(signals), np.inf)
    for signal in np.nan_to_num(signals.T):
        sizes = np.round(2 * np.log2(np.maximum(np.abs(signal), 1e-9))) + 100
        kinds = (np.sign(signal) * sizes).astype(np.int16)
        order = np.argsort(kinds, kind="stable")
        _, firsts, counts = np.unique(kinds[order], return_index=True, return_counts=True)
        turns = np.arange(len(order)) - np.repeat(firsts - counts / (len(order) + 1), counts)
        priority[order] = np.minimum(priority[order], turns)
    return np.argsort(priority, kind="stable")


def scale_of(rows: np.ndarray) -> np.ndarray:
    """Each column's deviation. A constant column has its own size instead, or 1 if it is 0."""
    size, spread = np.abs(rows).max(axis=0), rows.std(axis=0)
    return np.where(spread > 1e-6 * size, spread, np.where(size > 0, size, 1))


def require_finite(name: str, values: np.ndarray) -> None:
    if faulty := (~np.isfinite(values)).any(axis=1).sum():
        raise InputError(
            f"The environment's {name} is NaN or infinite in {faulty:,} of {len(values):,} random steps. "
            "Neither a check nor training can use that; make it finite."
        )
