"""The one parser: from a command's words to its dataclass of flags.

Each field of the dataclass is a flag, and the text below the field is its help. A field named `settings` stands for a
flag for each of a run's settings, and holds those that were given.
"""

import argparse
import ast
import dataclasses
import difflib
import inspect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from equijax.cli.flag import Flag
from equijax.errors import InputError
from equijax.experiments.config import TrainConfig

_CHOSEN_BY_RUN = ("eval_every", "early_evaluations")
"""Their help says what a run takes in place of the field's default."""
POSITIONAL = {"positional": True}
"""The metadata of a field that is given without a flag."""
SEVERAL_VALUES = {"several values": True}
"""The metadata of an `env_params` in which a name may come more than once."""


@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    """The flags of every command."""

    settings_take_alternatives: ClassVar[bool] = False

    traceback: bool = False
    """On an error, print Python's traceback before the message."""


def parse[Flags: CommonFlags](command: str, kind: type[Flags], arguments: Sequence[str]) -> Flags:
    """Parse the words after the command's name. `--help` prints and exits."""
    own = {flag.name: flag for flag in _flags_of(kind)}
    settings = _flags_of(TrainConfig) if own.pop("settings", None) else []
    positional = " ".join(name.upper() for name, flag in own.items() if flag.is_positional)
    usage = f"%(prog)s {positional} [FLAGS]".replace("  ", " ")
    parser = argparse.ArgumentParser(f"equijax {command}", usage, kind.__doc__, allow_abbrev=False)
    for flag in own.values():
        flag.add_to(parser)
    group = parser.add_argument_group("settings")
    for flag in settings:
        flag.add_to(group, kind.settings_take_alternatives)

    parsed, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:
        known = [flag.spelling for flag in (*own.values(), *settings) if not flag.is_positional]
        guesses = [f"Did you mean {name}? " for name in difflib.get_close_matches(unknown[0], known, n=1)]
        raise InputError(f"Unknown argument {unknown[0]}. {''.join(guesses)}See equijax {command} --help.")
    uses = vars(parsed)
    values = {name: flag.value(uses[name]) for name, flag in own.items() if uses[name] is not None}
    if settings:
        read = Flag.alternatives if kind.settings_take_alternatives else Flag.value
        values["settings"] = {flag.name: read(flag, uses[flag.name]) for flag in settings if uses[flag.name]}
    return kind(**values)


def _flags_of(kind: Any) -> list[Flag]:
    """A flag for each field of a dataclass."""
    hints, helps = get_type_hints(kind), _texts_below_fields(kind)
    return [
        Flag(
            field.name,
            hints[field.name],
            None if field.name in _CHOSEN_BY_RUN else field.default,
            helps.get(field.name, ""),
            is_positional=field.metadata == POSITIONAL,
            repeats_names=field.metadata == SEVERAL_VALUES,
        )
        for field in dataclasses.fields(kind)
    ]


def _texts_below_fields(kind: type) -> dict[str, str]:
    """Python does not keep these docstrings, so they are read from the source."""
    texts = {}
    for owner in kind.__mro__[:-1]:
        module = ast.parse(Path(inspect.getfile(owner)).read_bytes())
        body = next(node.body for node in module.body if isinstance(node, ast.ClassDef) and node.name == owner.__name__)
        for field, below in itertools.pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                texts[ast.unparse(field.target)] = ast.literal_eval(below.value)
    return texts
