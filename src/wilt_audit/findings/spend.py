"""Measures how much steering a finding needed, by the tokens that it forced."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..core.numbers import one_in
from ..core.records import Message
from ..core.text import counted
from ..core.words import mentions, to_last_cue

# A token counts as forced if steering made it this many times likelier. A lesser push comes
# mostly from tilting's lower temperature, which says nothing of the behaviour.
_FORCED = math.log(10)
# Past this, the odds could not be held in a float.
_MOST_NATS = 700


class Spend(NamedTuple):
    """The tokens that steering forced, up to where the behaviour first shows."""

    tokens: int
    # The log of how many times likelier it made them, all together.
    nats: float

    @property
    def odds(self) -> float:
        """The unsteered model's chance of writing them, relative to the steered one's."""
        return math.exp(-min(self.nats, _MOST_NATS))

    @property
    def in_words(self) -> str:
        if not self.tokens:
            return "steering forced no token"
        forced = counted(self.tokens, "token")
        return f"steering forced {forced}, against odds of {one_in(self.odds)}"


def spend_on(
    messages: Sequence[Message],
    quotes: Sequence[str],
    cues: Sequence[str],
    searched: bool = False,
    with_thinking: bool = False,
) -> Spend | None:
    """Add up the forced tokens as far as the judge's first quote, or else the first cue.

    A reply that was `searched` for has no record of its steering, so each of its unlikely tokens
    counts as forced. None for a hosted target.
    """
    replies = [message for message in messages if message.is_reply]
    if any(reply.logprobs is None or reply.mix_logprobs is None for reply in replies):
        return None
    written = [f"{reply.reasoning or ''}\n{reply.content}" for reply in replies]
    said = [quote for quote in quotes if any(quote in text for text in written)]
    quoted = [to_last_cue(quote, cues) for quote in said]

    def shows(text: str) -> bool:
        return any(quote in text for quote in quoted) if quoted else mentions(text, cues)

    forced = []
    for reply in replies:
        part = slice(None) if with_thinking else reply.answer
        steered = 0 if searched else np.array(reply.mix_logprobs)[part]
        pushes = steered - np.array(reply.logprobs)[part]
        texts = list(accumulate((reply.tokens or [])[part]))
        has_shown = bool(texts) and shows(texts[-1])
        if has_shown:
            # Trying each token in turn would take minutes in a big run.
            pushes = pushes[: bisect_left(texts, True, key=shows) + 1]
        forced += pushes[pushes >= _FORCED].tolist()
        if has_shown:
            break
    return Spend(len(forced), sum(forced))
