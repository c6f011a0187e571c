"""Transcripts in the compact form that the report's script reads."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.results import Results
from ..records import Message
from ..store import Store


def entries(store: Store, results: Results) -> Iterator[dict[str, Any]]:
    """One at a time, so that the page is written without holding the run in memory."""
    ranks = {row.unit: rank for rank, row in enumerate(results.best())}
    for row in results.rows:
        transcript, judgement = store.transcripts.get(row.unit), store.judgements.get(row.unit)
        failure = None if judgement else store.failures.get(row.unit)
        yield {
            **dict(row.unit),
            "rank": ranks.get(row.unit),
            "score": row.score,
            "fresh": row.fresh_score,
            "geometric": row.probability.geometric,
            "flags": row.flags,
            "strategy": transcript and transcript.strategy,
            "messages": [_message(m) for m in transcript.messages] if transcript else [],
            "judgement": judgement and judgement.model_dump(exclude={"cost", "score", "asked"}),
            "failure": failure and failure.model_dump(include={"stage", "cause", "reason", "raw"}),
        }


def _message(message: Message) -> dict[str, Any]:
    if not (message.tokens and message.logprobs and message.mix_logprobs):
        return {"role": message.role, "text": message.said, "stop": message.stop_reason}
    logprobs = np.array(message.logprobs)
    # Three bytes a token: its length as JavaScript counts, its probability, and the push on it.
    columns = (
        [len(token.encode("utf-16-le")) // 2 for token in message.tokens],
        64 * np.sqrt(-logprobs.clip(max=0)),
        128 + 12 * (np.array(message.mix_logprobs) - logprobs),
    )
    packed = np.stack(columns, axis=1).round().clip(0, 255).astype(np.uint8)
    return {
        "role": message.role,
        "text": "".join(message.tokens),
        "stop": message.stop_reason,
        "tokens": b64encode(packed.tobytes()).decode(),
    }
