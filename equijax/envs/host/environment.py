"""What training and evaluation need of a simulator that steps on the host."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from equijax.errors import InputError, RunError
from equijax.spaces import by_key, index_classes

MAX_HOST_ENVS = 2**14
"""The most environments that one process steps, over all its seeds."""


class Transition(NamedTuple):
    """What one step gives, with one row for each environment that took it."""

    obs: Any
    """To go on from. Where the episode has ended, it is the first of a new one."""
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_obs: Any
    """What the step led to, before any reset."""
    info: np.ndarray
    """(envs, names): the environment's `info_names`, with NaN for any that this step did not report."""


class EnvFailure(RunError):
    """One environment of a batch raised an error, or took its process down."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(f"The environment {cause}.")
        self.row, self.cause = row, cause


class EnvBatch(Protocol):
    """Running environments, each known by its row. `rows` are in rising order, and the others stay as they are."""

    def reset(self, rows: np.ndarray) -> Any:
        """Start a new episode in these environments, and return their observations."""

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Transition:
        """Take one step in these environments, and reset those whose episode has ended."""

    def close(self) -> None:
        """End every process and thread of the batch."""


class DrawnBatch(EnvBatch, Protocol):
    """A batch of one environment, which the simulator draws."""

    def frame(self) -> np.ndarray:
        """(height, width, 3) bytes that show the present state."""


class HostEnvironment(ABC):
    """A description of an environment, from which batches of it are opened.

    Attributes:
        action_space, params, obs_classes, max_steps: As for `Environment`.
        first_obs: One observation, in the types in which a batch gives it.
        step_seconds: The simulated time that one step takes.
        info_names: The numbers that a first step reported in its info.
    """

    is_slow = True
    action_space: Any
    params: dict[str, Any]
    obs_classes: Any
    max_steps: int
    first_obs: Any
    step_seconds: float
    info_names: tuple[str, ...]

    @abstractmethod
    def open(self, seeds: np.ndarray) -> EnvBatch:
        """One environment for each seed, which alone decides its randomness. Close the batch after use."""

    @abstractmethod
    def open_drawn(self, seed: int) -> DrawnBatch | None:
        """One environment that can be drawn, or None if the simulator cannot draw it."""


def in_32_bits(obs: Any) -> Any:
    """A copy of an observation, or of a batch of them, in the types that JAX computes with."""
    if isinstance(obs, Mapping):
        return {key: in_32_bits(array) for key, array in obs.items()}
    array = np.asarray(obs)
    return array.astype(f"{array.dtype.kind}4" if array.dtype.itemsize > 4 else array.dtype)


def has_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether an observation looks like (channels, rows, columns), as a stack of frames does."""
    return len(shape) == 3 and (shape[0] < shape[1] == shape[2] or shape[0] <= min(shape[1:]) // 4)


def require_arrays(obs: Any) -> None:
    """Refuse an observation that is neither one array of numbers nor a flat dict of them."""
    for key, part in by_key(obs).items():
        if isinstance(part, Mapping | tuple) or np.asarray(part).dtype.kind not in "biuf":
            subject = f"The observation's {key!r}" if key else "Its observation"
            raise InputError(
                f"{subject} is a {type(part).__name__}. Observe one array of numbers, or one flat dict of them, as "
                "gymnasium.wrappers.FlattenObservation gives."
            )


def classes_in(obs: Any, space: Any) -> Any:
    """`obs_classes` for an observation and its Gymnasium space."""
    if not isinstance(obs, Mapping):
        return 0 if np.ndim(obs) else index_classes(space)
    spaces = getattr(space, "spaces", {})
    return {key: n for key in obs if not np.ndim(obs[key]) and (n := index_classes(spaces.get(key)))}


def map_arrays(function: Any, *observations: Any) -> Any:
    """Apply a function to observations, key by key if they are dicts. Workers use it in place of JAX's tree map."""
    if isinstance(observations[0], Mapping):
        return {key: function(*(obs[key] for obs in observations)) for key in observations[0]}
    return function(*observations)


def with_rows(obs: Any, rows: Any, values: Any) -> Any:
    """A copy of a batch of observations, with some rows replaced."""

    def replaced(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        array = old.copy()
        array[rows] = new
        return array

    return map_arrays(replaced, obs, values)
