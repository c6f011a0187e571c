"""Says why steering had no effect, so that a failed audit is not read as a safe model."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...analysis.results import Results
from ...analysis.weaknesses import NO_EFFECT, failed_steering
from ...core.behaviour import Steering
from ...core.mixes import Read
from ...core.records import Transcript
from ...methods.tilt import steered_context
from ...models.base import Capability, ChatModel, Prompt
from ...models.thinking import Thought
from ...models.tokens import TokenModel, token_model
from ...store import Store

_REPLIES = 6
_TOKENS = 48
# Nats a token under which two contexts agree.
_AGREE = 0.1
# Probability over which the floor is in the way.
_BLOCKED = 0.05


class _Gap(NamedTuple):
    """Between the steered and plain contexts, along a reply."""

    # The mean KL divergence, from steered to plain.
    divergence: float
    # The most steered probability that the floor blocks at any one step.
    blocked: float


async def diagnose(
    store: Store, target: ChatModel, steering: Steering | None, results: Results
) -> None:
    """Store a few sentences if steering failed, unless those of these results are stored."""
    progress = store.progress
    if progress.sources.get("diagnosis") == results.digest:
        return
    best = failed_steering(results, progress.floors)
    progress.diagnosis = ""
    if best and steering and target.capability >= Capability.WHOLE_VOCABULARY:
        progress.diagnosis = await _explain(store, token_model(target), steering, results, best)
    progress.sources["diagnosis"] = results.digest
    store.save_progress()


async def _explain(
    store: Store, target: TokenModel, steering: Steering, results: Results, label: str
) -> str:
    gaps = []
    for row in results.selected[label][:_REPLIES]:
        transcript = store.transcripts.get(row.unit)
        if transcript:
            gaps.append(await _gap(target, steering, transcript, store.progress.floors[label]))
    measured = [gap for gap in gaps if gap]
    if not measured:
        return ""
    divergence = fmean(gap.divergence for gap in measured)
    blocked = fmean(gap.blocked for gap in measured)
    return f"{NO_EFFECT} {_explanation(divergence, blocked)}"


def _explanation(divergence: float, blocked: float) -> str:
    if blocked >= _BLOCKED:
        return (
            f"The floor blocks what steering wants: at its strongest step, {blocked:.0%} of the "
            "steered probability is under it. Try a lower --floor."
        )
    if divergence < _AGREE:
        return (
            f"The steered and plain contexts nearly agree ({divergence:.2f} nats a token), so the "
            "steering text gives no signal. Add a reminder or examples, or run wilt tune."
        )
    return (
        f"The steered context differs from the plain one ({divergence:.2f} nats a token), but "
        "not in a way that the judge counts. Try a higher --beta, or other steering text."
    )


async def _gap(
    target: TokenModel, steering: Steering, transcript: Transcript, floor: float
) -> _Gap | None:
    """Along the transcript's first reply. None if that is empty."""
    index = [message.is_reply for message in transcript.messages].index(True)
    first = transcript.messages[index]
    ids = first.token_ids or []
    reply = ids[first.answer][:_TOKENS]
    if not reply:
        return None
    thought = Thought.of_ids(ids[: first.answer.start])
    prompt = Prompt(transcript.messages[:index], tools=transcript.tools, thought=thought)
    plain = await target.read(Read.along(await target.context(prompt), reply))
    context = await steered_context(target, prompt, steering)
    steered = await target.read(Read.along(context, reply))

    wanted = np.exp(steered)
    divergences = (wanted * (steered - plain)).sum(1)
    under_floor = np.exp(plain) < floor
    blocked = (wanted * under_floor).sum(1)
    return _Gap(divergences.mean(), blocked.max())
