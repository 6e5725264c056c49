"""From a command's words to its flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import tyro

from equijax.errors import InputError
from equijax.experiments.config import parse_integer, require_each_param_once


@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    """The flags of every command."""

    traceback: bool = False
    """On an error, print Python's traceback before the message."""


Flags = TypeVar("Flags", bound=CommonFlags)
_CONSTRUCTORS = tyro.constructors.ConstructorRegistry()


@_CONSTRUCTORS.primitive_rule
def _integers(info: tyro.constructors.PrimitiveTypeInfo) -> tyro.constructors.PrimitiveConstructorSpec[int] | None:
    if info.type is not int:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="INT",
        instance_from_str=lambda words: parse_integer(words[0]),
        is_instance=lambda value: isinstance(value, int),
        str_from_instance=lambda value: [str(value)],
    )


def parse(command: str, kind: type[Flags], arguments: Sequence[str], **options: Any) -> Flags:
    """`tyro.cli`, but it takes 1e6 for an integer, and never lets one use of a flag replace another."""
    return tyro.cli(
        kind, args=_without_repeats(arguments), prog=f"equijax {command}", registry=_CONSTRUCTORS, **options
    )


def flag_name(word: str) -> str:
    """The field that a word such as `--no-normalize-obs` or `--lr=0.1` sets."""
    return word[2:].split("=")[0].replace("-", "_").removeprefix("no_")


def _without_repeats(arguments: Sequence[str]) -> list[str]:
    """The uses of --env-params are joined. Any other flag may be repeated only word for word."""
    positional: list[str] = []
    uses: list[list[str]] = []
    for word in arguments:
        if word.startswith("--"):
            uses.append([word])
        else:
            (uses[-1] if uses else positional).append(word)
    kept: dict[str, list[str]] = {}
    for use in uses:
        name = flag_name(use[0])
        if name == "env_params":
            kept.setdefault(name, ["--env-params"]).extend([*use[0].split("=", 1)[1:], *use[1:]])
            require_each_param_once(kept[name][1:])
        elif kept.setdefault(name, use) != use:
            raise InputError(f"One flag is given twice: {' '.join(kept[name])}, and {' '.join(use)}. Remove one.")
    return [*positional, *(word for use in kept.values() for word in use)]
