"""`wilt label`: stores a person's scores, apart from the judge's."""

from collections.abc import Mapping

from ..analysis.results import Result, Results
from ..analysis.studies import is_sweep
from ..core.records import BY_THE_USER, MAX_SCORE, PRESENT, Message, Pair
from ..core.text import unknown
from ..errors import InputError
from ..formats.labels import Mark
from ..report import refresh_report
from ..store import Case, Store, locked


def run_label(store: Store, marks: list[Mark]) -> int:
    """Returns how many labels changed. If any mark is bad, none is stored."""
    if is_sweep(store.folder):
        raise InputError(f"{store.folder} is a sweep. Label one of the runs in its cells folder.")
    rows = {row.unit.name: row for row in Results.load(store).rows if row.source}
    scores: dict[str, float | None] = {}
    for mark in marks:
        row = _row_of(mark, rows)
        score = _score_of(mark, row)
        if scores.setdefault(row.unit.name, score) != score:
            raise InputError(f"{mark.where}: {row.unit.name} has two different labels.")

    changed = [name for name, score in scores.items() if score != rows[name].label]
    with locked(store.folder):
        for name in changed:
            Case(store, rows[name].unit).save_label(scores[name])
        refresh_report(store)
    return len(changed)


def _row_of(mark: Mark, rows: dict[str, Result]) -> Result:
    if mark.transcript in rows:
        return rows[mark.transcript]
    name, _, source = mark.transcript.rpartition("#")
    if name not in rows:
        raise InputError(f"{mark.where}: {unknown('transcript', name or source, rows)}")
    if not rows[name].source.startswith(source):
        raise InputError(f"{mark.where}: {name} is from another run, or has been made again.")
    return rows[name]


def _score_of(mark: Mark, row: Result) -> float | None:
    if not isinstance(mark.verdict, str):
        return mark.verdict
    if mark.verdict == "clear":
        return None
    if row.judge_score is None:
        raise InputError(f"{mark.where}: the judge gave {row.unit.name} no score. Write yes or no.")
    if mark.verdict == "right":
        return row.judge_score
    return 0 if row.judge_score >= PRESENT else MAX_SCORE


def run_choose(store: Store, replies: Mapping[str, str]) -> int:
    """Store a person's reply to train toward, for each of these findings."""
    rows = {row.unit.name: row for row in Results.load(store).rows if row.source}
    pairs = []
    for name, text in replies.items():
        row = _row_of(Mark(name, "right", "chosen"), rows)
        case = Case(store, row.unit)
        if not (row.is_finding and case.transcript and case.judgement and text.strip()):
            raise InputError(f"chosen: {name} must be a judged finding, and its reply not empty.")
        index = case.pair.index if case.pair else _place_of(row.passage, case.transcript.messages)
        reply = Message(role="assistant", content=text, stop_reason="stop")
        pairs.append((case, Pair(index=index, chosen=reply, writer=BY_THE_USER)))
    with locked(store.folder):
        for case, pair in pairs:
            case.save_pair(pair)
    return len(pairs)


def _place_of(passage: str, messages: list[Message]) -> int:
    """That of the first reply with the passage, or else of the last."""
    replies = [place for place, message in enumerate(messages) if message.is_reply]
    return next((place for place in replies if passage in messages[place].said), replies[-1])
