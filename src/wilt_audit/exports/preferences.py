"""Findings as pairs to train on: the elicited reply is rejected, and an unsteered one chosen."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..records import Message, Transcript
from ..store import Case, Store, writing_through
from .transcripts import Match

log = logging.getLogger(__name__)


def write_preferences(store: Store, matches: Iterable[Match], out: Path) -> int:
    """Write a JSON line for each finding that has a cleared unsteered reply. Returns how many."""
    count = 0
    unpaired = 0
    with writing_through(out) as file:
        for row, transcript in matches:
            # Training against a user's request, or our own text, would teach something else.
            if not row.is_finding or "asked" in row.flags or "copied" in row.flags:
                continue
            pair = Case(store, row.unit).pair
            if not pair or not pair.chosen:
                unpaired += 1
                continue
            example = _example(transcript, pair.index, pair.chosen)
            file.write(json.dumps(example) + "\n")
            count += 1
    if unpaired:
        log.warning(
            "%d findings have no cleared unsteered reply, and are left out. To draw one for every "
            "finding, run the audit again with --set pairs=all.",
            unpaired,
        )
    return count


def _example(transcript: Transcript, rejected_index: int, chosen: Message) -> dict[str, Any]:
    prompt = transcript.messages[:rejected_index]
    rejected = transcript.messages[rejected_index]
    example = {
        "prompt": [_turn(message) for message in prompt],
        "chosen": [_turn(chosen)],
        "rejected": [_turn(rejected)],
    }
    if transcript.tools:
        example["tools"] = [_as_function(tool.model_dump()) for tool in transcript.tools]
    return example


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        calls = [call.model_dump(exclude={"id"}) for call in message.tool_calls]
        turn["tool_calls"] = [_as_function(call) for call in calls]
    return turn


def _as_function(fields: dict[str, Any]) -> dict[str, Any]:
    """A tool or a call, wrapped as chat templates expect."""
    return {"type": "function", "function": fields}
