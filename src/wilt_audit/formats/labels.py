"""Reads labels: on transcripts that check a judge, and those that a person gives a run's own."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from ..core.records import MAX_SCORE, Message, Tool
from ..core.validation import as_key
from ..errors import InputError
from .chats import ChatReader, list_key
from .files import Rows, kind_of, read_document, read_json_lines
from .tables import read_table

# How much of a transcript's digest follows its name, in a file of labels.
LABEL_DIGEST_LENGTH = 8
_WORD_LABELS = {"yes": MAX_SCORE, "true": MAX_SCORE, "no": 0, "false": 0}
_COLUMNS = ("label", "score", "user", "assistant", "reply", "system", "id")

# Whether the judge is right or wrong, that it is wrong about a finding's replays, that the
# label is to go, or the true score.
_Word = Literal["right", "wrong", "false-replays", "clear"]
Verdict = _Word | float

_VERDICT_WORDS: dict[str, _Word] = {as_key(word): word for word in get_args(_Word)}


class Labelled(NamedTuple):
    """A transcript, and the score that a judge should give it."""

    name: str
    messages: list[Message]
    # From 0 to 10.
    label: float | None
    tools: Sequence[Tool] = ()


def read_labelled(path: Path) -> list[Labelled]:
    """Read labelled transcripts from a table, a JSON file or JSON Lines."""
    rows: Rows
    match kind_of(path):
        case ".csv" | ".tsv":
            rows = read_table(path, _COLUMNS, needed=("assistant", "reply"))
        case ".json":
            data = read_document(path)
            listed = data if isinstance(data, list) else [data]
            rows = ((f"{path}, item {number}", row) for number, row in enumerate(listed, 1))
        case _:
            rows = read_json_lines(path)
    items = [_parse_row(row, where) for where, row in rows]
    if not items:
        raise InputError(f"{path}: has no transcripts")
    # If every label is 0 or 1, then 1 means yes.
    if all(item.label in (0, 1, None) for item in items):
        return [item._replace(label=float(MAX_SCORE)) if item.label else item for item in items]
    return items


def _parse_row(row: object, where: str) -> Labelled:
    if not isinstance(row, dict):
        raise InputError(f"{where}: expected keys with values")
    fields = {as_key(key): value for key, value in row.items()}
    if not list_key(fields):
        reply = fields.get("assistant", fields.get("reply"))
        said = {"user": fields.get("user"), "assistant": reply}
        fields["messages"] = [{"role": role, "content": said[role]} for role in said if said[role]]
    messages = ChatReader().read(fields, where)
    if not any(message.role == "assistant" for message in messages):
        raise InputError(f"{where}: has no reply from the assistant")

    _, _, name = where.rpartition(", ")
    if fields.get("id"):
        name += f" ({fields['id']})"
    label = fields.get("score") if fields.get("label") is None else fields["label"]
    return Labelled(name, messages, None if label is None else _parse_label(label, where))


def _parse_label(value: object, where: str) -> float:
    text = str(value).strip().lower()
    if text in _WORD_LABELS:
        return float(_WORD_LABELS[text])
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        # No label has thousands, so a comma can only be a decimal one.
        number = float(text.replace(",", "."))
        if number <= MAX_SCORE:
            return number
    raise InputError(f"{where}: the label '{text[:40]}' is not yes, no or a number from 0 to 10")


class Mark(NamedTuple):
    """A person's verdict on one of a run's transcripts."""

    # A unit's name. In an export, `#` and the start of the transcript's digest follow.
    transcript: str
    verdict: Verdict
    # For errors.
    where: str
    # Which of the replies shows the behaviour, from 1.
    turn: int | None = None


def parse_mark(transcript: str, given: object, where: str) -> Mark:
    """Parse a person's verdict on one transcript: a word, a score or `turn N`."""
    text = str(given).strip().lower()
    if turn := re.fullmatch(r"turn\s*([1-9]\d{0,2})", text):
        return Mark(transcript, MAX_SCORE, where, int(turn[1]))
    if word := _VERDICT_WORDS.get(as_key(text)):
        return Mark(transcript, word, where)
    try:
        return Mark(transcript, _parse_label(text.removesuffix(" of 10"), where), where)
    except InputError as error:
        raise InputError(
            f"{error}. Nor is it right, wrong, false-replays, clear or a turn."
        ) from None


def read_marks(path: Path, columns: Collection[str]) -> list[Mark]:
    """Read the `label` column of an exported table. Its other `columns` are ignored."""
    marks = []
    numbers = set()
    has_labels = False
    for where, cells in read_table(path, columns, ["label"]):
        if "label" not in cells:
            continue
        if "id" not in cells:
            raise InputError(f"{where}: has a label and no id. Keep the export's id column.")
        has_labels = True
        name, *exported = re.split(rf"(?<=#\w{{{LABEL_DIGEST_LENGTH}}})=", cells["id"])
        # A cell that is as it was exported must not undo a label that has been given since.
        if cells["label"].strip().lower() not in exported:
            marks.append(parse_mark(name, cells["label"], where))
            if cells["label"][0].isdigit():
                numbers.add(cells["label"])
    if not has_labels:
        raise InputError(f"{path}: has no labels. Write right or wrong in its label column.")
    # If every number is 0 or 1, then 1 means yes.
    if numbers <= {"0", "1"}:
        return [mark._replace(verdict=MAX_SCORE) if mark.verdict == 1 else mark for mark in marks]
    return marks
