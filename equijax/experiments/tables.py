"""Printing tables."""

from rich.console import Console
from rich.table import Table


def print_whole(console: Console, table: Table) -> None:
    """However narrow the terminal, no number is cut short or wrapped."""
    console.width = max(console.width, console.measure(table, options=console.options.update_width(9999)).maximum)
    console.print(table)
