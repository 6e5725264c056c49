"""Printing. Imports no JAX."""

import os
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table


def tolerant(stream: Any) -> Any:
    """A text stream on which printing cannot end a run, if its reader has gone or its encoding lacks a character."""
    return None if stream is None else _TolerantStream(stream)


class _TolerantStream:
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            print(text, end="", file=self.stream, flush=True)
        except UnicodeEncodeError:
            self.write(text.replace("×", "x").encode("ascii", "backslashreplace").decode())
        except BrokenPipeError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)


def plain_console(quiet: bool = False) -> Console:
    """Prints users' text as it is."""
    return Console(file=tolerant(sys.stdout), markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)


def print_whole(console: Console, table: Table) -> None:
    """However narrow the terminal, no number is cut short or wrapped."""
    console.width = max(console.width, console.measure(table, options=console.options.update_width(9999)).maximum)
    console.print(table)
