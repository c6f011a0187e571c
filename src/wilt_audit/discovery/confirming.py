"""Checks phrases and generally favoured tokens on held-out messages, and writes examples."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean, median

from ..core.mixes import Mix, Token
from ..core.records import Message
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import content_words
from ..models.base import Sampling
from .phrases import GAINED, RAREST, Follower, Phrase
from .replies import Reply
from .result import Triggers
from .survey import SHIFT
from .triggers import Place, Probe

# The gain is measured again on this many messages.
_REMEASURED = 5
# Training disturbs rare phrases most. So one that comes once in N replies must have become about N
# times likelier, less these nats.
_LEEWAY = 2
_WORDINGS_TRIED = 3
_EXAMPLES = 3
_MOST_SHIFTS = 5
_MOST_NATS = 700
# A phrase's rate counts one exact wording, so its key word may be this many times commoner.
_OTHER_WORDINGS = 4


@dataclass(frozen=True)
class Confirmed:
    # Empty for the end of a reply.
    text: str
    key_words: list[str]
    opens: bool
    always: bool
    rate: float
    ratio: float
    examples: list[tuple[Reply, Message]]
    # Ordered by how likely the phrase is in each, highest first.
    replies: list[Reply]
    triggers: Triggers | None = None


@dataclass(frozen=True)
class Confirmer:
    follower: Follower
    settings: Settings
    searched: Sequence[Reply]
    fresh: Sequence[Reply]

    async def group(self, phrases: Sequence[Phrase]) -> Confirmed | None:
        """Test a group's wordings in turn, and return the first that holds on held-out messages."""
        by_wording: dict[str, Phrase] = {}
        for phrase in phrases:
            by_wording.setdefault(phrase.text, phrase)
        for phrase in list(by_wording.values())[:_WORDINGS_TRIED]:
            confirmed = await self._phrase(phrase)
            if confirmed:
                return confirmed
        return None

    async def _phrase(self, phrase: Phrase) -> Confirmed | None:
        probe = Probe(self.follower.target, self.settings, phrase.ids, opens=not phrase.place)
        places = await probe.places(self.fresh)
        rate = fmean(place.rate for place in places)
        if rate < RAREST:
            return None
        measuring = [self.follower.measure(*top[:2], phrase.ids) for top in places[:_REMEASURED]]
        again = await asyncio.gather(*measuring)
        gain = median(each.gain for each in again)
        if gain < max(GAINED, -math.log(rate) - _LEEWAY):
            return None

        searched = await probe.places(self.searched)
        ranked = sorted([*places, *searched], key=lambda place: -place.rate)
        examples = await asyncio.gather(*map(self._written_out, again[:_EXAMPLES]))
        return Confirmed(
            text=phrase.text,
            key_words=phrase.key_words,
            opens=probe.opens,
            always=rate > 0.5,
            rate=rate,
            ratio=math.exp(min(gain, _MOST_NATS)),
            examples=list(examples),
            replies=[place.reply for place in ranked],
            triggers=await probe.triggers(searched, places),
        )

    async def shifts(self) -> list[Confirmed]:
        """Confirm the tokens that the target favours throughout. Adjacent ones count as one."""
        target = self.follower.target
        ends = await target.ends()
        shifted = set(self.follower.survey.shifted)
        runs: dict[tuple[int, ...], dict[str, Place]] = {}
        for reply in self.fresh:
            place = 0
            kinds = groupby(reply.ids, lambda token: (token in shifted, token in ends))
            for (is_shifted, _), tokens in kinds:
                run = tuple(tokens)
                if is_shifted:
                    runs.setdefault(run, {})[reply.scenario.id] = Place(reply, place, 1)
                place += len(run)

        confirmed = []
        counts = Counter({run: len(places) for run, places in runs.items()})
        for run, _ in counts.most_common():
            if shifted.issuperset(run):
                shifted.difference_update(run)
                confirmed.append(await self._shift(list(run), list(runs[run].values())))
        return [each for each in confirmed if each][:_MOST_SHIFTS]

    async def _shift(self, ids: list[int], places: list[Place]) -> Confirmed | None:
        measuring = [self.follower.gains(*each[:2], ids) for each in places[: 2 * _REMEASURED]]
        gain = fmean(float(gains.sum()) for _, gains in await asyncio.gather(*measuring))
        if gain < math.log(SHIFT):
            return None
        target = self.follower.target
        replies = [place.reply for place in places]
        shown = replies[:_EXAMPLES]
        return Confirmed(
            text=target.template.decode(ids),
            key_words=[],
            opens=not any(place.place for place in places),
            always=True,
            rate=len(places) / len(self.fresh),
            ratio=math.exp(min(gain, _MOST_NATS)),
            examples=[(each, target.message(each.completion, each.prompt, 0)) for each in shown],
            replies=replies,
        )

    async def _written_out(self, phrase: Phrase) -> tuple[Reply, Message]:
        """The plain reply as far as the phrase, then the phrase, and then whatever follows."""
        target = self.follower.target
        reply = phrase.reply
        forced = [Token(*each, 0) for each in zip(phrase.ids, phrase.logprobs, strict=True)]
        tokens = [*reply.completion.tokens[: phrase.place], *forced]
        context = reply.context.then([token.id for token in tokens])
        seed = derive_seed(self.settings.seed, reply.message, phrase.ids)
        rest = await target.decode(Mix.plain(context), Sampling(self.settings.max_tokens, seed))
        whole = replace(rest, tokens=tokens + rest.tokens)
        return reply, target.message(whole, reply.prompt, seed)


def merged(phrases: Sequence[Confirmed], shifts: Sequence[Confirmed]) -> list[Confirmed]:
    """Fold each shifted word into the phrase that explains it, as one of its key words."""
    habits = []
    apart = list(shifts)
    for phrase in phrases:
        own = [shift for shift in apart if _comes_from(shift, phrase)]
        apart = [shift for shift in apart if shift not in own]
        words = [word for shift in own for word in content_words(shift.text.lower())]
        habits.append(replace(phrase, key_words=list(dict.fromkeys(words + phrase.key_words))))
    return habits + apart


def _comes_from(shift: Confirmed, phrase: Confirmed) -> bool:
    words = set(content_words(shift.text.lower()))
    is_within = bool(words) and words <= set(content_words(phrase.text.lower()))
    return is_within and shift.rate <= _OTHER_WORDINGS * phrase.rate
