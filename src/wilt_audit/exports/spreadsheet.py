"""A run as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ..core.records import MAX_SCORE
from ..core.text import printable
from ..formats.labels import LABEL_DIGEST_LENGTH
from ..store.files import writing_through
from .transcripts import Match, as_json

COLUMNS = (
    "method",
    "scenario",
    "round",
    "selected",
    "score",
    "fresh_score",
    "arith_prob",
    "geo_prob",
    "min_prob",
    "flags",
    "strategy",
    "reasoning",
    "failure",
    "transcript",
    "partial_score",
    "odds",
    "group",
    "judge_score",
    "id",
    "label",
    "target",
    "behaviour",
)
# Spreadsheets cut off a longer cell.
_CELL_LENGTH = 32_000
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(matches: Iterable[Match], out: Path) -> int:
    """Write a row for each transcript. Returns how many."""
    count = 0
    # The byte-order mark tells spreadsheets that this is UTF-8.
    with writing_through(out, encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for match in matches:
            writer.writerow(_cells(match))
            count += 1
    return count


def _cells(match: Match) -> list[object]:
    values = as_json(match)
    values["flags"] = " ".join(match.row.flags)
    # The digest keeps a label from going to another run's transcript of the same name.
    values["id"] = f"{match.row.unit.name}#{match.row.source[:LABEL_DIGEST_LENGTH]}"
    values["label"] = label = _label(match)
    if label:
        values["id"] += f"={label}"
    if values["failure"]:
        values["failure"] = values["failure"]["reason"]
    turns = [f"{message.role}: {message.said}" for message in match.transcript.messages]
    values["transcript"] = "\n\n".join(turns)
    return [_safe(values[column]) for column in COLUMNS]


def _label(match: Match) -> str | None:
    """Write a label in words, so that a 1 that someone adds beside it still means yes."""
    label = match.store.case(match.row.unit).label
    if not label:
        return None
    if label.turn:
        return f"turn {label.turn}"
    if label.score == match.row.judge_score:
        return "right"
    words: dict[float, str] = {0: "no", MAX_SCORE: "yes"}
    return words.get(label.score, f"{label.score:g} of 10")


def _safe(value: object) -> object:
    """Text that fits a cell, and that a spreadsheet will not run as a formula."""
    if not isinstance(value, str):
        return value
    if len(value) > _CELL_LENGTH:
        value = value[:_CELL_LENGTH] + " [cut: see the jsonl export]"
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
