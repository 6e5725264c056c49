"""What a check found."""

import dataclasses
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from equijax.symmetry.file_writing import file_text

Verdict = Literal["pass", "nearly", "fail", "cannot tell"]

_WORST_FIRST = ("fail", "cannot tell", "nearly", "pass")
_LISTED = 16


@dataclass(frozen=True)
class Coverage:
    """The transitions that were compared. A check says nothing about states far from these."""

    samples: int
    """The transitions that were compared for every generator."""
    steps: int
    episodes: int
    terminations: int
    rarest_event: int
    """A one-sided event that comes less often than once in this many steps could have been missed."""
    low: tuple[float, ...]
    """The least value of each feature."""
    high: tuple[float, ...]
    names: tuple[str, ...] = ()
    """Of the first few features."""

    def __str__(self) -> str:
        if not self.steps:
            return "Covered: nothing, because no step was taken."
        if not self.samples:
            return f"Covered: none of {self.steps:,} random steps."
        spans = [f"{name} from {a:.3g} to {b:.3g}" for name, a, b in zip(self.names, self.low, self.high, strict=False)]
        if len(self.low) > _LISTED:
            spans = [f"{len(self.low)} features from {min(self.low):.3g} to {max(self.high):.3g}"]
        return (
            f"Covered: {self.samples:,} of {self.steps:,} random steps, from {self.episodes:,} episodes with "
            f"{self.terminations:,} terminations; {', '.join(spans)}. {self.rarity}"
        )

    @property
    def rarity(self) -> str:
        return (
            f"An event rarer than 1 in {self.rarest_event:,} steps could have been missed, and so could states that "
            "random actions never reach."
        )


@dataclass(frozen=True)
class Finding:
    """The result for one generator."""

    generator: int
    verdict: Verdict
    reason: str
    disagreeing: tuple[str, ...] = ()
    """Any of `feature N`, or for images `pixel (row, column, channel)`, and `reward` and `termination`.

    For a dict observation, the key stands before the feature or the pixel.
    """
    suggestion: dict[str, Any] | None = None
    """A generator that passes in this one's place, with the keys of a symmetry file."""
    compared: int = 0
    """How many transitions were compared with their mirror images."""
    differences: tuple[str, ...] = ()
    """The parameters of a MuJoCo model that differ from their counterparts, the largest difference first."""

    def __str__(self) -> str:
        lines = [f"Generator {self.generator}: {self.verdict}: {self.reason}."]
        if self.differences:
            lines += ["  The model differs from its image in:", *(f"    {own}" for own in self.differences[:_LISTED])]
        if len(self.differences) > _LISTED:
            lines.append(f"    and {len(self.differences) - _LISTED} more")
        if self.suggestion:
            lines += ["  This one passes in its place:", textwrap.indent(file_text([self.suggestion]).rstrip(), "    ")]
        return "\n".join(lines)


@dataclass(frozen=True)
class Report:
    """The result of `check_symmetry`. Print it. It is true if training may go on: after `pass` or `nearly`."""

    findings: tuple[Finding, ...]
    coverage: Coverage

    @property
    def verdict(self) -> Verdict:
        """The worst of the generators' verdicts."""
        return min((finding.verdict for finding in self.findings), key=_WORST_FIRST.index, default="pass")

    def renamed(self, name_of: Callable[[int], str]) -> "Report":
        """With each `feature N` of the flat observation under the name that the user knows it by."""

        def named(text: str) -> str:
            return re.sub(r"feature (\d+)", lambda match: name_of(int(match[1])), text)

        findings = (
            dataclasses.replace(own, reason=named(own.reason), disagreeing=tuple(map(named, own.disagreeing)))
            for own in self.findings
        )
        names = tuple(map(name_of, range(min(len(self.coverage.low), _LISTED))))
        return Report(tuple(findings), dataclasses.replace(self.coverage, names=names))

    def __bool__(self) -> bool:
        return self.verdict in ("pass", "nearly")

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), str(self.coverage), f"Verdict: {self.verdict}"])


def listed(names: list[str] | tuple[str, ...]) -> str:
    first = ", ".join(names[:_LISTED])
    return f"{first} and {len(names) - _LISTED} more" if len(names) > _LISTED else first
