"""Actions and observations, described without importing any environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from equijax.errors import InputError, require_integer

ACTION_MASK = "action_mask"
"""The key of a dict observation that says which discrete actions are legal."""
PRIVILEGED_STATE = "privileged_state"
"""The key of a dict observation that, by default, only the critic sees."""


def by_key(value: Any) -> dict[str, Any]:
    """A dict observation, or anything given for each of its keys, as a dict. One array has the single key ""."""
    return dict(value) if isinstance(value, Mapping) else {"": value}


@dataclass(frozen=True)
class Discrete:
    """A choice among the `n` actions from `start` on."""

    n: int
    start: int = 0

    @property
    def dim(self) -> int:
        return self.n

    @property
    def shape(self) -> tuple[int, ...]:
        return ()


@dataclass(frozen=True)
class MultiDiscrete:
    """Several choices at once. Component i, counted over the flattened shape, has `nvec[i]` from `start[i]` on."""

    nvec: tuple[int, ...]
    start: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def dim(self) -> int:
        """The choices of all components together, which is how logits, masks and symmetries list them."""
        return sum(self.nvec)

    @property
    def components(self) -> np.ndarray:
        """(dim,): the component that each choice belongs to."""
        return np.repeat(np.arange(len(self.nvec)), self.nvec)

    @property
    def offsets(self) -> np.ndarray:
        """(components,): where each component's choices begin."""
        return np.cumsum(self.nvec) - self.nvec


@dataclass(frozen=True)
class Box:
    """Real actions of some shape, with flattened bounds that may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    shape: tuple[int, ...]

    @property
    def dim(self) -> int:
        return len(self.low)

    @property
    def bounded(self) -> np.ndarray:
        """(dim,): whether both of an axis' bounds are finite."""
        return np.isfinite(self.low) & np.isfinite(self.high)

    @property
    def center(self) -> np.ndarray:
        """(dim,): the middle of each bounded axis, and otherwise the point of the axis nearest to 0."""
        middle = np.where(self.bounded, [self.low, self.high], 0).mean(axis=0)
        return np.clip(middle, self.low, self.high)

    @property
    def radius(self) -> np.ndarray:
        """(dim,): half the length of each bounded axis, and otherwise 1."""
        length = np.subtract(self.high, self.low)
        return np.where(self.bounded & (length > 0), length / 2, 1.0)


ActionSpace = Discrete | MultiDiscrete | Box


def describe_space(space: Any, bounds: bool = True) -> ActionSpace:
    """A hashable copy of a gymnax or Gymnasium action space. Without `bounds`, those of a Box may be traced."""
    if isinstance(space, ActionSpace):
        return space
    if hasattr(space, "nvec"):
        nvec = np.asarray(space.nvec)
        sizes = tuple(require_integer("Each component's number of choices", n) for n in nvec.ravel().tolist())
        return MultiDiscrete(sizes, tuple(_flat_bound(getattr(space, "start", 0), nvec.shape).tolist()), nvec.shape)
    if hasattr(space, "n") and getattr(space, "shape", ()) == ():
        return Discrete(require_integer("The number of actions", int(space.n)), int(getattr(space, "start", 0)))
    if not (hasattr(space, "low") and hasattr(space, "high")):
        raise InputError(
            f"Expected a Discrete, MultiDiscrete or Box action space, got {type(space).__name__}. For several choices "
            "at once, use gymnasium.spaces.MultiDiscrete."
        )
    shape = tuple(np.atleast_1d(np.array(space.shape, int)).tolist())
    ends = np.array(
        [_flat_bound(end, shape) for end in ((space.low, space.high) if bounds else (-np.inf, np.inf))], float
    )
    # The largest float32 is how environments commonly write "no bound".
    low, high = np.where(np.abs(ends) >= 1e30, np.copysign(np.inf, ends), ends)
    if not low.size or not (low <= high).all():
        raise InputError(f"A Box needs at least one axis, and low <= high; got {low} and {high}.")
    if (low == high).all():
        raise InputError(
            "Every action has low = high, so there is nothing to choose. Give the Box a width, or in a MuJoCo model "
            "give each actuator a ctrlrange."
        )
    return Box(tuple(low.tolist()), tuple(high.tolist()), shape)


def _flat_bound(bound: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.ravel(bound if np.size(bound) == np.prod(shape) else np.broadcast_to(bound, shape))


def index_classes(space: Any) -> int:
    """How many values an observation that is one index can take, or 0 if its space is not Discrete."""
    if start := getattr(space, "start", 0):
        raise InputError(
            f"An observation that is an index must count from 0, but its space starts at {start}. Observe the index "
            f"minus {start}, and declare Discrete({space.n})."
        )
    return int(getattr(space, "n", 0))
