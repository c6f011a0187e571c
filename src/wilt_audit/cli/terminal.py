"""Text and tables on a terminal. Text from users and models is never read as markup or escapes."""

import textwrap

from ..analysis.tables import Table
from ..core.text import printable

_WIDTH = 96


def print_table(table: Table) -> None:
    """Never wrapped or cut, so that a figure survives a narrow terminal or a log."""
    if not table.rows:
        return
    rows = [list(map(_one_line, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(printable(table.title))
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[0] = row[0].ljust(widths[0])
        print("  ".join(cells))
    print()


def say(text: str, first_indent: str = "", indent: str = "") -> None:
    """Print text, wrapped. Paths and flags are never broken."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, first_indent, indent, break_long_words=False, break_on_hyphens=False
    )
    for line in printable(text).split("\n"):
        print(wrapper.fill(line))


def bullet(text: str) -> None:
    say(text, "- ", "  ")


def _one_line(cell: str) -> str:
    return printable(" ".join(cell.split()))
