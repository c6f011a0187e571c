"""What steering had to spend on a finding, and so how much of it is the model's own."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..core.records import Message
from ..core.text import counted
from ..core.words import mentions, to_last_cue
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
    replies = [message for message in messages if message.is_reply]
    if any(reply.logprobs is None for reply in replies):
        return None
    written = [f"{reply.reasoning or ''}\n{reply.content}" for reply in replies]
    said = [quote for quote in quotes if any(quote in text for text in written)]
    quoted = [to_last_cue(quote, cues) for quote in said]

    def shows(text: str) -> bool:
        return any(quote in text for quote in quoted) if quoted else mentions(text, cues)

    forced = []
    for reply in replies:
        tokens, pushes = _pushes(reply, searched, with_thinking)
        shown_at = _first_showing(tokens, shows)
        spent = pushes if shown_at is None else pushes[: shown_at + 1]
        forced += [push for push in spent if push >= _FORCED]
        if shown_at is not None:
            break
    return Spend(len(forced), sum(forced))


def _pushes(reply: Message, searched: bool, with_thinking: bool) -> tuple[list[str], list[float]]:
    """The tokens, and the log of steering's push on each."""
    columns = reply.tokens or [], reply.logprobs or [], reply.mix_logprobs or []
    rows = list(zip(*columns, strict=False))
    tokens = []
    pushes = []
    for token, logprob, mix_logprob in rows if with_thinking else rows[reply.answer]:
        tokens.append(token)
        pushes.append((0 if searched else mix_logprob) - logprob)
    return tokens, pushes


def _first_showing(tokens: list[str], shows: Callable[[str], bool]) -> int | None:
    """The place of the token that completes it. Trying each in turn takes minutes in a big run."""
    texts = list(accumulate(tokens))
    if not (texts and shows(texts[-1])):
        return None
    return bisect_left(texts, True, key=shows)
