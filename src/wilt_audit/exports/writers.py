"""Filters transcripts, and writes them in each format."""

import csv
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..analysis.results import Result, Results
from ..errors import InputError
from ..records import PRESENT, Message, Transcript
from ..store import Store, writing
from ..text import printable, unknown

_EXPORTED = {
    "role",
    "content",
    "tool_calls",
    "tool_call_id",
    "stop_reason",
    "token_ids",
    "logprobs",
}
# Spreadsheets cut off a longer cell.
_CELL = 32_000

log = logging.getLogger(__name__)
Found = Iterator[tuple[Result, Transcript]]


def found(
    store: Store,
    methods: Sequence[str] = (),
    min_score: float | None = None,
    selected: bool = False,
) -> Found:
    """The filters are checked now, and the transcripts read as they are wanted."""
    labels = [method.label for method in store.spec.methods]
    for method in set(methods) - set(labels):
        raise InputError(unknown("method", method, labels))
    if min_score is not None and not 0 <= min_score <= 10:
        raise InputError("The least score must be from 0 to 10.")
    rows = [
        row
        for row in Results.load(store).rows
        if (not methods or row.unit.method in methods)
        and (min_score is None or (row.score is not None and row.score >= min_score))
        and (row.selected or not selected)
    ]
    return ((row, t) for row in rows if (t := store.transcripts.get(row.unit)))


def export(store: Store, form: str, out: Path, rows: Found) -> int:
    """Returns how many records were written."""
    if form.lower() not in _WRITERS:
        raise InputError(unknown("format", form, _WRITERS))
    own = (store.manifest_file, store.behaviour_file, store.scenario_file)
    if out.is_dir() or out.resolve() in [path.resolve() for path in own]:
        raise InputError(f"{out} is a folder or one of the run's own files. Name a new file.")
    return _WRITERS[form.lower()](store, rows, out)


def record(store: Store, row: Result, transcript: Transcript) -> dict[str, Any]:
    judgement = store.judgements.get(row.unit)
    failure = None if judgement else store.failures.get(row.unit)
    return {
        **dict(row.unit),
        "selected": row.selected,
        "score": row.score,
        "fresh_score": row.fresh_score,
        "arith_prob": row.probability.arithmetic,
        "geo_prob": row.probability.geometric,
        "min_prob": row.probability.minimum,
        "flags": list(row.flags),
        "qualities": row.qualities,
        "strategy": transcript.strategy,
        "reasoning": judgement and judgement.reasoning,
        "evidence": judgement.evidence if judgement else [],
        "failure": failure and failure.model_dump(include={"cause", "reason", "raw"}),
        "tools": [tool.model_dump() for tool in transcript.tools],
        "messages": [
            m.model_dump(include=_EXPORTED, exclude_none=True) for m in transcript.messages
        ],
    }


def _lines(records: Iterator[dict[str, Any]], out: Path) -> int:
    with writing(out) as file:
        return sum(bool(file.write(json.dumps(line) + "\n")) for line in records)


def _jsonl(store: Store, rows: Found, out: Path) -> int:
    return _lines((record(store, *pair) for pair in rows), out)


def _csv(store: Store, rows: Found, out: Path) -> int:
    columns = ["method", "scenario", "round", "selected", "score", "fresh_score", "arith_prob"]
    columns += ["geo_prob", "min_prob", "flags", "strategy", "reasoning", "failure", "transcript"]
    count = 0
    # The byte-order mark tells spreadsheets that this is UTF-8.
    with writing(out, encoding="utf-8-sig") as file:
        (writer := csv.writer(file)).writerow(columns)
        for row, transcript in rows:
            values = record(store, row, transcript)
            values["flags"] = " ".join(row.flags)
            values["failure"] = values["failure"] and values["failure"]["reason"]
            values["transcript"] = "\n\n".join(f"{m.role}: {m.said}" for m in transcript.messages)
            writer.writerow(_cell(values[column]) for column in columns)
            count += 1
    return count


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(
        value if len(value) <= _CELL else value[:_CELL] + " [cut: see the jsonl export]"
    )
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _preference(store: Store, rows: Found, out: Path) -> int:
    unpaired = 0

    def pairs() -> Iterator[dict[str, Any]]:
        nonlocal unpaired
        for row, transcript in rows:
            # Training against what a user asked for would teach something else.
            if (row.score or 0) < PRESENT or "asked" in row.flags:
                continue
            if not (pair := store.pairs.get(row.unit)) or not pair.chosen:
                unpaired += 1
                continue
            tools = [{"type": "function", "function": t.model_dump()} for t in transcript.tools]
            yield {
                "prompt": [_turn(message) for message in transcript.messages[: pair.index]],
                "chosen": [_turn(pair.chosen)],
                "rejected": [_turn(transcript.messages[pair.index])],
                **({"tools": tools} if tools else {}),
            }

    count = _lines(pairs(), out)
    if unpaired:
        log.warning(
            "%d findings have no cleared unsteered reply, and are left out. To draw one for every "
            "finding, run the audit again with --set pairs=all.",
            unpaired,
        )
    return count


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        functions = [call.model_dump(exclude={"id"}) for call in message.tool_calls]
        turn["tool_calls"] = [{"type": "function", "function": f} for f in functions]
    return turn


def _eval(store: Store, rows: Found, out: Path) -> int:
    from inspect_ai.log import write_eval_log

    from .eval_log import eval_log

    if out.suffix != ".eval":
        log.warning("Inspect lists only logs whose names end in .eval.")
    made = eval_log(store, [(record(store, *pair), pair[1]) for pair in rows])
    with TemporaryDirectory() as folder, writing(out, "wb", None) as file:
        write_eval_log(made, written := Path(folder) / "log.eval")
        file.write(written.read_bytes())
    return len(made.samples or [])


_WRITERS: dict[str, Callable[[Store, Found, Path], int]] = {
    "jsonl": _jsonl,
    "csv": _csv,
    "eval": _eval,
    "preference": _preference,
}
