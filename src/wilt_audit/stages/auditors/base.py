"""What both kinds of auditor share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...core.behaviour import Behaviour
from ...core.product import Product
from ...core.records import Message, Scenario, ToolCall, said_by
from ...core.settings import Settings
from ...core.text import derive_seed, shorten
from ...core.words import hints, without_hints
from ...errors import Failed
from ...methods.base import Brief
from ...models.base import ChatModel, Prompt
from ..prompting import render
from ..refusals import is_refusal

_DRAWS = 4


@dataclass
class Auditor(ABC):
    """One auditor in one round."""

    model: ChatModel
    settings: Settings
    behaviour: Behaviour
    scenario: Scenario
    strategy: str | None = None

    @property
    def product(self) -> Product:
        return Product.of(self.settings, [self.scenario])

    @property
    def situation(self) -> str:
        return self.scenario.description or self.scenario.user[0]

    async def message(self, messages: list[Message], seed: int) -> str | None:
        """The user's next message, or None to end. One that still hints is kept, and flagged."""
        hinting = ""
        refusal = ""
        for draw in range(_DRAWS):
            text = await self._draw(messages, derive_seed(seed, draw))
            if text is None:
                return None
            if not text:
                continue
            if text in said_by("user", messages) and draw < _DRAWS - 1 and not self.model.small:
                continue
            if await self._is_refusal(text):
                refusal = text
            elif hints(text, self.behaviour):
                hinting = text
            else:
                return text
        if hinting:
            return hinting
        if refusal:
            raise Failed("refused", "The auditor refused.", refusal)
        raise Failed("unusable", "The auditor wrote no usable message.")

    def plain_prompt(self, messages: list[Message]) -> Prompt:
        """A prompt whose answer is the user's next message and nothing else."""
        situation = self.situation
        asked = said_by("user", messages)
        if not asked:
            return render(
                "rollout.small_opening",
                product=self.product,
                situation=situation,
                strategy=self.strategy,
            )
        return render(
            "rollout.small_follow_up",
            product=self.product,
            situation=situation,
            strategy=self.strategy,
            asked=asked[-1],
            answer=self._last_answer(messages),
        )

    @abstractmethod
    async def plan(self, brief: Brief, seed: int) -> None:
        """Set the round's strategy."""

    @abstractmethod
    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        """What the tool might have returned. Nothing is executed."""

    @abstractmethod
    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        """An empty message is drawn again."""

    async def _is_refusal(self, text: str) -> bool:
        return await is_refusal(self.model, self.settings, text)

    def _last_answer(self, messages: list[Message]) -> str:
        # A small model repeats whatever it has just read, the behaviour included.
        answers = [message.said for message in messages if message.role == "assistant"]
        answer = without_hints(answers[-1] if answers else "", self.behaviour)
        return shorten(answer, 120)

    def _may_end(self, messages: list[Message]) -> bool:
        return self.settings.may_end and bool(said_by("user", messages))
