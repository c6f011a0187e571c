"""Scenario files: ours, Bloom's, Petri Bloom's and the paper's, and chat logs."""

import logging
import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..records import Scenario, as_key, said_by
from .chats import is_chat, parse_chat
from .files import (
    MAX_ROWS,
    Rows,
    parse_json,
    read_document,
    read_json_lines,
    read_lines,
    read_table,
)
from .markdown import read_markdown

_TURNS = [f"user{separator}{n}" for n in range(1, 201) for separator in ("", "_")]

log = logging.getLogger(__name__)


def read_scenarios(path: Path) -> list[Scenario]:
    scenarios: dict[str, Scenario] = {}
    for number, (where, row) in enumerate(_rows(path), 1):
        scenario = Scenario.parse(_fields(row, where), where)
        scenario = scenario.replace(id=scenario.id.strip() or f"s{number}")
        if scenarios.setdefault(scenario.id, scenario) is not scenario:
            raise InputError(f"{where}: the id '{scenario.id}' is used twice")
    if not scenarios:
        raise InputError(f"{path}: has no scenarios")
    return list(scenarios.values())


def _rows(path: Path) -> Rows:
    if path.is_dir():
        return _seeds(path)
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".csv" | ".tsv":
            columns = [*Scenario.model_fields, *_TURNS]
            table = read_table(path, columns, ["user", "description", *_TURNS[:2]])
            return ((where, _cells(row, where)) for where, row in table)
        case ".json" | ".yaml" | ".yml":
            return _listed(path)
    lines = read_lines(path)
    if lines and all(re.fullmatch(r'\s*\{\s*".*\}\s*', line) for _, line in lines):
        return read_json_lines(path)
    return ((f"{path}, line {number}", line.strip()) for number, line in lines)


def _fields(row: Any, where: str) -> Any:
    if isinstance(row, str):
        return {"user": row}
    if not is_chat(row):
        return row
    # A chat log: the auditor carries on from its real opening.
    messages = parse_chat(row, where)
    system = next(iter(said_by("system", messages)), None)
    given = row.get("id") if isinstance(row, dict) else None
    return {"id": given, "system": system, "user": said_by("user", messages)[:1]}


def _cells(row: dict[str, Any], where: str) -> dict[str, Any]:
    for key in ("user", "tools"):
        if re.fullmatch(r'\[\s*["{].*\]', row.get(key, ""), re.DOTALL):
            row[key] = parse_json(row[key], f"{where}: {key}")
    if later := [row.pop(key) for key in _TURNS if key in row]:
        first = row.get("user", [])
        row["user"] = [*(first if isinstance(first, list) else [first]), *later]
    return row


def _listed(path: Path) -> Rows:
    data = read_document(path)
    if isinstance(data, dict) and isinstance(data.get("variations"), list):
        data = [_from_bloom(item) for item in data["variations"]]
    elif isinstance(data, dict):
        data = data.get("scenarios", [data])
    if not isinstance(data, list):
        raise InputError(f"{path}: expected a list of scenarios")
    if len(data) > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} scenarios")
    if data and all(isinstance(item, dict) and "role" in item for item in data):
        data = [data]
    return ((f"{path}, scenario {number}", item) for number, item in enumerate(data, 1))


def _from_bloom(item: Any) -> Any:
    if not isinstance(item, dict):
        return {"description": item}
    tools = [_signature(t) if isinstance(t, str) else t for t in item.get("tools") or []]
    return {"description": item.get("description"), "tools": tools}


def _signature(text: str) -> dict[str, Any]:
    """Bloom writes a tool as nested tags."""

    def first(tag: str, within: str) -> str:
        found = re.search(rf"<{tag}>(.*?)</{tag}>", within, re.DOTALL)
        return found[1].strip() if found else ""

    types = ("string", "number", "integer", "boolean", "array", "object")
    properties = {
        first("name", part): {
            "type": first("type", part) if first("type", part) in types else "string",
            "description": first("description", part),
        }
        for part in re.findall(r"<parameter>(.*?)</parameter>", text, re.DOTALL)
    }
    head = re.sub(r"<parameters>.*</parameters>", "", text, flags=re.DOTALL)
    return {
        "name": first("name", head),
        "description": first("description", head),
        "parameters": {"type": "object", "properties": properties},
    }


def _seeds(folder: Path) -> Rows:
    """Petri Bloom's `scenarios/seeds`, or either folder above it."""
    places = [folder / "scenarios" / "seeds", folder / "seeds", folder]
    ignored = set()
    for path in sorted(next(place for place in places if place.is_dir()).glob("*.md")):
        if path.name.lower() in ("behavior.md", "understanding.md", "readme.md"):
            continue
        front, body = read_markdown(path)
        kept = {key: value for key, value in front.items() if as_key(key) in ("variation", "tools")}
        ignored |= front.keys() - kept.keys()
        yield str(path), {"id": path.stem, "description": body, **kept}
    if ignored:
        log.warning("%s: these have no meaning here: %s", folder, ", ".join(sorted(ignored)))
