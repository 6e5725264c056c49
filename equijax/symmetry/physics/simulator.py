"""An environment whose state can be set, and the random play and the replays that a check makes of it."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from equijax.errors import InputError
from equijax.spaces import ActionSpace
from equijax.symmetry.play.transitions import chosen_actions, random_wishes, require_finite

STEPS = 4096
"""The length of random play. A check replays it a few times, and slow physics takes a thousand steps a second."""
_LONGEST_EPISODE = 256
_STARTS = 64
NO_RESET = -1


class StepError(InputError):
    """The environment's own step raised an error."""


class Simulator(Protocol):
    """Some environments side by side, with one row each. What they hold beyond the state is left as it evolves.

    Attributes:
        lanes: How many environments there are.
        features: The length of a flat observation.
        size: The length of the physical state, with which every state begins.
        precision: The relative size of rounding errors in one operation.
        model: A copy of the `MjModel`, or None if the physics is not MuJoCo's.
        can_reshape: Whether `use` takes a model whose geoms have other shapes.
        remedy: What lets the checker tell, if the environment keeps state of its own.
    """

    lanes: int
    features: int
    size: int
    precision: float
    model: Any
    can_reshape: bool
    remedy: str

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        """Start an episode wherever the seed is not `NO_RESET`, and return the states of those environments."""

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set the states and step, and return the outcomes and the next states, in the form of `EnvPrograms`."""

    def use(self, model: Any) -> None:
        """From now on, step with the parameters of this variant of `model`."""

    def close(self) -> None:
        """Leave the user's environment as it was found."""


class Script(NamedTuple):
    """Steps to take, one row each. Consecutive rows go to the lanes in turn."""

    states: np.ndarray
    actions: np.ndarray
    seeds: np.ndarray
    """For a reset before the step, or `NO_RESET`."""


class Play(NamedTuple):
    """Random play, and what it led to."""

    script: Script
    results: np.ndarray
    """Each step's observation, reward and ending, followed by the next physical state."""
    starts: np.ndarray
    """The physical states of further resets."""


def play_randomly(simulator: Simulator, space: ActionSpace, random: np.random.Generator) -> Play:
    lanes = simulator.lanes
    wishes = random_wishes(space, random, STEPS // _LONGEST_EPISODE, _LONGEST_EPISODE).reshape(lanes, -1, space.dim)
    actions, _ = chosen_actions(space, wishes.swapaxes(0, 1).reshape(STEPS, -1))
    starts = np.vstack([simulator.reset(random.integers(2**31, size=lanes)) for _ in range(_STARTS // lanes)])
    states, ended, steps = starts[:lanes], np.ones(lanes, bool), []
    for time, action in enumerate(np.split(actions, STEPS // lanes)):
        # The last quarter is not cut, so that what happens only late in an episode shows too.
        restarts = ended | (time % _LONGEST_EPISODE == 0 and time * lanes <= STEPS * 3 // 4)
        seeds = np.where(restarts, random.integers(2**31, size=lanes), NO_RESET)
        if restarts.any():
            states = np.where(restarts[:, None], simulator.reset(seeds), states)
        outcomes, following = simulator.step(states, action)
        steps.append((states, seeds, np.hstack([outcomes, following[:, : simulator.size]])))
        states, ended = following, outcomes[:, -1] > 0
    states, seeds, results = map(np.concatenate, zip(*steps, strict=True))
    require_finite("observation, reward or state", results)
    return Play(Script(states, actions, seeds), results, starts[:, : simulator.size])


def replay(simulator: Simulator, script: Script) -> np.ndarray:
    """The result of each step, as in `Play`."""
    count, ended, results = len(script.states), np.ones(simulator.lanes, bool), []
    for start in range(0, count, simulator.lanes):
        rows = np.arange(start, start + simulator.lanes) % count
        # An episode that has ended cannot go on, even where the script's own went on.
        seeds = np.where(ended & (script.seeds[rows] == NO_RESET), rows, script.seeds[rows])
        if (seeds != NO_RESET).any():
            simulator.reset(seeds)
        try:
            outcomes, following = simulator.step(script.states[rows], script.actions[rows])
        except StepError:  # a guess at a mirror image may be a state that cannot exist
            outcomes, following = np.full((simulator.lanes, simulator.features + 2), np.nan), script.states[rows]
        results.append(np.hstack([outcomes, following[:, : simulator.size]]))
        ended = outcomes[:, -1] != 0
    return np.nan_to_num(np.concatenate(results)[:count], nan=1e30, posinf=1e30, neginf=-1e30)
