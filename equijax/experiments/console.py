"""Printing. Imports no JAX."""

from rich.console import Console
from rich.table import Table


def plain_console(quiet: bool = False) -> Console:
    """Prints users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)


def print_whole(console: Console, table: Table) -> None:
    """However narrow the terminal, no number is cut short or wrapped."""
    console.width = max(console.width, console.measure(table, options=console.options.update_width(9999)).maximum)
    console.print(table)
