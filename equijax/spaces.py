"""Action spaces, described without importing any environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from equijax.errors import InputError, require_integer


@dataclass(frozen=True)
class Discrete:
    """A choice among `n` actions."""

    n: int

    @property
    def dim(self) -> int:
        return self.n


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


ActionSpace = Discrete | Box


def require_supported(space: Any) -> None:
    """Refuse any action space but a Discrete that counts from 0, or a Box."""
    if hasattr(space, "n") and getattr(space, "shape", ()) == ():
        if start := int(getattr(space, "start", 0)):
            raise InputError(
                f"Discrete actions must count from 0, but these start at {start}. "
                f"Declare Discrete({space.n}), and add {start} to the action in the environment's step."
            )
    elif not (hasattr(space, "low") and hasattr(space, "high")):
        raise InputError(
            f"Expected a Discrete or Box action space, got {type(space).__name__}. For several choices at once, "
            "declare one Discrete of all their combinations, and split it in the step with jnp.unravel_index."
        )


def describe_space(space: Any) -> ActionSpace:
    """A hashable copy of a gymnax or Gymnasium action space."""
    if isinstance(space, ActionSpace):
        return space
    require_supported(space)
    if hasattr(space, "n"):
        return Discrete(require_integer("The number of actions", int(space.n)))
    shape = tuple(np.atleast_1d(np.array(space.shape, int)).tolist())
    bounds = np.array([_flat_bound(bound, shape) for bound in (space.low, space.high)], float)
    # The largest float32 is how environments commonly write "no bound".
    low, high = np.where(np.abs(bounds) >= 1e30, np.copysign(np.inf, bounds), bounds)
    if not low.size or not (low <= high).all():
        raise InputError(f"A Box needs at least one axis, and low <= high; got {low} and {high}.")
    return Box(tuple(low.tolist()), tuple(high.tolist()), shape)


def _flat_bound(bound: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.ravel(bound if np.size(bound) == np.prod(shape) else np.broadcast_to(bound, shape))
