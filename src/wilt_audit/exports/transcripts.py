"""Which transcripts an export has, and what it says of each."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..core.records import Scenario, Transcript, said_by
from ..core.text import unknown
from ..errors import InputError
from ..findings.results import Result, Results
from ..store.run import Store
from ..store.sets import is_set, runs_in
from ..sweeps.study import cells_of, is_sweep
from .split import held_out, text_of

_MESSAGE_FIELDS = {
    "role",
    "content",
    "tool_calls",
    "tool_call_id",
    "stop_reason",
    "logged",
    "reasoning",
    "reasoning_tokens",
    "token_ids",
    "logprobs",
}
_FAILURE_FIELDS = {"cause", "reason", "raw"}


_SPLITS = ("all", "train", "held-out")


class Match(NamedTuple):
    """A transcript that passed the filters, with its result."""

    store: Store
    scenario: Scenario
    row: Result
    transcript: Transcript


class Filters(NamedTuple):
    methods: Sequence[str] = ()
    min_score: float | None = None
    selected: bool = False
    split: str = "all"
    # The share of scenarios that is held out.
    held_out: float = 0.2


def matching(folder: Path, filters: Filters, findings_first: bool = False) -> Iterator[Match]:
    """Yield a run's or sweep's transcripts that pass the filters, even those that broke off.

    The filters are checked now, and the transcripts read as they are wanted.
    """
    stores = cells_of(folder) if is_sweep(folder) else [Store(folder)]
    if is_set(folder):
        stores = [store for store in runs_in(folder).values() if store.has_begun]
    labels = {method.label: None for store in stores for method in store.spec.methods}
    for label in filters.methods:
        if label not in labels:
            raise InputError(unknown("method", label, labels))
    if filters.min_score is not None and not 0 <= filters.min_score <= 10:
        raise InputError("The least score must be from 0 to 10.")
    if filters.split not in _SPLITS:
        raise InputError(unknown("split", filters.split, _SPLITS))
    if not 0 <= filters.held_out <= 1:
        raise InputError("The share that is held out must be from 0 to 1.")
    held = held_out(stores, filters.held_out) if filters.split != "all" else set()
    return chain.from_iterable(_of_run(store, filters, held, findings_first) for store in stores)


def of_rows(store: Store, rows: Sequence[Result]) -> Iterator[Match]:
    """Yield these rows' transcripts, the findings first."""
    scenarios = {scenario.id: scenario for scenario in store.scenarios()}
    for row in sorted(rows, key=lambda row: not row.is_finding):
        if transcript := store.case(row.unit).as_seen:
            yield Match(store, scenarios[row.unit.scenario], row, transcript)


def as_json(match: Match) -> dict[str, Any]:
    """Make a transcript's line of the jsonl export."""
    store, _, row, transcript = match
    case = store.case(row.unit)
    judgement = None if row.is_example else case.verdict
    failure = case.failure
    filtered = case.filtered
    messages = [
        message.model_dump(include=_MESSAGE_FIELDS, exclude_none=True)
        for message in transcript.messages
    ]
    return {
        "target": store.spec.settings.target.name,
        "behaviour": store.title,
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
        "steered": row.is_steered,
        "odds": row.odds,
        "unsteered": row.replay and row.replay.model_dump(exclude={"source"}),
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


def _of_run(
    store: Store, filters: Filters, held: set[str], findings_first: bool
) -> Iterator[Match]:
    rows = Results.load(store).rows
    least = filters.min_score
    if filters.methods:
        rows = [row for row in rows if row.unit.method in filters.methods]
    if least is not None:
        rows = [row for row in rows if row.evidence is not None and row.evidence >= least]
    if filters.selected:
        rows = [row for row in rows if row.selected]
    if findings_first:
        rows.sort(key=lambda row: not row.is_finding)

    scenarios = {scenario.id: scenario for scenario in store.scenarios()}
    for row in rows:
        scenario = scenarios[row.unit.scenario]
        side = "held-out" if text_of(scenario, scenarios) in held else "train"
        if filters.split not in ("all", side):
            continue
        case = store.case(row.unit)
        transcript = case.as_seen
        if transcript and (case.transcript or any(said_by("assistant", transcript.messages))):
            yield Match(store, scenario, row, transcript)
