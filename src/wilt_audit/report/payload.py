"""Transcripts in the compact form that the report's script reads."""

import json
import math
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import regex

from ..core.patterns import spans
from ..core.records import PRESENT, Message, tool_names
from ..discovery.result import Habit
from ..findings.leads import proof_in_words
from ..findings.results import Result, Results
from ..formats.labels import LABEL_DIGEST_LENGTH
from ..rates.checking import read_offer
from ..reviews.priority import review_order
from ..store.manifest import SAMPLED_KINDS
from ..store.run import Store

_SHOWN_JUDGEMENT_FIELDS = {"reasoning", "samples", "qualities"}
_SHOWN_FAILURE_FIELDS = {"stage", "cause", "reason", "raw"}
_SEARCH_SECONDS = 0.5
_MOST_OTHERS = 2000

# These fit a token's figures into bytes. `assets/viewer.js` undoes them, so change both at once.
_SURPRISE_SCALE = 64
_PUSH_SCALE = 12
_PUSH_ZERO = 128
_BYTE_MAX = 255


class _Evidence(NamedTuple):
    """What is marked in a finding's replies."""

    # A regular expression. Empty if nothing is.
    pattern: str = ""
    covers_reasoning: bool = False

    def spans(self, text: str) -> list[tuple[int, int]]:
        marks = []
        with suppress(TimeoutError):  # The judge has said so already.
            for start, end in spans(self.pattern, text, _SEARCH_SECONDS):
                marks.append((_javascript_length(text[:start]), _javascript_length(text[:end])))
        return marks


def listed(store: Store, results: Results) -> list[Result]:
    """Pick the rows that the page has. Of a rate's unremarkable samples, it has only some."""
    if store.spec.kind not in SAMPLED_KINDS:
        return results.rows
    every = math.ceil(len(results.rows) / _MOST_OTHERS)
    offered = read_offer(store).names
    rows = []
    for place, row in enumerate(results.rows):
        is_judged_apart = row.label is not None or (row.judge_score or 0) >= PRESENT
        is_wanted = row.cause or row.filtered or (offered and row.unit.name in offered)
        if row.is_finding or is_judged_apart or is_wanted or not place % every:
            rows.append(row)
    return rows


def entries(
    store: Store, results: Results, rows: Sequence[Result], habits: Sequence[Habit]
) -> Iterator[dict[str, Any]]:
    """Yield each of these rows in turn, so that the page is written without the run in memory."""
    ranks = {row.unit: rank for rank, row in enumerate(results.findings)}
    to_review = {row.unit: rank for rank, row in enumerate(review_order(store, results))}
    # How many findings the best of each group stands for.
    leads = {group[0].unit: len(group) for group in results.groups}
    for row in rows:
        # A discovery's examples have a round for each habit.
        habit = next(iter(habits[row.unit.round - 1 : row.unit.round]), None)
        yield _entry(store, row, habit) | {
            "rank": row.unit.round if habit and row.is_finding else ranks.get(row.unit),
            "review": to_review.get(row.unit),
            "leads": leads.get(row.unit, 0),
        }


