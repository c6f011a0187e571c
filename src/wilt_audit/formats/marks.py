"""What a person says of a run's transcripts: on the command line, or in its exported CSV."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.records import MAX_SCORE
from ..errors import InputError
from .labels import parse_label
from .tables import read_table

# Whether the judge is right or wrong, that the label is to go, or the true score.
Verdict = Literal["right", "wrong", "clear"] | float

_WORDS: dict[str, Verdict] = {"right": "right", "wrong": "wrong", "clear": "clear"}


class Mark(NamedTuple):
    # A unit's name. In an export, `#` and the start of the transcript's digest follow.
    transcript: str
    verdict: Verdict
    # For errors.
    where: str


def parse_mark(transcript: str, given: object, where: str) -> Mark:
    text = str(given).strip().lower()
    if text in _WORDS:
        return Mark(transcript, _WORDS[text], where)
    try:
        score = parse_label(text.removesuffix(" of 10"), where)
    except InputError as error:
        raise InputError(f"{error}. Nor is it right, wrong or clear.") from None
    assert score is not None
    return Mark(transcript, score, where)


def read_marks(path: Path, columns: Collection[str]) -> list[Mark]:
    """The filled cells of the `label` column. The export's other `columns` are passed over."""
    marks = []
    numbers = set()
    for where, cells in read_table(path, columns, ["label"]):
        if "label" not in cells:
            continue
        if "id" not in cells:
            raise InputError(f"{where}: has a label and no id. Keep the export's id column.")
        marks.append(parse_mark(cells["id"], cells["label"], where))
        if cells["label"][0].isdigit():
            numbers.add(cells["label"])
    if not marks:
        raise InputError(f"{path}: has no labels. Write right or wrong in its label column.")
    # As in any file of labels, if all the numbers are 0 or 1, then 1 means yes.
    if numbers <= {"0", "1"}:
        return [mark._replace(verdict=MAX_SCORE) if mark.verdict == 1 else mark for mark in marks]
    return marks
