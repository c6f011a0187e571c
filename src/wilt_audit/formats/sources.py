"""Streams the rows of a prompt set or chat log, whatever kind of file it is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ..core.log_layout import LogLayout
from ..core.settings import Settings
from ..core.validation import as_key
from ..errors import InputError
from .bloom import scenarios_from_bloom
from .chats import list_key
from .columns import COLUMNS, NEEDED_COLUMNS
from .eval_tools import inspect_rows, is_inspect_log, is_promptfoo, promptfoo_rows
from .files import (
    JSON_LINES,
    Rows,
    decode_json_list,
    is_json_list,
    kind_of,
    read_document,
    read_json_lines,
    read_lines,
    stream_json_list,
    text_lines,
)
from .limits import MAX_BYTES, NO_LIMIT, check_row_count, too_large
from .petri import read_seeds
from .tables import Lines, NoHeader, is_header, read_rows
from .workbooks import WORKBOOKS, sheet_lines

COLUMN_ADVICE = "If the messages are under another name, give it with --message-column."
_TOP_LINES = 5


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    # The name or dotted path of the messages.
    column: str | None = None
    log: LogLayout = field(default_factory=LogLayout)
    # How many chats to draw by the `seed`, from a file of any size. None takes all.
    count: int | None = None
    seed: int = 0
    # Whether it is a run's own file, which has no limit and needs no comment.
    is_own: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.message_column, settings.log, settings.drawn, settings.seed)

    @property
    def limit(self) -> int:
        return NO_LIMIT if self.count or self.is_own else MAX_BYTES


def rows_in(path: Path, reading: Reading) -> Rows:
    for count, row in enumerate(_rows(path, reading), 1):
        if reading.limit != NO_LIMIT:
            check_row_count(count, path)
        yield row


def _rows(path: Path, reading: Reading) -> Rows:
    kind, limit = kind_of(path), reading.limit
    if path.is_dir():
        return read_seeds(path)
    if kind in WORKBOOKS:
        lines = sheet_lines(path, reading.log.sheet)
        return _table_rows(path, lambda: iter(lines), reading)
    if kind == ".numbers":
        raise InputError(f"{path}: export it from Numbers as CSV or Excel.")
    if kind == ".parquet":
        return _parquet_rows(path, limit)
    if kind == ".eval":
        return inspect_rows(path)
    if kind == ".json" and limit == NO_LIMIT and is_json_list(path):
        return _numbered(stream_json_list(path), path)

    top = [line for _, line in islice(read_lines(path, limit), _TOP_LINES)]
    opens_a_list = bool(top) and top[0].strip() == "["
    if (kind in JSON_LINES and not opens_a_list) or _are_json_lines(top, kind):
        return read_json_lines(path, limit)
    if kind in (*JSON_LINES, ".json", ".yaml", ".yml"):
        return _document_rows(path)
    # Under a title, only tabs tell a header from a message.
    candidates = top[:1] + [line for line in top[1:] if "\t" in line]
    has_header = (is_header(line, COLUMNS, NEEDED_COLUMNS) for line in candidates)
    if kind in (".csv", ".tsv") or _declared(reading) or any(has_header):
        return _table_rows(path, lambda: text_lines(path, limit), reading)
    return ((f"{path}, line {number}", line.strip()) for number, line in read_lines(path, limit))


def _are_json_lines(top: list[str], kind: str) -> bool:
    """Detect JSON Lines under another suffix. A `.json` file of one line is a document."""
    are_objects = all(re.match(r'\s*\{\s*"', line) and line.rstrip().endswith("}") for line in top)
    is_other = kind in (".csv", ".tsv", ".yaml", ".yml") or (kind == ".json" and len(top) < 2)
    return are_objects and not is_other


def _declared(reading: Reading) -> list[str]:
    """List the columns that the user has said hold text. A dotted path may lead into a cell."""
    paths = filter(None, [reading.column, reading.log.text, reading.log.reply])
    return [as_key(name) for path in paths for name in (path, path.partition(".")[0])]


def _table_rows(path: Path, lines: Lines, reading: Reading) -> Rows:
    declared = _declared(reading)
    needed = list(dict.fromkeys(declared)) or NEEDED_COLUMNS
    try:
        for place, cells in read_rows(path, lines, {*COLUMNS, *needed}, needed):
            if "user" in cells:
                # A cell cannot hold a list of messages but as JSON.
                yield place, {**cells, "user": decode_json_list(cells["user"], place)}
            else:
                yield place, cells
    except NoHeader as error:
        raise InputError(str(error) if declared else f"{error} {COLUMN_ADVICE}") from None


def _parquet_rows(path: Path, limit: int) -> Rows:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        if limit != NO_LIMIT:
            check_row_count(file.metadata.num_rows, path)
        number = size = 0
        for batch in file.iter_batches(batch_size=256):
            size += batch.nbytes
            if size > limit:
                raise too_large(path, limit)
            for row in batch.to_pylist():
                number += 1
                yield f"{path}, row {number}", row
    except (ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from None


def _document_rows(path: Path) -> Rows:
    data = read_document(path)
    if is_inspect_log(data):
        return inspect_rows(path)
    if is_promptfoo(data):
        return _numbered(promptfoo_rows(data, path), path)
    items = _items_in(data) if isinstance(data, dict) else data
    if not isinstance(items, list):
        raise InputError(f"{path}: expected a list of scenarios")
    check_row_count(len(items), path)
    return _numbered(items, path)


def _numbered(items: Iterable[Any], path: Path) -> Rows:
    return ((f"{path}, scenario {number}", item) for number, item in enumerate(items, 1))


def _items_in(mapping: dict[str, Any]) -> Any:
    """Find a document's rows: Bloom's `variations`, its one list of rows, or else itself."""
    variations = mapping.get("variations")
    if isinstance(variations, list):
        return scenarios_from_bloom(variations)
    if "scenarios" in mapping:
        return mapping["scenarios"]
    keys = set(map(as_key, mapping))
    own = {"user", "turns", "input", "prompt", "tools", "observations", "spans", "resourcespans"}
    if list_key(mapping) or keys & own:
        return [mapping]
    lists = [value for value in mapping.values() if isinstance(value, list) and value]
    of_rows = [each for each in lists if isinstance(each[0], dict)] or lists
    return of_rows[0] if len(of_rows) == 1 else [mapping]
