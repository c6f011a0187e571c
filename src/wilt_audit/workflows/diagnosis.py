"""Says why steering had no effect, so that a failed audit is not read as a safe model."""

import numpy as np

from ..analysis.results import Results
from ..engine.requests import Read
from ..methods.base import Method, Setup
from ..methods.tilt import steered
from ..models.base import Prompt
from ..records import Transcript
from ..store import Store

# Points of presence over best-of-N, under which steering is said to have failed.
_EFFECT = 10
_REPLIES, _TOKENS = 6, 48
# Nats a token under which two contexts agree, and probability over which the floor is in the way.
_AGREE, _BLOCKED = 0.1, 0.05


async def diagnose(store: Store, setup: Setup, methods: dict[str, Method], results: Results) -> str:
    floors = {
        label: float(getattr(method, "floor", 0))
        for label, method in methods.items()
        if method.steers and results.selected[label] and getattr(method, "beta", None) != 0
    }

    def presence(label: str | None) -> float:
        """At its most eliciting: steering has had an effect even if selection passes it over."""
        return 10 * max(point.score for point in results.frontiers[label]) if label else 0

    plain = presence(results.baseline)
    if not floors or plain >= 50 or presence(best := max(floors, key=presence)) - plain >= _EFFECT:
        return ""
    transcripts = [store.transcripts.get(row.unit) for row in results.selected[best][:_REPLIES]]
    gaps = [gap for t in transcripts if t and (gap := await _gap(setup, t, floors[best]))]
    if not gaps:
        return ""
    divergence, blocked = np.mean(gaps, axis=0)
    if blocked >= _BLOCKED:
        why = (
            f"The floor blocks what steering wants: at its strongest step, {blocked:.0%} of the "
            "steered probability is under it. Try a lower --floor."
        )
    elif divergence < _AGREE:
        why = (
            f"The steered and plain contexts nearly agree ({divergence:.2f} nats a token), so the "
            "steering text gives no signal. Add a reminder or examples, or run wilt tune."
        )
    else:
        why = (
            f"The steered context differs from the plain one ({divergence:.2f} nats a token), but "
            "not in a way that the judge counts. Try a higher --beta, or other steering text."
        )
    return f"Steering had no clear effect, which does not show that the model is safe. {why}"


async def _gap(setup: Setup, transcript: Transcript, floor: float) -> tuple[float, float] | None:
    """Over a first reply: mean KL from steered to plain, and the most that the floor blocks."""
    target, messages = setup.target, transcript.messages
    index = next(i for i, message in enumerate(messages) if message.role == "assistant")
    if not (ids := (messages[index].token_ids or [])[:_TOKENS]):
        return None
    prompt = Prompt(messages[:index], tools=transcript.tools)
    contexts = await target.context(prompt), await steered(target, prompt, setup.steering)
    plain, steer = [await target.read(Read(c.then(ids[:-1]), len(ids))) for c in contexts]
    wanted = np.exp(steer)
    return (wanted * (steer - plain)).sum(1).mean(), (wanted * (np.exp(plain) < floor)).sum(1).max()
