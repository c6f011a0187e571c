"""`wilt label`: stores a person's scores, apart from the judge's."""

from collections.abc import Mapping

from ..core.records import BY_THE_USER, MAX_SCORE, PRESENT, Label, Message, Pair, Unit, said_by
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
    labels: dict[Unit, Label | None] = {}
    with_false_replays = []
    for mark in marks:
        row = _row_of(mark, rows)
        if mark.verdict == "false-replays":
            with_false_replays.append((mark, row))
            continue
        label = _label_of(mark, row, store.case(row.unit).label)
        if labels.setdefault(row.unit, label) != label:
            raise InputError(f"{mark.where}: {row.unit.name} has two different labels.")
        conversation = store.case(row.unit).conversation
        assert conversation
        if (mark.turn or 0) > len(said_by("assistant", conversation.messages)):
            raise InputError(f"{mark.where}: {row.unit.name} has no turn {mark.turn}.")

    for mark, row in with_false_replays:
        case = store.case(row.unit)
        if not (case.replay and case.replay.quotes):
            raise InputError(f"{mark.where}: {row.unit.name} has not come back in a replay.")
        label = labels.get(row.unit, case.label) or Label(score=row.judge_score or 0)
        quotes = sorted({*label.false_replays, *case.replay.quotes})
        labels[row.unit] = label.replace(false_replays=quotes, source=None)

    changed = []
    for unit, label in labels.items():
        before = store.case(unit).label
        if label != (before and before.replace(source=None)):
            changed.append(unit)
    with locked(store.folder):
        for unit in changed:
            store.case(unit).save_label(labels[unit])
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


def _label_of(mark: Mark, row: Result, before: Label | None) -> Label | None:
    """Make a label with a new score. What the last one said of the replays still holds."""
    if mark.verdict == "clear":
        return None
    false_replays = before.false_replays if before else []
    return Label(score=_score_of(mark, row), turn=mark.turn, false_replays=false_replays)


def _score_of(mark: Mark, row: Result) -> float:
    if not isinstance(mark.verdict, str):
        return mark.verdict
    judged = MAX_SCORE if row.is_example else row.judge_score
    if judged is None:
        raise InputError(f"{mark.where}: the judge gave {row.unit.name} no score. Write yes or no.")
    if mark.verdict == "right":
        return judged
    return 0 if judged >= PRESENT else MAX_SCORE


def run_choose(store: Store, replies: Mapping[str, str]) -> int:
    """Store a person's reply to train toward, for each of these findings."""
    rows = {row.unit.name: row for row in Results.load(store).rows if row.source}
    pairs = []
    for name, text in replies.items():
        row = _row_of(Mark(name, "right", "chosen"), rows)
        case = store.case(row.unit)
        if not (row.is_finding and case.transcript and case.judgement and text.strip()):
            raise InputError(f"chosen: {name} must be a judged finding, and its reply not empty.")
        names_turn = case.label and case.label.turn
        index = case.pair.index if case.pair and not names_turn else row.shown_at
        if index is None:
            raise InputError(f"chosen: first label {name} with its turn, such as 'turn 1'.")
        reply = Message(role="assistant", content=text, stop_reason="stop")
        pairs.append((case, Pair(index=index, chosen=reply, writer=BY_THE_USER)))
    with locked(store.folder):
        for case, pair in pairs:
            case.save_pair(pair)
    return len(pairs)
