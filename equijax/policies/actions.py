"""Action spaces, described without importing any environment."""

from dataclasses import dataclass
from typing import Any

from equijax.algebra.representations import Rep
from equijax.errors import InputError, require_integer


@dataclass(frozen=True)
class Discrete:
    """A choice among `n` actions."""

    n: int

    @property
    def dim(self) -> int:
        return self.n

    def require_preserved_by(self, rep: Rep) -> None:
        if rep.dim != self.n or not rep.is_permutation:
            raise InputError(
                f"The symmetry must permute the {self.n} discrete actions, without signs or mixing, but its "
                f"action is {rep}. Build it with Rep.from_permutations."
            )


def describe_space(space: Any) -> Discrete:
    """A hashable copy of a gymnax or Gymnasium action space."""
    if not hasattr(space, "n") or getattr(space, "shape", ()) != ():
        raise InputError(f"Expected a Discrete action space, got {type(space).__name__}.")
    return Discrete(require_integer("The number of actions", int(space.n)))
