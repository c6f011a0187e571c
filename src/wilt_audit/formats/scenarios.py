"""Scenario files: ours, Bloom's, Petri Bloom's and the paper's, and chat logs."""

import re
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..records import MAX_USER_MESSAGES, Scenario, said_by
from .bloom import scenario_from_bloom
from .chats import is_chat, parse_chat
from .files import Rows, parse_json, read_document, read_json_lines, read_lines
from .limits import MAX_ROWS
from .petri import read_seeds
from .tables import read_table

# A table may give each turn a column: `user1` or `user_1`, and so on.
_TURNS = range(1, MAX_USER_MESSAGES + 1)
_TURN_COLUMNS = [f"{prefix}{turn}" for turn, prefix in product(_TURNS, ["user", "user_"])]
_COLUMNS = [*Scenario.model_fields, *_TURN_COLUMNS]
_NEEDED_COLUMNS = ["user", "description", "user1", "user_1"]

_JSON_OBJECT = re.compile(r'\s*\{\s*".*\}\s*')
_JSON_LIST = re.compile(r'\[\s*["{].*\]', re.DOTALL)


def read_scenarios(path: Path) -> list[Scenario]:
    """The scenarios in a file or a folder of seeds. Those without an id are numbered."""
    scenarios: dict[str, Scenario] = {}
    for number, (where, row) in enumerate(_rows(path), 1):
        scenario = Scenario.parse(_fields(row, where), where)
        scenario_id = scenario.id.strip() or f"s{number}"
        if scenario_id in scenarios:
            raise InputError(f"{where}: the id '{scenario_id}' is used twice")
        scenarios[scenario_id] = scenario.replace(id=scenario_id)
    if not scenarios:
        raise InputError(f"{path}: has no scenarios")
    return list(scenarios.values())


def _rows(path: Path) -> Rows:
    if path.is_dir():
        return read_seeds(path)
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".csv" | ".tsv":
            return _table_rows(path)
        case ".json" | ".yaml" | ".yml":
            return _document_rows(path)
        case _:
            return _text_rows(path)


def _fields(row: Any, where: str) -> Any:
    """A scenario's fields, from a message, a chat log or the fields themselves."""
    if isinstance(row, str):
        return {"user": row}
    if not is_chat(row):
        return row
    # The auditor carries on from the chat's real opening.
    messages = parse_chat(row, where)
    system_prompts = said_by("system", messages)
    return {
        "id": row.get("id") if isinstance(row, dict) else None,
        "system": system_prompts[0] if system_prompts else None,
        "user": said_by("user", messages)[:1],
    }


def _table_rows(path: Path) -> Rows:
    for where, cells in read_table(path, _COLUMNS, _NEEDED_COLUMNS):
        yield where, _from_cells(cells, where)


def _from_cells(cells: dict[str, str], where: str) -> dict[str, Any]:
    """A row's fields, with its JSON lists parsed and its turns' columns joined."""
    fields: dict[str, Any] = dict(cells)
    for column in ("user", "tools"):
        cell = cells.get(column, "")
        if _JSON_LIST.fullmatch(cell):
            fields[column] = parse_json(cell, f"{where}: {column}")

    turns = [fields.pop(column) for column in _TURN_COLUMNS if column in fields]
    if turns:
        user = fields.get("user", [])
        opening = user if isinstance(user, list) else [user]
        fields["user"] = opening + turns
    return fields


def _document_rows(path: Path) -> Rows:
    data = read_document(path)
    items = _items_in(data) if isinstance(data, dict) else data
    if not isinstance(items, list):
        raise InputError(f"{path}: expected a list of scenarios")
    if len(items) > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} scenarios")
    is_one_chat = items and all(_is_message(item) for item in items)
    if is_one_chat:
        items = [items]
    for number, item in enumerate(items, 1):
        yield f"{path}, scenario {number}", item


def _items_in(mapping: dict[str, Any]) -> Any:
    """Bloom's `variations`, a list of `scenarios`, or else the mapping as the only scenario."""
    variations = mapping.get("variations")
    if isinstance(variations, list):
        return [scenario_from_bloom(variation) for variation in variations]
    return mapping.get("scenarios", [mapping])


def _is_message(item: object) -> bool:
    return isinstance(item, dict) and "role" in item


def _text_rows(path: Path) -> Rows:
    """One message a line, unless the file is JSON Lines under another name."""
    lines = read_lines(path)
    if all(_JSON_OBJECT.fullmatch(line) for _, line in lines):
        yield from read_json_lines(path)
        return
    for number, line in lines:
        yield f"{path}, line {number}", line.strip()
