"""Reads CSV and TSV, even with a title, empty rows or another delimiter."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice, tee
from pathlib import Path

from ..core.validation import as_key
from ..errors import InputError
from .files import text_lines
from .limits import MAX_BYTES, MAX_COLUMNS, check_row_count

# In order of preference. A column's name is likelier to hold a comma than any of the others.
_DELIMITERS = "\t;|,"
# No text holds this, so it leaves each line whole.
_NO_DELIMITER = "\0"
_HEADER_WITHIN_LINES = 20
# The sniffer's time grows with the square of a line's length.
_SNIFFED_CHARACTERS = 1000
# A column's name that is this close to a known one is a misspelling.
_TYPO_SIMILARITY = 0.8

# Gives a table's lines from the top, each time that it is called.
Lines = Callable[[], Iterator[str]]

log = logging.getLogger(__name__)


class NoHeader(InputError):
    """No line near the top names a column that is needed."""


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    # As keys. A column without a name has an empty one.
    names: list[str]


def read_table(
    path: Path, columns: Collection[str], needed: Sequence[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and its filled cells in `columns`. Warn of any other column."""
    ignored: dict[str, None] = {}
    rows = read_rows(path, lambda: text_lines(path), columns, needed)
    for count, (place, row) in enumerate(rows, 1):
        check_row_count(count, path)
        for name in row.keys() - columns - ignored.keys():
            check_spelling(name, columns, f"{path}: unknown column")
            ignored[name] = None
        yield place, {name: cell for name, cell in row.items() if name in columns}
    if ignored:
        log.warning("%s: ignoring the columns %s", path, ", ".join(sorted(ignored)))


def read_rows(
    path: Path, lines: Lines, columns: Collection[str], needed: Sequence[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and filled cells, under a header that has a `needed` column."""
    csv.field_size_limit(MAX_BYTES)
    header = _find_header(lines, columns, needed, path)
    names = Counter(filter(None, header.names))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: has more than the limit of {MAX_COLUMNS:,} columns")
    for name, uses in names.items():
        if uses > 1:
            raise InputError(f"{path}: has two columns named '{name}'")
    # One step ahead of the rows, so that a file is streamed and yet no bad row is given out.
    ahead, behind = tee(_lines_under(header, lines))
    checks = _check_quotes(header, ahead, path)
    name = str(path)
    checked = 0
    for count, (line, cells) in enumerate(_rows_under(header, behind)):
        while checked < line:
            checked = next(checks, line)
        place = f"{name}, line {line}"
        yield place, _name_cells(cells, header, place, count)


def is_header(line: str, columns: Collection[str], needed: Collection[str]) -> bool:
    """Say whether a line of a text file is a header: a few column names, and no prose."""
    names = _as_header(line, 1, _sniff_delimiter(line)).names
    are_names = all(re.fullmatch(r"\w*", name) and name.count("_") < 3 for name in names)
    # As "Hello, user" is.
    is_prose = ", " in line
    has_needed = any(name in needed for name in names)
    all_are_known = all(name in columns for name in names)
    return len(names) > 1 and (all_are_known or (are_names and has_needed and not is_prose))


def check_spelling(name: str, known: Collection[str], problem: str) -> None:
    nearest = get_close_matches(name, list(known), n=1, cutoff=_TYPO_SIMILARITY)
    if nearest:
        raise InputError(f"{problem} '{name}'. Did you mean '{nearest[0]}'?")


def _find_header(
    lines: Lines, columns: Collection[str], needed: Sequence[str], path: Path
) -> _Header:
    """Find the header: of the top lines that could be it, the first with the most known names."""

    def count_known(header: _Header) -> int:
        return sum(name in columns for name in header.names)

    def has_needed(header: _Header) -> bool:
        return any(name in needed for name in header.names)

    candidates = []
    widest_above: Counter[str] = Counter()
    top_lines = islice(lines(), _HEADER_WITHIN_LINES)
    for number, line in enumerate(top_lines, 1):
        header = _as_header(line, number, _sniff_delimiter(line))
        with_commas = _as_header(line, number, ",")
        if has_needed(with_commas) and not has_needed(header):
            # In `user,notes; misc` the semicolon is part of a name.
            header = with_commas
        width = sum(1 for name in header.names if name)
        # Under another header, as in `role,content`, a row can start with a column's name.
        fits_line_above = 1 < width <= widest_above[header.delimiter]
        is_row = fits_line_above and count_known(header) < width
        if has_needed(header) and not is_row:
            candidates.append(header)
        widest_above[header.delimiter] = max(widest_above[header.delimiter], width)

    if not candidates:
        names = " or ".join(f"'{name}'" for name in needed[:2])
        raise NoHeader(f"{path}: no header row with a {names} column. Add one at the top.")
    # A title may be one of the lesser names, as "Prompt" is.
    return max(candidates, key=lambda header: (count_known(header), needed[0] in header.names))


def _as_header(line: str, number: int, delimiter: str) -> _Header:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = next(reader, [])
    return _Header(number, delimiter, [as_key(cell) for cell in cells])


def _sniff_delimiter(line: str) -> str:
    """Guess the delimiter from one line alone, because the rows' prose is full of commas."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(line[:_SNIFFED_CHARACTERS].rstrip("\n"), _DELIMITERS).delimiter
    except csv.Error:
        # With one column, a comma in an unquoted line is part of the text.
        return _NO_DELIMITER


def _lines_under(header: _Header, lines: Lines) -> Iterator[str]:
    """Yield the lines under the header, and blank ones above it so that line numbers hold."""
    return chain(["\n"] * header.line, islice(lines(), header.line, None))


def _rows_under(header: _Header, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's last line number and cells. Skip empty rows and repeats of the header."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    initials = [name[:1] for name in header.names]
    for row in reader:
        cells = list(map(str.strip, row))
        # The initials first, as that is quicker.
        repeats_header = [cell[:1].lower() for cell in cells] == initials and header.names == [
            as_key(cell[:_SNIFFED_CHARACTERS]) for cell in cells
        ]
        if any(cells) and not repeats_header:
            yield reader.line_num, cells


def _check_quotes(header: _Header, lines: Iterator[str], path: Path) -> Iterator[int]:
    """Refuse a stray quotation mark, which a lax reader would drop or let join two rows.

    It yields the last line of each row that it has checked.
    """
    delimiter = header.delimiter
    padded_quote = re.compile(f'" +(?={re.escape(delimiter)}|$)')
    tidy = (padded_quote.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True)
    last_good_line = 0
    try:
        for _ in reader:
            last_good_line = reader.line_num
            yield last_good_line
    except csv.Error:
        raise InputError(
            f"{path}, line {last_good_line + 1}: "
            "a quotation mark is never closed, or closes inside a cell. "
            "Put the whole cell in quotation marks, and double those within it."
        ) from None


def _name_cells(cells: list[str], header: _Header, place: str, rows_above: int) -> dict[str, str]:
    if len(cells) == len(header.names) and all(cells) and all(header.names):
        return dict(zip(header.names, cells, strict=True))
    row = {}
    for column, cell in enumerate(cells):
        name = header.names[column] if column < len(header.names) else ""
        # Pandas writes its index in a column that has no name.
        counts_rows = cell == str(rows_above) and column < len(header.names)
        is_index = not name and (column == 0 or counts_rows)
        if not cell or is_index:
            continue
        if not name:
            raise InputError(
                f"{place}: has a value under no column. "
                f"Quote any text that holds {header.delimiter!r}."
            )
        row[name] = cell
    return row
