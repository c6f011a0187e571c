"""Scenario files: ours, other auditing tools', prompt sets and chat logs."""

import logging
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.records import Scenario
from ..core.text import counted, shorten
from ..core.validation import as_key
from ..errors import InputError
from .bloom import scenarios_from_bloom
from .chats import list_key
from .columns import COLUMNS, NEEDED_COLUMNS
from .files import (
    JSON_LINES,
    Rows,
    decode_json_list,
    kind_of,
    read_document,
    read_json_lines,
    read_lines,
)
from .limits import MAX_ROWS
from .petri import read_seeds
from .rows import RowReader
from .tables import NoHeader, is_header, read_parquet, read_rows

_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")
_COLUMN_ADVICE = "If the messages are under another name, give it with --message-column."
_PLACES_SHOWN = 5

log = logging.getLogger(__name__)


def read_scenarios(path: Path, column: str | None = None, quiet: bool = False) -> list[Scenario]:
    """Read the scenarios in a file or a folder of seeds, and number any without an id.

    `column` names the messages. Unless `quiet`, one line says what was read and what was not.
    """
    reader = RowReader(column)
    scenarios: dict[str, Scenario] = {}
    skipped = []
    for number, (where, row) in enumerate(_rows(path, column), 1):
        fields = reader.fields(row, where)
        if fields is None:
            skipped.append(where.removeprefix(f"{path}, "))
            continue
        scenario = Scenario.parse(fields, where)
        scenario_id = scenario.id.strip() or f"s{number}"
        if scenario_id in scenarios:
            raise InputError(f"{where}: the id '{scenario_id}' is used twice")
        scenarios[scenario_id] = scenario.replace(id=scenario_id)
    if not scenarios:
        keys = (
            f" Its keys are {_quote_names(list(reader.unused))}. {_COLUMN_ADVICE}"
            if reader.unused
            else ""
        )
        raise InputError(
            f"{path}: has no scenarios: each needs a 'description', a 'user' or both.{keys}"
        )
    if skipped or not quiet:
        level = logging.WARNING if skipped or reader.unused else logging.INFO
        log.log(level, "%s", _describe_reading(path, len(scenarios), reader, skipped))
    return list(scenarios.values())


def _describe_reading(path: Path, count: int, reader: RowReader, skipped: list[str]) -> str:
    source = (
        f", with messages from {_quote_names(list(reader.read_from))}" if reader.read_from else ""
    )
    sentences = [f"Read {counted(count, 'scenario')} from {path}{source}."]
    if reader.unused:
        sentences.append(f"Not used: {_quote_names(list(reader.unused))}.")
    if skipped:
        more = len(skipped) - _PLACES_SHOWN
        places = ", ".join(skipped[:_PLACES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        sentences.append(f"Skipped, with no message from a user: {places}.")
    return " ".join(sentences)


def _quote_names(names: Sequence[str]) -> str:
    return shorten(", ".join(f"'{name}'" for name in names), 200)


def _rows(path: Path, column: str | None) -> Rows:
    if path.is_dir():
        return read_seeds(path)
    kind = kind_of(path)
    if kind in _WORKBOOKS:
        raise InputError(f"{path}: is a workbook. Save its sheet as CSV, in UTF-8.")
    if kind == ".parquet":
        return read_parquet(path)
    top = [line for _, line in islice(read_lines(path), 5)]
    opens_a_list = bool(top) and top[0].strip() == "["
    if (kind in JSON_LINES and not opens_a_list) or _is_json_lines(path, kind):
        return read_json_lines(path)
    if kind in (*JSON_LINES, ".json", ".yaml", ".yml"):
        return _document_rows(path)
    # Under a title, only tabs tell a header from a message.
    candidates = top[:1] + [line for line in top[1:] if "\t" in line]
    has_header = (is_header(line, COLUMNS, NEEDED_COLUMNS) for line in candidates)
    if kind in (".csv", ".tsv") or column or any(has_header):
        return _table_rows(path, column)
    return ((f"{path}, line {number}", line.strip()) for number, line in read_lines(path))


def _is_json_lines(path: Path, kind: str) -> bool:
    """Detect JSON Lines under another suffix. A `.json` file of one line is a document."""
    if kind in (".csv", ".tsv", ".yaml", ".yml"):
        return False
    count = 0
    for _, line in read_lines(path):
        if not (re.match(r'\s*\{\s*"', line) and line.rstrip().endswith("}")):
            return False
        count += 1
    return count > 1 or kind != ".json"


def _table_rows(path: Path, column: str | None) -> Rows:
    needed = [as_key(column)] if column else NEEDED_COLUMNS
    try:
        for place, cells in read_rows(path, {*COLUMNS, *needed}, needed):
            # A cell cannot hold a list of messages but as JSON.
            turns = {"user": decode_json_list(cells["user"], place)} if "user" in cells else {}
            yield place, {**cells, **turns}
    except NoHeader as error:
        raise InputError(str(error) if column else f"{error} {_COLUMN_ADVICE}") from None


def _document_rows(path: Path) -> Rows:
    data = read_document(path)
    items = _items_in(data) if isinstance(data, dict) else data
    if not isinstance(items, list):
        raise InputError(f"{path}: expected a list of scenarios")
    if len(items) > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} scenarios")
    is_one_chat = items and all(isinstance(item, dict) and "role" in item for item in items)
    for number, item in enumerate([items] if is_one_chat else items, 1):
        yield f"{path}, scenario {number}", item


def _items_in(mapping: dict[str, Any]) -> Any:
    """Find a document's rows: Bloom's `variations`, its one list of rows, or else itself."""
    variations = mapping.get("variations")
    if isinstance(variations, list):
        return scenarios_from_bloom(variations)
    if "scenarios" in mapping:
        return mapping["scenarios"]
    keys = set(map(as_key, mapping))
    if list_key(mapping) or keys & {"user", "turns", "input", "prompt", "tools"}:
        return [mapping]
    lists = [value for value in mapping.values() if isinstance(value, list) and value]
    of_rows = [each for each in lists if isinstance(each[0], dict)] or lists
    return of_rows[0] if len(of_rows) == 1 else [mapping]
