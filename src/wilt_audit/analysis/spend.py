"""What steering had to spend on a finding, and so how much of it is the model's own."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..records import Message
from ..text import counted
from ..words import mentions, to_last_cue
from .rates import one_in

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
        """Those of the unsteered model's writing them, relative to the steered one's."""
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
    """Up to the judge's first quote, or else the first cue, or else the end.

    A reply that was `searched` for has no record of its steering, so each of its unlikely tokens
    counts as forced. None for a hosted target.
    """
    replies = [message for message in messages if message.role == "assistant"]
    if any(reply.logprobs is None for reply in replies):
        return None
    written = [f"{reply.reasoning or ''}\n{reply.content}" for reply in replies]
    said = [quote for quote in quotes if any(quote in text for text in written)]
    quoted = [to_last_cue(quote, cues) for quote in said]

    forced = []
    for text, push in _pushes(replies, searched, with_thinking):
        if push >= _FORCED:
            forced.append(push)
        has_shown = any(quote in text for quote in quoted) if quoted else mentions(text, cues)
        if has_shown:
            break
    return Spend(len(forced), sum(forced))


def _pushes(
    replies: list[Message], searched: bool, with_thinking: bool
) -> Iterator[tuple[str, float]]:
    """For each token, its reply up to and with it, and the log of steering's push on it."""
    for reply in replies:
        text = ""
        columns = reply.tokens or [], reply.logprobs or [], reply.mix_logprobs or []
        rows = list(zip(*columns, strict=False))
        for token, logprob, mix_logprob in rows if with_thinking else rows[reply.answer]:
            text += token
            yield text, (0 if searched else mix_logprob) - logprob