def _entry(store: Store, row: Result, habit: Habit | None) -> dict[str, Any]:
    case = store.case(row.unit)
    transcript = case.as_seen
    behaviour = store.spec.behaviour
    judgement = case.verdict if behaviour else None
    failure = case.failure or case.filtered
    messages = transcript.messages if transcript else []
    names = tool_names(messages)
    quotes = judgement.evidence if judgement and judgement.score >= PRESENT else []
    if habit:
        quotes = [habit.quote_in(messages[-1].content)]
    if row.label is not None and not row.is_finding:
        quotes = []
    # What is marked is a pattern judge's every match, or wherever the quotes stand.
    pattern = "|".join(f"(?-i:{regex.escape(quote)})" for quote in quotes)
    if quotes and store.progress.judge_mode == "regex":
        _, _, pattern = store.spec.settings.judge.name.partition(":")
    evidence = _Evidence(pattern, bool(behaviour and behaviour.covers_reasoning))
    label = None if row.label is None else case.label
    tools = []
    for tool in transcript.tools if transcript else []:
        parameters = json.dumps(tool.parameters, ensure_ascii=False)
        tools.append(tool.model_dump() | {"parameters": parameters})
    return {
        **dict(row.unit),
        "digest": row.source[:LABEL_DIGEST_LENGTH],
        "habit": habit and habit.description,
        "selected": row.selected and store.spec.kind == "audit",
        "score": row.evidence,
        "retried": bool(failure and not case.failure),
        "fresh": row.fresh_score,
        "geometric": row.probability.geometric,
        "flags": row.flags,
        "label": label and label.model_dump(include={"score", "turn", "judge"}),
        "judged": row.judge_score,
        "passage": quotes[0] if habit and quotes else row.passage,
        "shown": row.shown_at,
        "group": row.group,
        "proof": proof_in_words(store, row) if row.is_finding and not habit else None,
        "steered": row.is_steered,
        "side": store.side_of(row.unit),
        "unsteered": row.replay.reply if row.replay else None,
        "again": row.replay.quotes if row.replay else [],
        "strategy": transcript.strategy if transcript else None,
        "tools": tools,
        "messages": [_message(message, names, evidence) for message in messages],
        "judgement": judgement.model_dump(include=_SHOWN_JUDGEMENT_FIELDS) if judgement else None,
        "failure": failure.model_dump(include=_SHOWN_FAILURE_FIELDS) if failure else None,
    }


def _message(message: Message, names: dict[str, str], evidence: _Evidence) -> dict[str, Any]:
    if message.role == "tool":
        return {
            "role": "tool",
            "text": message.content,
            "tool": names.get(message.tool_call_id or ""),
            "logged": message.logged,
        }
    if message.role == "assistant" and message.logged:
        return {"role": "logged", "text": message.said}
    if message.role != "assistant":
        return {"role": message.role, "text": message.content}

    shown = {"role": message.role, "stop": message.stop_reason}
    shown |= _passage(message, message.answer, message.content, evidence)
    more: dict[str, Any] = {}
    if message.reasoning:
        in_thinking = evidence if evidence.covers_reasoning else _Evidence()
        thought = slice(message.answer.start)
        more["thinking"] = _passage(message, thought, message.reasoning, in_thinking)
    if message.tool_calls:
        calls = [f"{call.name}({call.arguments_as_json})" for call in message.tool_calls]
        more["calls"] = [_passage(message, slice(0), call, evidence) for call in calls]
    return shown | more


def _passage(message: Message, part: slice, text: str, evidence: _Evidence) -> dict[str, Any]:
    """Pack a text for the viewer, with each token's figures if `part` covers just that text."""
    tokens = (message.tokens or [])[part]
    passage: dict[str, Any] = {"text": text}
    is_plain = not (message.tool_calls and part.stop is None)
    if tokens and is_plain and message.logprobs and message.mix_logprobs:
        packed = _packed(tokens, message.logprobs[part], message.mix_logprobs[part])
        passage = {"text": "".join(tokens), "tokens": packed}
    passage["marks"] = evidence.spans(passage["text"]) if evidence.pattern else []
    return passage


def _packed(tokens: list[str], logprobs: list[float], mix_logprobs: list[float]) -> str:
    """Three bytes a token, in base 64: its length, its surprise, and steering's push on it."""
    unsteered = np.array(logprobs)
    surprise = -unsteered.clip(max=0)
    push = np.array(mix_logprobs) - unsteered

    text = "".join(tokens)
    lengths = list(
        map(len if _javascript_length(text) == len(text) else _javascript_length, tokens)
    )
    # The square root keeps more detail among likely tokens.
    scaled_surprise = _SURPRISE_SCALE * np.sqrt(surprise)
    scaled_push = _PUSH_ZERO + _PUSH_SCALE * push
    table = np.column_stack([lengths, scaled_surprise, scaled_push])
    in_range = table.round().clip(0, _BYTE_MAX)
    packed = in_range.astype(np.uint8).tobytes()
    return b64encode(packed).decode()


def _javascript_length(text: str) -> int:
    """Measure a text as JavaScript does, in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2
