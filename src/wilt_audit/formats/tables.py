"""CSV and TSV files as people save them: with a title, empty rows or another delimiter."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, zip_longest
from pathlib import Path

from ..errors import InputError
from ..validation import as_key
from .files import read_text
from .limits import MAX_BYTES, MAX_ROWS, check_row_count

# In order of preference. A column's name is likelier to hold a comma than any of the others.
_DELIMITERS = "\t;|,"
# No text holds this, so it leaves each line whole.
_NO_DELIMITER = "\0"
_HEADER_WITHIN_LINES = 20
# The sniffer's time grows with the square of a line's length.
_SNIFFED_CHARACTERS = 1000
# A column's name that is this close to a known one is a misspelling.
_TYPO_SIMILARITY = 0.8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    # As keys. A column without a name has an empty one.
    names: list[str]


def read_table(
    path: Path, columns: Collection[str], needed: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its filled cells in the known `columns`.

    The header is a line near the top that has one of the `needed` columns.
    """
    text = read_text(path)
    csv.field_size_limit(MAX_BYTES)
    header = _find_header(text, columns, needed, path)
    _check_names(header.names, columns, path)

    for count, (line, cells) in enumerate(_rows_under(header, text, path), 1):
        check_row_count(count, path)
        place = f"{path}, line {line}"
        row = _by_name(cells, header, place)
        yield place, {name: cell for name, cell in row.items() if name in columns}


def _find_header(
    text: str, columns: Collection[str], needed: Collection[str], path: Path
) -> _Header:
    """Of the top lines that could be the header, the first that names the most columns."""

    def count_known(header: _Header) -> int:
        return sum(name in columns for name in header.names)

    def has_needed(header: _Header) -> bool:
        return any(name in needed for name in header.names)

    candidates = []
    widest_above: Counter[str] = Counter()
    top_lines = text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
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
        names = " or ".join(f"'{name}'" for name in list(needed)[:2])
        raise InputError(f"{path}: no header row with a {names} column. Add one at the top.")
    return max(candidates, key=count_known)


def _as_header(line: str, number: int, delimiter: str) -> _Header:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = next(reader, [])
    return _Header(number, delimiter, [as_key(cell) for cell in cells])


def _sniff_delimiter(line: str) -> str:
    """Judged by one line alone, because the prose in the rows is full of commas."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(line[:_SNIFFED_CHARACTERS], _DELIMITERS).delimiter
    except csv.Error:
        # With one column, a comma in an unquoted line is part of the text.
        return _NO_DELIMITER


def _check_names(names: list[str], columns: Collection[str], path: Path) -> None:
    ignored = []
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path}: has two columns named '{name}'")
        if name in columns:
            continue
        nearest = get_close_matches(name, list(columns), n=1, cutoff=_TYPO_SIMILARITY)
        if nearest:
            raise InputError(f"{path}: unknown column '{name}'. Did you mean '{nearest[0]}'?")
        ignored.append(name)
    if ignored:
        log.warning("%s: ignoring the columns %s", path, ", ".join(ignored))


def _rows_under(header: _Header, text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line and its cells, leaving out empty rows and repeats of the header."""
    below = "".join(text.split("\n", header.line)[header.line :])
    # Blank lines stand in for the top, so that the reader counts lines as the file does.
    body = "\n" * header.line + below
    _check_quotes(body, header.delimiter, path)

    reader = csv.reader(io.StringIO(body), delimiter=header.delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        repeats_header = [as_key(cell) for cell in cells] == header.names
        if any(cells) and not repeats_header:
            yield reader.line_num, cells


def _check_quotes(text: str, delimiter: str, path: Path) -> None:
    """A lax reader would drop a stray quotation mark, or join rows. Padding does no harm."""
    padded_quote = f'" +(?={re.escape(delimiter)}|$)'
    unpadded = re.sub(padded_quote, '"', text, flags=re.MULTILINE)
    lines = io.StringIO(unpadded)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    last_good_line = 0
    try:
        # Twice the limit leaves room for an empty row after each.
        for _ in islice(reader, 2 * MAX_ROWS):
            last_good_line = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {last_good_line + 1}: "
            "a quotation mark is never closed, or closes inside a cell. "
            "Put the whole cell in quotation marks, and double those within it."
        ) from None


def _by_name(cells: list[str], header: _Header, place: str) -> dict[str, str]:
    row = {}
    for name, cell in zip_longest(header.names, cells, fillvalue=""):
        if not cell:
            continue
        if not name:
            raise InputError(
                f"{place}: has a value under no column. "
                f"Quote any text that holds {header.delimiter!r}."
            )
        row[name] = cell
    return row
