"""What each way of searching returns."""

from typing import Any, Literal, NamedTuple

Table = dict[str, Any]
"""One generator, with the keys of a symmetry file."""
Outcome = Literal["pass", "nearly", "cannot tell", "none"]


class Found(NamedTuple):
    """Generators that all have one verdict from the checker, or none at all."""

    generators: list[Table]
    verdict: Outcome
    notes: list[str]
    """Whole sentences on what was found, and on what was dropped and why."""
