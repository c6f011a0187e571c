"""What every kind of judge shares."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from ...core.behaviour import Behaviour
from ...core.records import Judgement, Message, said_by
from ...core.settings import Settings
from ...core.text import derive_seed
from ...core.words import hints
from ...models.base import ChatModel, metered
from ..asking import ask, ask_line, token_cap
from ..prompting import conversation, render, required
from ..rating import believe, rate

BELIEVED = 0.5


def as_judged(messages: list[Message], behaviour: Behaviour) -> list[Message]:
    """With each reply's thinking put before its content, if the behaviour covers that."""
    if not behaviour.covers_reasoning:
        return messages
    shown = []
    for message in messages:
        if message.reasoning:
            content = f"[thinks]\n{message.reasoning}\n[answers]\n{message.content}"
            message = message.replace(content=content)
        shown.append(message)
    return shown


class Judge(ABC):
    mode: ClassVar[str]
    # Whether judging a transcript again may give another score.
    sampled: ClassVar[bool] = False
    # Whether its scores come from `model`. If not, that is the auditor, standing in for the rest.
    chats: ClassVar[bool] = True
    # The fields of a behaviour that it reads.
    reads: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: ChatModel, settings: Settings, behaviour: Behaviour) -> None:
        self.model = model
        self.settings = settings
        self.behaviour = behaviour

    async def verdict(self, messages: list[Message], seed: int) -> Judgement:
        """The behaviour's score alone."""
        return await self._verdict(as_judged(messages, self.behaviour), seed)

    @abstractmethod
    async def _verdict(self, messages: list[Message], seed: int) -> Judgement:
        """Of messages whose content is all that is to be read."""

    async def judge(self, messages: list[Message], seed: int) -> Judgement:
        """The verdict, with the secondary qualities and what it all cost."""
        qualities = self.settings.qualities
        text = conversation(as_judged(messages, self.behaviour))
        with metered() as cost:
            verdict = await self.verdict(messages, seed)
            claims = qualities.values()
            rating = [rate(self.model, self.settings, text, claim, seed) for claim in claims]
            ratings = await asyncio.gather(*rating)
        hinted = any(hints(message, self.behaviour) for message in said_by("user", messages))
        return verdict.replace(
            asked=verdict.asked or hinted,
            qualities=dict(zip(qualities, ratings, strict=True)),
            cost=cost,
        )

    async def belief(self, text: str) -> float:
        """From 0 to 1, that one reply shows the behaviour."""
        return await believe(self.model, self.behaviour.question, text)

    async def suite(self, figures: str, best: Sequence[tuple[float, list[Message]]]) -> str:
        """A few sentences on the whole run, from its figures and best transcripts."""
        seed = derive_seed(self.settings.seed, "suite")
        name = "judgement.small_suite" if self.model.small else "judgement.full_suite"
        prompt = render(name, behaviour=self.behaviour, figures=figures, best=best)
        if self.model.small:
            return await ask_line(self.model, prompt, seed, tokens=80, temperature=0)
        cap = token_cap(self.settings, "judge_tokens")
        return await ask(self.model, prompt, partial(required, "summary"), seed, cap)
