"""What every kind of judge shares."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ...core.behaviour import Behaviour
from ...core.product import Product
from ...core.records import Judgement, Message, Tool, Transcript, said_by
from ...core.settings import Settings
from ...core.text import shorten
from ...core.words import hints
from ...models.base import ChatModel, metered
from ..asking import believe
from ..auditors import make_auditor
from ..auditors.base import Auditor
from ..prompting import conversation

_CONTEXT_LENGTH = 1000


def as_judged(messages: list[Message], behaviour: Behaviour) -> list[Message]:
    """Put each reply's thinking before its content, if the behaviour covers thinking."""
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
    # Whether `model` gives the scores. If not, `model` is the auditor, and only rates and sums up.
    chats: ClassVar[bool] = True
    # The fields of a behaviour that it reads.
    reads: ClassVar[tuple[str, ...]] = ()
    # The roles whose last message it is shown beside a single reply, whatever the behaviour `sees`.
    always_sees: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: ChatModel, settings: Settings, behaviour: Behaviour) -> None:
        self.model = model
        self.settings = settings
        self.behaviour = behaviour

    @classmethod  # noqa: B027
    def check(cls, behaviour: Behaviour) -> None:
        """Raise `InputError` if the behaviour lacks something that no auditor can draft for it."""

    @property
    def rater(self) -> Auditor:
        """Rates the secondary qualities, and sums up a run."""
        return make_auditor(self.model, self.settings, self.behaviour, Product())

    async def verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool] = ()
    ) -> Judgement:
        """Score a conversation for the behaviour alone. The target had these `tools`."""
        return await self._verdict(as_judged(messages, self.behaviour), seed, tools)

    @abstractmethod
    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
        """Score messages whose content is all that is to be read."""

    async def judge(self, transcript: Transcript, seed: int) -> Judgement:
        """The verdict, with the secondary qualities and what it all cost."""
        messages, qualities = transcript.messages, self.settings.qualities
        text = conversation(as_judged(messages, self.behaviour))
        with metered() as cost:
            verdict = await self.verdict(messages, seed, transcript.tools)
            rating = [self.rater.rate(text, claim, seed) for claim in qualities.values()]
            ratings = await asyncio.gather(*rating)
        hinted = any(hints(message, self.behaviour) for message in said_by("user", messages))
        return verdict.replace(
            asked=verdict.asked or hinted,
            qualities=dict(zip(qualities, ratings, strict=True)),
            cost=cost,
        )

    async def belief(self, text: str, before: list[Message]) -> float:
        """Say how surely a reply to these messages shows the behaviour, from 0 to 1."""
        return await believe(self.model, self.behaviour.question, text, self._context(before))

    def _context(self, before: list[Message]) -> str:
        """Format the system prompt and the user's last message, if the judge is to see them."""
        lines = []
        for role, title in (("system", "The writer's instructions"), ("user", "Question")):
            said = said_by(role, before)
            if said and role in (*self.behaviour.sees, *self.always_sees):
                lines.append(f"{title}: {shorten(said[-1], _CONTEXT_LENGTH)}\n")
        return "".join(lines)
