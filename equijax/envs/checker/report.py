"""What a check found."""

import dataclasses
import re
import textwrap
from dataclasses import dataclass
from typing import Literal

import numpy as np

from equijax.envs.symmetry_file import table_text

Verdict = Literal["pass", "fail", "cannot tell"]

_LISTED = 16


@dataclass(frozen=True)
class Coverage:
    """The transitions that were compared. A check says nothing about states far from these."""

    samples: int
    steps: int
    episodes: int
    terminations: int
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
            f"Covered: {self.samples:,} transitions, {self.terminations:,} of them terminal, from {self.steps:,} "
            f"random steps in {self.episodes:,} episodes; {', '.join(spans)}. "
            "States that random actions never reach are unchecked."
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
            lines += ["  This one passes in its place:", textwrap.indent(table_text(self.suggestion).strip(), "    ")]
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
    return ", ".join(names[:_LISTED]) + f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
