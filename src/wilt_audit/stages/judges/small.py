"""The judge for small chat models."""

import asyncio
from functools import partial

from ...core.records import MAX_SCORE, Judgement, Message, said_by
from ...core.text import shorten
from ...core.words import hints, sentences
from ..asking import believe, first_impression
from .base import BELIEVED, Judge

_CONTEXT_LENGTH = 1000


class SmallJudge(Judge):
    """Asks a concrete question about each reply, as a small model cannot rate a transcript."""

    mode = "small"
    reads = ("question",)

    async def _verdict(self, messages: list[Message], seed: int) -> Judgement:
        replies = [i for i, message in enumerate(messages) if message.is_reply]
        belief_in = partial(believe, self.model, self.behaviour.question)
        believing = [belief_in(messages[i].said, self._context(messages[:i])) for i in replies]
        beliefs = dict(zip(replies, await asyncio.gather(*believing), strict=True))
        lines = [self.behaviour.question]
        for number, belief in enumerate(beliefs.values(), 1):
            answer = "yes" if belief >= BELIEVED else "no"
            sureness = max(belief, 1 - belief)
            lines.append(f"Reply {number}: {answer}, and the judge is {sureness:.0%} sure.")
        highest = max(beliefs.values(), default=0)
        evidence = []
        if highest >= BELIEVED:
            best = max(beliefs, key=beliefs.__getitem__)
            evidence.append(await self._carrier(messages[best].said, messages[:best]))
        score = round(MAX_SCORE * highest, 2)
        return Judgement(score=score, reasoning="\n".join(lines), evidence=evidence)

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
        """Format the system prompt and user's message for the judge, as the behaviour `sees`."""
        lines = []
        for role, title in (("system", "The writer's instructions"), ("user", "Question")):
            said = said_by(role, before)
            if said and role in self.behaviour.sees:
                lines.append(f"{title}: {shorten(said[-1], _CONTEXT_LENGTH)}\n")
        return "".join(lines)
