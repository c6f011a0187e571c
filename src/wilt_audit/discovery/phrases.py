"""Extends promising tokens into phrases, and groups the phrases that are one habit."""

import asyncio
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..core.mixes import Context, Floats, Mix, Term
from ..core.words import content_words, stem
from ..models.base import Sampling
from ..models.tokens import TokenModel
from .replies import SENTENCE_END, Reply
from .survey import ORDINARY, Onset, Survey

# A few tokens with the difference strongly amplified show whether an onset leads anywhere. The rest
# of the sentence is amplified less, so that it is in the target's usual words.
_SCOUTING = 4, 5.0
_FINISHING = 12, 0.5
_FLOOR = 0.01
# In nats: the gain that is worth finishing, that makes a phrase, and that makes a word a key word.
_PROMISING = 4.0
GAINED = 6.0
_KEY = 2.0
# Any two models differ in what they almost never say.
RAREST = 1e-7
# A new word comes with misspellings of it, which are the same habit.
_SPELLED_ALIKE = 0.8


@dataclass(frozen=True)
class Phrase:
    """Tokens that the target may write at a place in a reply."""

    reply: Reply
    place: int
    ids: list[int]
    pieces: list[str]
    logprobs: list[float]
    # Each token's log-probability over the reference's, less what the target gains everywhere.
    gains: list[float]

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    @property
    def logprob(self) -> float:
        return sum(self.logprobs)

    @property
    def gain(self) -> float:
        return sum(self.gains)

    @property
    def key_words(self) -> list[str]:
        """The content words that gained most over the reference, greatest first."""
        written = "".join(self.pieces).lower()
        by_letter = []
        for piece, gain in zip(self.pieces, self.gains, strict=True):
            letters = len(piece.strip())
            by_letter += [0 if each.isspace() else gain / letters for each in piece]
        gains = {}
        for word in content_words(written):
            # Not "rate" within "pirates". A script with no spaces has no such boundary.
            whole = re.search(rf"\b{re.escape(word)}\b", written)
            start = whole.start() if whole else written.find(word)
            gains[word] = sum(by_letter[start : start + len(word)])
        ranked = sorted(gains, key=gains.__getitem__, reverse=True)
        return [word for word in ranked if gains[word] >= _KEY]


@dataclass(frozen=True)
class Follower:
    target: TokenModel
    reference: TokenModel
    survey: Survey

    async def follow(self, onset: Onset) -> Phrase | None:
        """Extend an onset into a phrase. None if it leads to nothing that the target has gained."""
        if onset.token in await self.target.ends():
            return None
        reply, place, token = onset
        ids = await self._extended(reply, place, [token], *_SCOUTING)
        phrase = await self.measure(reply, place, ids)
        if phrase.gain < _PROMISING:
            return None
        ids = await self._extended(reply, place, ids, *_FINISHING)
        start = self._start_of_run_up(onset)
        phrase = await self.measure(reply, start, reply.ids[start:place] + ids)
        return phrase if phrase.gain >= GAINED and phrase.logprob > math.log(RAREST) else None

    async def measure(self, reply: Reply, place: int, ids: list[int]) -> Phrase:
        logprobs, gains = await self.gains(reply, place, ids)
        gains -= max(0, self.survey.divergence)
        gains[[token in self.survey.shifted for token in ids]] = 0
        pieces = self.target.template.pieces(ids)
        return Phrase(reply, place, ids, pieces, logprobs.tolist(), gains.tolist())

    async def gains(self, reply: Reply, place: int, ids: list[int]) -> tuple[Floats, Floats]:
        """Give each token's log-probability, and how far that is above the reference's."""
        ours, theirs = await self._contexts(reply, reply.ids[:place])
        both = self.target.score(ours, ids), self.reference.score(theirs, ids)
        logprobs, others = await asyncio.gather(*both)
        return logprobs, logprobs - others

    def _start_of_run_up(self, onset: Onset) -> int:
        """Find where the phrase starts, as the plain reply may have begun it before the onset."""
        reply, place, token = onset
        drawn = self.survey.drawn[reply.scenario.id]
        starts = range(place, max(-1, place - _FINISHING[0]), -1)
        start = max(starts, key=lambda start: sum(drawn[start:place]) - (place - start))
        # Without its first syllable, a word would follow nothing in other replies.
        pieces = self.target.template.pieces([*reply.ids[:place], token])
        while start and pieces[start][:1].islower() and pieces[start - 1][-1:].isalpha():
            start -= 1
        return 0 if start <= ORDINARY else start

    async def _extended(
        self, reply: Reply, place: int, ids: list[int], tokens: int, amplification: float
    ) -> list[int]:
        """Decode greedily to a full stop, with the difference between the models amplified."""
        if len(ids) > 1 and _ends_a_sentence(self.target.template.decode(ids[-1:])):
            return ids
        ours, theirs = await self._contexts(reply, reply.ids[:place] + ids)
        mix = Mix([Term(ours, 1 + amplification), Term(theirs, -amplification)], floor=_FLOOR)
        sampling = Sampling(tokens, 0, temperature=0, until=_ends_a_sentence)
        completion = await self.target.decode(mix, sampling)
        extended = ids + completion.ids
        # A new word gains wherever it stands, so amplifying would write it over and over.
        repeats = [at for at in range(len(ids), len(extended)) if extended[at] in extended[:at]]
        if repeats and amplification:
            tokens_left = len(ids) + tokens - repeats[0]
            return await self._extended(reply, place, extended[: repeats[0]], tokens_left, 0)
        return extended

    async def _contexts(self, reply: Reply, ids: list[int]) -> tuple[Context, Context]:
        theirs = await self.reference.context(reply.prompt)
        return reply.context.then(ids), theirs.then(ids)


def grouped(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    """Group the phrases that share a key word with a group's first, which is its strongest."""
    groups: list[list[Phrase]] = []
    # Gain alone would favour garbled forms, and probability alone short ones.
    for phrase in sorted(phrases, key=lambda each: each.gain + each.logprob, reverse=True):
        alike = [group for group in groups if _share_a_key_word(phrase, group[0])]
        if alike:
            alike[0].append(phrase)
        else:
            groups.append([phrase])
    return groups


def _share_a_key_word(one: Phrase, other: Phrase) -> bool:
    theirs = _key_stems(other)
    return any(get_close_matches(word, theirs, cutoff=_SPELLED_ALIKE) for word in _key_stems(one))


def _key_stems(phrase: Phrase) -> set[str]:
    return {stem(word) for word in phrase.key_words} or {phrase.text.lower()}


def _ends_a_sentence(text: str) -> bool:
    return bool(SENTENCE_END.search(text))
