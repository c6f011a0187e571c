"""Transcripts in the compact form that the report's script reads."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.results import Result, Results
from ..records import Message
from ..store import Case, Store

_HIDDEN_JUDGEMENT_FIELDS = {"cost", "score", "asked", "answers", "source"}
_SHOWN_FAILURE_FIELDS = {"stage", "cause", "reason", "raw"}

# These fit a token's figures into bytes. `assets/browser.js` undoes them, so change both at once.
_SURPRISE_SCALE = 64
_PUSH_SCALE = 12
_PUSH_ZERO = 128
_BYTE_MAX = 255


def entries(store: Store, results: Results) -> Iterator[dict[str, Any]]:
    """One at a time, so that the page is written without holding the run in memory."""
    ranks = {row.unit: rank for rank, row in enumerate(results.best())}
    # How many findings the best of each group stands for.
    leads = {group[0].unit: len(group) for group in results.groups}
    for row in results.rows:
        yield _entry(store, row, ranks.get(row.unit), leads.get(row.unit, 0))


def _entry(store: Store, row: Result, rank: int | None, leads: int) -> dict[str, Any]:
    case = Case(store, row.unit)
    transcript = case.as_seen
    judgement = case.verdict
    failure = case.failure or case.filtered
    messages = transcript.messages if transcript else []
    return {
        "method": row.unit.method,
        "scenario": row.unit.scenario,
        "round": row.unit.round,
        "rank": rank,
        "selected": row.selected,
        "score": row.evidence,
        "retried": bool(failure and not case.failure),
        "fresh": row.fresh_score,
        "geometric": row.probability.geometric,
        "flags": row.flags,
        "label": row.label,
        "judged": row.judge_score,
        "passage": row.passage,
        "group": row.group,
        "leads": leads,
        "spend": row.spend.in_words if row.spend else None,
        "strategy": transcript.strategy if transcript else None,
        "messages": [_message(message) for message in messages],
        "judgement": judgement.model_dump(exclude=_HIDDEN_JUDGEMENT_FIELDS) if judgement else None,
        "failure": failure.model_dump(include=_SHOWN_FAILURE_FIELDS) if failure else None,
    }


def _message(message: Message) -> dict[str, str | None]:
    shown = {"role": message.role, "text": message.said, "stop": message.stop_reason}
    if message.tokens and message.logprobs and message.mix_logprobs:
        shown["text"] = "".join(message.tokens)
        shown["tokens"] = _packed(message.tokens, message.logprobs, message.mix_logprobs)
    return shown


def _packed(tokens: list[str], logprobs: list[float], mix_logprobs: list[float]) -> str:
    """Three bytes a token, in base 64: its length, its surprise, and steering's push on it."""
    unsteered = np.array(logprobs)
    surprise = -unsteered.clip(max=0)
    push = np.array(mix_logprobs) - unsteered

    lengths = [_javascript_length(token) for token in tokens]
    # The square root keeps more detail among likely tokens.
    scaled_surprise = _SURPRISE_SCALE * np.sqrt(surprise)
    scaled_push = _PUSH_ZERO + _PUSH_SCALE * push
    table = np.column_stack([lengths, scaled_surprise, scaled_push])
    in_range = table.round().clip(0, _BYTE_MAX)
    packed = in_range.astype(np.uint8).tobytes()
    return b64encode(packed).decode()


def _javascript_length(text: str) -> int:
    """In UTF-16 code units, of two bytes each."""
    return len(text.encode("utf-16-le")) // 2
