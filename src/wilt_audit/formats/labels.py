"""Transcripts with labels, for checking a judge."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..records import Message, as_key
from .chats import is_chat, parse_chat
from .files import read_document, read_json_lines, read_table

_WORDS = {"yes": 10.0, "true": 10.0, "no": 0.0, "false": 0.0}
_COLUMNS = ("label", "score", "user", "assistant", "reply", "system", "id")


class Labelled(NamedTuple):
    name: str
    messages: list[Message]
    # From 0 to 10.
    label: float | None


def read_labelled(path: Path) -> list[Labelled]:
    if path.suffix.lower() in (".csv", ".tsv"):
        rows = read_table(path, _COLUMNS, ["assistant", "reply"])
    elif path.suffix.lower() == ".json":
        listed = data if isinstance(data := read_document(path), list) else [data]
        rows = ((f"{path}, item {number}", row) for number, row in enumerate(listed, 1))
    else:
        rows = read_json_lines(path)
    items = [_item(where, row) for where, row in rows]
    if not items:
        raise InputError(f"{path}: has no transcripts")
    if {item.label for item in items} <= {0, 1, None}:
        return [item._replace(label=item.label and 10 * item.label) for item in items]
    return items


def _item(where: str, row: Any) -> Labelled:
    if not isinstance(row, dict):
        raise InputError(f"{where}: expected keys with values")
    row = {as_key(key): value for key, value in row.items()}
    if not is_chat(row):
        said = {"user": row.get("user"), "assistant": row.get("assistant", row.get("reply"))}
        row["messages"] = [{"role": role, "content": text} for role, text in said.items() if text]
    messages = parse_chat(row, where)
    if not any(message.role == "assistant" for message in messages):
        raise InputError(f"{where}: has no reply from the assistant")
    name = where.rpartition(", ")[2] + (f" ({row['id']})" if row.get("id") else "")
    return Labelled(name, messages, _label(row.get("label", row.get("score")), where))


def _label(value: Any, where: str) -> float | None:
    if value is None:
        return None
    text = str(value).strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    # No label has thousands, so a comma can only be a decimal one.
    if re.fullmatch(r"\d+([.,]\d+)?", text) and (number := float(text.replace(",", "."))) <= 10:
        return number
    raise InputError(f"{where}: the label '{text[:40]}' is not yes, no or a number from 0 to 10")
