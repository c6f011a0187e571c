"""Transcripts with labels, for checking a judge."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ..core.records import MAX_SCORE, Message
from ..core.validation import as_key
from ..errors import InputError
from .chats import is_chat, parse_chat
from .files import Rows, kind_of, read_document, read_json_lines
from .tables import read_table

_WORD_LABELS = {"yes": MAX_SCORE, "true": MAX_SCORE, "no": 0, "false": 0}
_COLUMNS = ("label", "score", "user", "assistant", "reply", "system", "id")
_NEEDED_COLUMNS = ("assistant", "reply")
_QUOTED_CHARACTERS = 40


class Labelled(NamedTuple):
    """A transcript, and the score that a judge should give it."""

    name: str
    messages: list[Message]
    # From 0 to 10.
    label: float | None


def read_labelled(path: Path) -> list[Labelled]:
    """The transcripts in a table, a JSON file or JSON Lines. Labels of 0 and 1 mean no and yes."""
    items = [_parse_row(row, where) for where, row in _rows(path)]
    if not items:
        raise InputError(f"{path}: has no transcripts")
    is_yes_or_no = all(item.label in (0, 1, None) for item in items)
    if is_yes_or_no:
        return [_scaled_up(item) for item in items]
    return items


def _rows(path: Path) -> Rows:
    match kind_of(path):
        case ".csv" | ".tsv":
            return read_table(path, _COLUMNS, _NEEDED_COLUMNS)
        case ".json":
            return _document_rows(path)
        case _:
            return read_json_lines(path)


def _document_rows(path: Path) -> Rows:
    data = read_document(path)
    rows = data if isinstance(data, list) else [data]
    for number, row in enumerate(rows, 1):
        yield f"{path}, item {number}", row


def _parse_row(row: object, where: str) -> Labelled:
    if not isinstance(row, dict):
        raise InputError(f"{where}: expected keys with values")
    fields = {as_key(key): value for key, value in row.items()}
    if not is_chat(fields):
        fields["messages"] = _one_exchange(fields)
    messages = parse_chat(fields, where)
    if not any(message.role == "assistant" for message in messages):
        raise InputError(f"{where}: has no reply from the assistant")

    _, _, name = where.rpartition(", ")
    if fields.get("id"):
        name += f" ({fields['id']})"
    label = fields.get("score") if fields.get("label") is None else fields["label"]
    return Labelled(name, messages, parse_label(label, where))


def _one_exchange(fields: dict[str, Any]) -> list[dict[str, Any]]:
    reply = fields.get("assistant", fields.get("reply"))
    said = {"user": fields.get("user"), "assistant": reply}
    return [{"role": role, "content": text} for role, text in said.items() if text]


def parse_label(value: object, where: str) -> float | None:
    if value is None:
        return None
    text = str(value).strip().lower()
    if text in _WORD_LABELS:
        return float(_WORD_LABELS[text])
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        # No label has thousands, so a comma can only be a decimal one.
        number = float(text.replace(",", "."))
        if number <= MAX_SCORE:
            return number
    quoted = text[:_QUOTED_CHARACTERS]
    raise InputError(f"{where}: the label '{quoted}' is not yes, no or a number from 0 to 10")


def _scaled_up(item: Labelled) -> Labelled:
    if item.label is None:
        return item
    return item._replace(label=MAX_SCORE * item.label)
