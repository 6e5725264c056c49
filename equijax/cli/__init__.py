"""The command line: flags in, exit status out. Nothing heavy is imported until the flags are valid."""

import argparse
import contextlib
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from equijax.cli.common import BAD_INPUT, CANNOT_TELL, FAILED, INTERRUPTED
from equijax.cli.parsing import parse
from equijax.errors import CannotTellError, InputError, RunError
from equijax.support.console import tolerant
from equijax.support.user_code import describe_exception

COMMANDS = {
    "train": "Train many seeds and write a run folder, or resume one.",
    "sweep": "Train every combination of some settings, and confirm the best.",
    "compare": "Compare run folders by their learning curves.",
    "eval": "Evaluate a run's policies, also under other parameters, and draw an episode.",
    "export": "Write a saved policy to an ONNX or a safetensors file.",
    "discover": "Find the symmetry of an environment or a robot's model.",
    "check": "Check a symmetry against the real environment.",
    "envs": "List the environments, their groups and their presets.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with contextlib.redirect_stdout(tolerant(sys.stdout)), contextlib.redirect_stderr(tolerant(sys.stderr)):
        return _run(_command_in(arguments), arguments[1:])


def _command_in(arguments: Sequence[str]) -> str:
    parser = argparse.ArgumentParser(prog="equijax", description="Symmetry in reinforcement learning.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, description in COMMANDS.items():
        commands.add_parser(name, help=description)
    return parser.parse_args(arguments[:1]).command


def _run(name: str, arguments: Sequence[str]) -> int:
    """Each command is a module with a dataclass `Flags` and a function `run(flags)`."""
    with_traceback = False
    try:
        command = import_module(f"equijax.cli.{name}")
        flags = parse(name, command.Flags, arguments)
        with_traceback = flags.traceback
        return command.run(flags)
    except Exception as error:
        expected = isinstance(error, InputError | RunError)
        if with_traceback:
            traceback.print_exc()
        print(f"equijax {name}: {error if expected else describe_exception(error) + '.'}", file=sys.stderr)
        if not with_traceback and (error.__cause__ or not expected):
            print("Add --traceback to see every call that led there.", file=sys.stderr)
        if isinstance(error, CannotTellError):
            return CANNOT_TELL
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt as stop:
        print(f"equijax {name}: interrupted.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return getattr(stop, "exit_status", INTERRUPTED)
