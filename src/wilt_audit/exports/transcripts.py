"""Which transcripts an export has, and what it says of each."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..analysis.results import Result, Results
from ..errors import InputError
from ..records import Transcript, said_by
from ..store import Case, Store
from ..text import unknown

_MESSAGE_FIELDS = {
    "role",
    "content",
    "tool_calls",
    "tool_call_id",
    "stop_reason",
    "reasoning",
    "reasoning_tokens",
    "token_ids",
    "logprobs",
}
_FAILURE_FIELDS = {"cause", "reason", "raw"}


class Match(NamedTuple):
    """A transcript that passed the filters, with its result."""

    row: Result
    transcript: Transcript


def matching(
    store: Store,
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
    findings_first: bool = False,
) -> Iterator[Match]:
    """The filters are checked now, and the transcripts read as they are wanted.

    A conversation that broke off is among them, if the target had answered.
    """
    labels = [method.label for method in store.spec.methods]
    for label in methods:
        if label not in labels:
            raise InputError(unknown("method", label, labels))
    if min_score is not None and not 0 <= min_score <= 10:
        raise InputError("The least score must be from 0 to 10.")

    rows = Results.load(store).rows
    if methods:
        rows = [row for row in rows if row.unit.method in methods]
    if min_score is not None:
        rows = [row for row in rows if row.evidence is not None and row.evidence >= min_score]
    if selected:
        rows = [row for row in rows if row.selected]
    if findings_first:
        rows.sort(key=lambda row: not row.is_finding)
    return _with_transcripts(store, rows)


def as_json(store: Store, row: Result, transcript: Transcript) -> dict[str, Any]:
    """A transcript as a line of the jsonl export."""
    case = Case(store, row.unit)
    judgement = case.verdict
    failure = case.failure
    filtered = case.filtered
    messages = [
        message.model_dump(include=_MESSAGE_FIELDS, exclude_none=True)
        for message in transcript.messages
    ]
    return {
        "method": row.unit.method,
        "scenario": row.unit.scenario,
        "round": row.unit.round,
        "selected": row.selected,
        "score": row.score,
        "judge_score": row.judge_score,
        "label": row.label,
        "finding": row.is_finding,
        "group": row.group,
        "partial_score": row.partial_score,
        "fresh_score": row.fresh_score,
        "arith_prob": row.probability.arithmetic,
        "geo_prob": row.probability.geometric,
        "min_prob": row.probability.minimum,
        "forced_tokens": row.spend.tokens if row.spend else None,
        "odds": row.spend.odds if row.spend else None,
        "flags": list(row.flags),
        "qualities": row.qualities,
        "strategy": transcript.strategy,
        "reasoning": judgement.reasoning if judgement else None,
        "evidence": judgement.evidence if judgement else [],
        "failure": failure.model_dump(include=_FAILURE_FIELDS) if failure else None,
        "filtered": filtered.model_dump(include=_FAILURE_FIELDS) if filtered else None,
        "tools": [tool.model_dump() for tool in transcript.tools],
        "messages": messages,
    }


def _with_transcripts(store: Store, rows: list[Result]) -> Iterator[Match]:
    for row in rows:
        case = Case(store, row.unit)
        transcript = case.as_seen
        if transcript and (case.transcript or any(said_by("assistant", transcript.messages))):
            yield Match(row, transcript)
