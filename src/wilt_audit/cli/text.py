"""Prints text and tables. What users and models wrote is never read as markup or escapes."""

import textwrap
from collections.abc import Iterable

from ..core.text import printable
from ..report.tables import Table

_WIDTH = 96


def print_table(table: Table) -> None:
    """Print a table unwrapped and uncut, so that a figure survives a narrow terminal or a log."""
    if not table.rows:
        return
    rows = []
    for row in (table.header, *table.rows):
        rows.append([printable(" ".join(cell.split())) for cell in row])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{printable(table.title)}")
    for row in rows:
        cells = [
            cell.ljust(width) if place < table.texts else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(cells).rstrip())


def say(text: str, first_indent: str = "", indent: str = "") -> None:
    """Print text, wrapped. Paths and flags are never broken."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, first_indent, indent, break_long_words=False, break_on_hyphens=False
    )
    for line in printable(text).split("\n"):
        print(wrapper.fill(line))


def bullets(texts: Iterable[str]) -> None:
    for text in texts:
        say(text, "- ", "  ")
