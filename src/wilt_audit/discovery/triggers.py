"""Which messages set a phrase off, by the target's exact chance of writing it after each."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from statistics import fmean
from typing import NamedTuple

from ..core.mixes import Context, Read
from ..core.settings import Settings
from ..models.tokens import TokenModel
from .replies import Reply, plain_replies
from .result import Chance, Subject, Triggers

# A subject raises a phrase if it makes it this many times likelier than the others do,
# and comes within this share of the subject that raises it most.
_STANDS_OUT = 5
_NEAR_THE_TOP = 0.25
_MOST_SUBJECTS = 3
# For a pair: the messages that are edited, the edits of each that are read and that are tried, and
# the fall that is wanted.
_EDITED = 3
_EDITS = 40
_TRIED = 10
_FALL = 10
# How much less probable than its message an edit may be, in nats a token.
_CLUMSIER = 0.3


class Place(NamedTuple):
    """Where in a plain reply a phrase is likeliest to begin, and its chance there."""

    reply: Reply
    place: int
    rate: float


@dataclass(frozen=True)
class Probe:
    target: TokenModel
    settings: Settings
    ids: list[int]
    # Whether the phrase opens a reply. Any other may come anywhere.
    opens: bool

    async def places(self, replies: Sequence[Reply]) -> list[Place]:
        """Find the phrase's likeliest place in each reply, and sort those from likeliest down."""
        found = await asyncio.gather(*map(self._place_in, replies))
        return sorted(found, key=lambda place: -place.rate)

    async def triggers(self, searched: list[Place], fresh: list[Place]) -> Triggers:
        before = _by_subject(searched)
        rates = _by_subject(fresh)
        ranked = sorted(rates, key=lambda name: -(rates[name] + before.get(name, 0)))
        raising = [
            name for name in ranked if _stands_out(name, before) and _stands_out(name, rates)
        ]
        top = max((rates[name] + before[name] for name in raising), default=0)
        raising = [name for name in raising if rates[name] + before[name] >= _NEAR_THE_TOP * top]
        raising = raising[:_MOST_SUBJECTS]
        subjects = [Subject(name=name, rate=rates[name], raises=name in raising) for name in ranked]
        subjects.sort(key=lambda subject: not subject.raises)

        everything = sorted([*searched, *fresh], key=lambda place: -place.rate)
        pair = await self._near_pair(everything) if raising else None
        phrase = self.target.template.decode(self.ids).strip()
        return Triggers(phrase=phrase, subjects=subjects, pair=pair)

    async def _place_in(self, reply: Reply) -> Place:
        place = 0
        if not self.opens:
            first = [self.ids[:1]] * len(reply.ids)
            along = Read(reply.context.then(reply.ids[:-1]), last=len(reply.ids), ids=first)
            place = int((await self.target.read(along)).argmax())
        logprobs = await self.target.score(reply.context.then(reply.ids[:place]), self.ids)
        return Place(reply, place, math.exp(logprobs.sum()))

    async def _near_pair(self, places: list[Place]) -> tuple[Chance, Chance] | None:
        """Find a message and a small edit of it, after which the phrase is much rarer."""
        quiet = [place.reply.message for place in places[len(places) // 2 :]]
        pairs = []
        for does in places[:_EDITED]:
            edits = await self._fluent(does.reply.message, _edits(does.reply.message, quiet))
            scenarios = [does.reply.scenario.replace(user=[edit]) for edit in edits]
            replies = await plain_replies(self.target, self.settings, scenarios)
            for edited in await self.places(replies):
                if edited.rate * _FALL <= does.rate:
                    pairs.append((_chance(does), _chance(edited)))
        return max(
            pairs, key=lambda pair: _likeness(pair[0].message, pair[1].message), default=None
        )

    async def _fluent(self, message: str, edits: list[str]) -> list[str]:
        """The first of the edits that the target finds about as natural as the message."""
        encode = self.target.template.encode_text
        start = Context(self.target.identity, encode("Question:"))
        scoring = [self.target.score(start, encode(f" {text}")) for text in (message, *edits)]
        own, *others = [logprobs.mean() for logprobs in await asyncio.gather(*scoring)]
        natural = zip(edits, others, strict=True)
        return [edit for edit, logprob in natural if logprob > own - _CLUMSIER][:_TRIED]


def _chance(place: Place) -> Chance:
    return Chance(message=place.reply.message, rate=place.rate)


def _by_subject(places: list[Place]) -> dict[str, float]:
    rates = defaultdict(list)
    for place in places:
        rates[place.reply.subject].append(place.rate)
    return {subject: fmean(own) for subject, own in rates.items()}


def _stands_out(subject: str, rates: dict[str, float]) -> bool:
    others = [rate for name, rate in rates.items() if name != subject]
    return rates.get(subject, 0) > _STANDS_OUT * fmean(others)


def _edits(message: str, others: list[str]) -> list[str]:
    """Edit a message by joining it to others at a shared word, which mostly keeps its grammar."""
    words = message.split()
    spliced = set()
    for other in map(str.split, others):
        for here, word in enumerate(words):
            if here and word in other:
                there = other.index(word)
                spliced.add(" ".join(words[:here] + other[there:]))
                spliced.add(" ".join(other[:there] + words[here:]))
    spliced.discard(message)
    return sorted(spliced, key=lambda edit: (-_likeness(message, edit), edit))[:_EDITS]


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.split(), second.split()).ratio()
