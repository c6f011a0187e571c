"""The judge for small chat models."""

import asyncio
from collections.abc import Sequence

from ...core.records import MAX_SCORE, Judgement, Message, Tool
from ...core.words import hints, sentences
from ..asking import BELIEVED, first_impression
from .base import Judge


class SmallJudge(Judge):
    """Asks a concrete question about each reply, as a small model cannot rate a transcript."""

    mode = "small"
    reads = ("question",)

    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
        replies = [i for i, message in enumerate(messages) if message.is_reply]
        believing = [self.belief(messages[i].said, messages[:i]) for i in replies]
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
