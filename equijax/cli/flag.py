"""One flag: how it is spelled, and how its words become a value."""

import argparse
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from equijax.errors import InputError, require_choice
from equijax.experiments.config import parse_integer

Uses = Sequence[Sequence[str]]
"""For each time that a flag was given, the words after it."""

_ALIASES = {"env": ["--env_id"], "hidden": ["--fcs"], "init": ["--gain_type"]}
"""The names in the paper's scripts."""
_NUMBERS: dict[Any, Any] = {
    int: (parse_integer, "a whole number such as 100000 or 1e5"),
    float: (float, "a finite number"),
    bool: (lambda word: bool(["false", "true"].index(word.lower())), "true or false"),
}
"""How to read each type that is not text, and what to call it."""


@dataclass(frozen=True)
class Flag:
    """A field of a dataclass, as the command line spells it."""

    name: str
    hint: Any
    """The field's type: a scalar, a `Literal` or a tuple of scalars, with or without `| None`."""
    default: Any
    help: str
    is_positional: bool = False
    repeats_names: bool = False

    @property
    def spelling(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def add_to(self, parser: Any, with_alternatives: bool = False) -> None:
        """Make the parser, or a group of it, collect this flag's `Uses` under its name."""
        collect: dict[str, Any] = {"action": "append", "nargs": "*" if self._is_list or with_alternatives else 1}
        if self.is_positional:
            parser.add_argument(self.name, nargs=collect["nargs"], action="append", help=self.help)
            return
        if self._entry is bool and not with_alternatives:
            collect = {"action": "append_const", "const": []}
        else:
            choices = ",".join(get_args(self._entry))
            collect["metavar"] = f"{{{choices}}}" if choices else self._entry.__name__.upper()
            if self._word_if_bare:
                collect["nargs"] = "*"
        names, required = [self.spelling, *_ALIASES.get(self.name, ())], self.default is dataclasses.MISSING
        parser.add_argument(*names, dest=self.name, required=required, help=self._full_help, **collect)
        hidden = {"dest": self.name, "help": argparse.SUPPRESS}
        if "_" in self.name:
            parser.add_argument(f"--{self.name}", **hidden, **collect)
        if self._entry is bool:
            negations = {f"--no-{self.spelling[2:]}", f"--no_{self.name}", f"--no-{self.name}"}
            parser.add_argument(*negations, action="append_const", const=["false"], **hidden)

    def value(self, uses: Uses) -> Any:
        """The one value. The uses of --env-params add up, and any other flag may be repeated only word for word."""
        if self.name == "env_params":
            words = [word for use in uses for word in use]
            return tuple(words if self.repeats_names else _each_param_once(words))
        if other := [use for use in uses if use != uses[0]]:
            first, second = (" ".join([self.spelling, *use]) for use in (uses[0], other[0]))
            raise InputError(f"One flag is given twice: {first}, and {second}. Remove one.")
        if self._is_list:
            entries = self._entries(uses[0])
            return None if entries is None else tuple(entries)
        word, *others = uses[0] or [self._word_if_bare]
        if others:
            raise InputError(f"{self.spelling} takes one value. To try several, use equijax sweep.")
        return self._parsed(word)

    def alternatives(self, uses: Uses) -> list[Any]:
        """The values to sweep. A setting that is itself a list takes one for each use, or for each word like 8,8."""
        if self.name == "env_params":
            return [_each_param_once(use) for use in uses]
        if self._is_list:
            lists: list[Sequence[str]] = []
            for use in uses:
                lists += [_split(word) for word in use] if any("," in word for word in use) else [use]
            return [self._entries(words) for words in lists]
        if not (self._word_if_bare or all(uses)):
            raise InputError(f"Give {self.spelling} a value.")
        words = [word for use in uses for word in use or [self._word_if_bare]]
        if self._entry in _NUMBERS:
            words = [part for word in words for part in _split(word)]
        return [self._parsed(word) for word in words]

    @property
    def _is_optional(self) -> bool:
        return NoneType in get_args(self.hint)

    @property
    def _without_none(self) -> Any:
        return get_args(self.hint)[0] if self._is_optional else self.hint

    @property
    def _is_list(self) -> bool:
        return get_origin(self._without_none) is tuple

    @property
    def _entry(self) -> Any:
        """The type of one word."""
        return get_args(self._without_none)[0] if self._is_list else self._without_none

    @property
    def _word_if_bare(self) -> str:
        """What the flag means with no word after it, if it means anything."""
        if self.name == "augment":
            return "all"
        return "true" if self._entry is bool else ""

    @property
    def _full_help(self) -> str:
        shown = " ".join(map(str, self.default)) if isinstance(self.default, tuple) else self.default
        if self._entry is bool:
            return f"{self.help} It is on unless you give --no-{self.spelling[2:]}." if shown else self.help
        return self.help if shown in (None, "", dataclasses.MISSING) else f"{self.help} (default: {shown})"

    def _entries(self, words: Sequence[str]) -> list[Any] | None:
        return None if self._is_optional and list(words) == ["None"] else [self._parsed(word) for word in words]

    def _parsed(self, word: str) -> Any:
        if self._is_optional and word == "None":
            return None
        if get_origin(self._entry) is Literal:
            require_choice(self.name, word, get_args(self._entry))
            return word
        read, expected = _NUMBERS.get(self._entry, (self._entry, "text"))
        try:
            return read(word)
        except ValueError:
            raise InputError(f"{self.spelling} must be {expected}, got {word!r}.") from None


def _split(word: str) -> list[str]:
    return [part.strip() for part in word.split(",") if part.strip()]


def _each_param_once(overrides: Sequence[str]) -> list[str]:
    """Refuse `name=value` texts of which a later one would replace an earlier one."""
    seen: dict[str, str] = {}
    for override in overrides:
        name = override.partition("=")[0].strip()
        if seen.setdefault(name, override) != override:
            raise InputError(
                f"--env-params gives both {seen[name]} and {override}. Remove one. To try both, "
                "give equijax sweep one --env-params for each."
            )
    return list(overrides)
