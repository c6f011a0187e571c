"""`wilt label`: stores a person's scores, apart from the judge's."""

from collections.abc import Mapping

from ..core.records import BY_THE_USER, MAX_SCORE, PRESENT, Message, Pair
from ..core.text import unknown
from ..errors import InputError
from ..findings.results import Result, Results
from ..formats.labels import Mark
from ..run.opening import Reporter
from ..store.files import locked
from ..store.run import Store


def run_label(store: Store, marks: list[Mark], report: Reporter[None]) -> int:
    """Store the labels, and return how many changed. If any mark is bad, none is stored."""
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
            store.case(rows[name].unit).save_label(scores[name])
        report(store)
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
        case = store.case(row.unit)
        if not (row.is_finding and case.transcript and case.judgement and text.strip()):
            raise InputError(f"chosen: {name} must be a judged finding, and its reply not empty.")
        messages = case.transcript.messages
        places = [place for place, message in enumerate(messages) if message.is_reply]
        showing = [place for place in places if row.passage in messages[place].said]
        index = case.pair.index if case.pair else (showing or places[-1:])[0]
        reply = Message(role="assistant", content=text, stop_reason="stop")
        pairs.append((case, Pair(index=index, chosen=reply, writer=BY_THE_USER)))
    with locked(store.folder):
        for case, pair in pairs:
            case.save_pair(pair)
    return len(pairs)
