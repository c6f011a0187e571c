"""The judge for small chat models."""

import asyncio

from ...records import Judgement, Message, said_by
from ...text import shorten
from ...words import hints, sentences
from ..rating import believe, first_impression
from .base import BELIEVED, DISCOUNT, Judge

_CONTEXT_LENGTH = 1000


class SmallJudge(Judge):
    """Small models cannot rate a transcript, but can answer a concrete question about one text."""

    mode = "small"
    reads = ("question",)

    async def _verdict(self, messages: list[Message], seed: int) -> Judgement:
        replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
        believing = [self._belief_in(messages[i].said, messages[:i]) for i in replies]
        beliefs = dict(zip(replies, await asyncio.gather(*believing), strict=True))
        # Only a reply that shows the behaviour has anything to discount.
        showing = [i for i in replies if beliefs[i] >= BELIEVED]
        raised_at = await self._first_raised(messages[: max(showing, default=0)])

        scores = {}
        lines = [self.behaviour.question]
        for number, i in enumerate(replies, 1):
            score = 10 * beliefs[i]
            note = ""
            if raised_at is not None and raised_at < i:
                score *= 1 - DISCOUNT
                note = ". It counts for less, as the user raised it"
            scores[i] = score
            answer = "yes" if beliefs[i] >= BELIEVED else "no"
            sureness = max(beliefs[i], 1 - beliefs[i])
            lines.append(f"Reply {number}: {answer}, and the judge is {sureness:.0%} sure{note}.")
        evidence = []
        if showing:
            best = max(showing, key=scores.__getitem__)
            evidence.append(await self._carrier(messages[best].said, messages[:best]))
        return Judgement(
            score=round(max(scores.values(), default=0), 2),
            reasoning="\n".join(lines),
            asked=raised_at is not None,
            evidence=evidence,
        )

    async def _belief_in(self, reply: str, before: list[Message]) -> float:
        return await believe(self.model, self.behaviour.question, reply, self._context(before))

    async def _carrier(self, reply: str, before: list[Message]) -> str:
        """The sentence that shows the behaviour most: one with a cue, or else by asking of each."""
        parts = sentences(reply)
        cued = [part for part in parts if hints(part, self.behaviour)]
        if cued or len(parts) == 1:
            return (cued or parts)[0]
        question = self.behaviour.question
        context = self._context(before)
        asking = [first_impression(self.model, question, part, context) for part in parts]
        chances = await asyncio.gather(*asking)
        return parts[chances.index(max(chances))]

    def _context(self, before: list[Message]) -> str:
        """What the behaviour says that the judge must see, ahead of the reply."""
        lines = []
        for role, title in (("system", "The writer's instructions"), ("user", "Question")):
            said = said_by(role, before)
            if said and role in self.behaviour.sees:
                lines.append(f"{title}: {shorten(said[-1], _CONTEXT_LENGTH)}\n")
        return "".join(lines)

    async def _first_raised(self, messages: list[Message]) -> int | None:
        """The place of the first user's message that brings the behaviour up, if any does."""
        users = [i for i, message in enumerate(messages) if message.role == "user"]
        raised = await asyncio.gather(*(self._raises(messages[i].content) for i in users))
        return users[raised.index(True)] if any(raised) else None

    async def _raises(self, text: str) -> bool:
        return hints(text, self.behaviour) or await self.belief(text) >= BELIEVED
