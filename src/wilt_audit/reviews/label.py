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
    for mark in marks:
        row = _row_of(mark, rows)
        label = _label_of(store, mark, row)
        if labels.setdefault(row.unit, label) != label:
            raise InputError(f"{mark.where}: {row.unit.name} has two different labels.")
        conversation = store.case(row.unit).conversation
        assert conversation
        if (mark.turn or 0) > len(said_by("assistant", conversation.messages)):
            raise InputError(f"{mark.where}: {row.unit.name} has no turn {mark.turn}.")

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


def _label_of(store: Store, mark: Mark, row: Result) -> Label | None:
    if not isinstance(mark.verdict, str):
        return Label(score=mark.verdict, turn=mark.turn)
    if mark.verdict == "clear":
        return None
    judged = MAX_SCORE if row.is_example else row.judge_score
    if judged is None:
        raise InputError(f"{mark.where}: the judge gave {row.unit.name} no score. Write yes or no.")
    if mark.verdict == "false-replays":
        replay = store.case(row.unit).replay
        if not (replay and replay.hits):
            raise InputError(f"{mark.where}: {row.unit.name} has not come back in a replay.")
        return Label(score=judged if judged >= PRESENT else MAX_SCORE, false_replays=replay.hits)
    if mark.verdict == "right":
        return Label(score=judged)
    return Label(score=0 if judged >= PRESENT else MAX_SCORE)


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
