"""What a check found."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

Verdict = Literal["pass", "fail", "cannot tell"]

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

    def __str__(self) -> str:
        spans = [
            f"feature {n} from {a:.3g} to {b:.3g}" for n, (a, b) in enumerate(zip(self.low, self.high, strict=True))
        ]
        if len(spans) > _LISTED:
            spans = [f"{len(spans)} features from {min(self.low):.3g} to {max(self.high):.3g}"]
        return (
            f"Covered: {self.samples:,} of {self.steps:,} random steps, from {self.episodes:,} episodes with "
            f"{self.terminations:,} terminations; {', '.join(spans)}. An event rarer than 1 in "
            f"{self.rarest_event:,} steps could have been missed, and so could states that random actions never reach."
        )


@dataclass(frozen=True)
class Finding:
    """The result for one generator."""

    generator: int
    verdict: Verdict
    reason: str
    disagreeing: tuple[str, ...] = ()
    """Any of `feature N`, or for images `pixel (row, column, channel)`, and `reward` and `termination`."""
    suggestion: dict[str, list[int]] | None = None
    """A generator that passes in this one's place, with the keys of a symmetry file."""
    compared: int = 0
    """How many transitions were compared with their mirror images."""

    def in_pixels(self, shape: tuple[int, int, int]) -> "Finding":
        """With each feature named by its place in an image of that shape."""

        def named(text: str) -> str:
            return re.sub(
                r"feature (\d+)", lambda n: f"pixel {tuple(map(int, np.unravel_index(int(n[1]), shape)))}", text
            )

        return dataclasses.replace(self, reason=named(self.reason), disagreeing=tuple(map(named, self.disagreeing)))

    def __str__(self) -> str:
        lines = [f"Generator {self.generator}: {self.verdict}: {self.reason}."]
        if self.suggestion:
            lines += ["  This one passes in its place:", "    [[generator]]"]
            lines += [f"    {key} = {values}" for key, values in self.suggestion.items()]
        return "\n".join(lines)


@dataclass(frozen=True)
class Report:
    """The result of `check_symmetry`. Print it. It is true only if the verdict is `pass`."""

    findings: tuple[Finding, ...]
    coverage: Coverage

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.findings}
        return "fail" if "fail" in verdicts else "cannot tell" if "cannot tell" in verdicts else "pass"

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), str(self.coverage), f"Verdict: {self.verdict}"])


def listed(names: list[str] | tuple[str, ...]) -> str:
    first = ", ".join(names[:_LISTED])
    return f"{first} and {len(names) - _LISTED} more" if len(names) > _LISTED else first
