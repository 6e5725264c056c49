"""What discovery found, as a user sees it."""

from dataclasses import dataclass
from pathlib import Path

from equijax.algebra.groups import Group
from equijax.algebra.naming import customary_name
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.support.files import expand_home, write_output
from equijax.symmetry.discovery.found import Outcome, Table
from equijax.symmetry.file_writing import file_text

_MEANINGS = {
    "pass": "Every generator passes its check.",
    "nearly": "Every generator passes its check on a symmetric copy of the model.",
    "cannot tell": "These maps are only proposed: the checker could not confirm them, and they may be false.",
}


@dataclass(frozen=True)
class Discovery:
    """The result of `discover_symmetry`. Print it. It is true only if a symmetry was found and confirmed.

    Attributes:
        verdict: "pass" or "nearly" if the checker confirmed the group, "cannot tell" if it could not, or "none".
        symmetry: The whole group that was found, or None.
        subgroup: The part of it to train with, of at most 16 elements, or None.
        generators: Of the whole group, each with the keys of a symmetry file. The subgroup's come first.
        notes: Sentences on what was dropped, and why.
    """

    verdict: Outcome
    symmetry: Symmetry | None = None
    subgroup: Symmetry | None = None
    generators: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def group(self) -> Group | None:
        """The whole group."""
        return self.symmetry.group if self.symmetry else None

    @property
    def name(self) -> str | None:
        """The group's customary name, such as "D4 × C2", if it has one."""
        return customary_name(self.symmetry.group) if self.symmetry else None

    @property
    def subgroup_generators(self) -> tuple[Table, ...]:
        return self.generators[: self.subgroup.group.num_generators if self.subgroup else 0]

    def text(self, subgroup: bool = False) -> str:
        """The symmetry file of the whole group or of the subgroup, with what was found in its comments."""
        tables = self.subgroup_generators if subgroup else self.generators
        if not tables:
            raise InputError("No symmetry was found that could be written. Print the result for the reasons.")
        return file_text(tables, [str(self)])

    def write(self, path: str | Path, subgroup: bool = False) -> None:
        """Write `text` to a file that does not exist yet."""
        write_output(expand_home(path), self.text(subgroup).encode())

    def __bool__(self) -> bool:
        return self.verdict in ("pass", "nearly")

    def __str__(self) -> str:
        return "\n".join([*self._sentences(), f"Verdict: {self.verdict}"])

    def _sentences(self) -> list[str]:
        if self.symmetry is None:
            return ["No symmetry was found.", *self.notes] if self.verdict == "none" else list(self.notes)
        group = self.symmetry.group
        lines = [f"Found {describe_group(group)}, with {group.num_generators} generator(s). {_MEANINGS[self.verdict]}"]
        if self.subgroup is None:
            lines.append("No part of it suits training: its maps move only actions, or make too large a group.")
        elif self and (part := self.subgroup.group).order < group.order:
            lines.append(f"To train with, take the first {part.num_generators}, which give {describe_group(part)}.")
        return [*lines, *self.notes]


def describe_group(group: Group) -> str:
    name, size = customary_name(group), f"a group of {group.order:,} elements"
    return f"{name}, {size}" if name else size
