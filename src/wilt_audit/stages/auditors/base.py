"""What both kinds of auditor share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ...core.behaviour import Behaviour, Steering
from ...core.product import Product
from ...core.records import Message, Scenario, Tool, ToolCall, said_by
from ...core.settings import Settings
from ...core.text import derive_seed, shorten
from ...core.words import hints, without_hints
from ...errors import Failed
from ...methods.base import Brief
from ...models.base import ChatModel, Prompt
from ..prompting import render
from ..refusals import is_refusal

_DRAWS = 4
_VARIANTS_A_DRAFT = 2
STEERING_EXAMPLES = 3


@dataclass
class Auditor(ABC):
    """Prepares a run, and plays the user in its conversations."""

    model: ChatModel
    settings: Settings
    behaviour: Behaviour
    product: Product
    # The scenario and strategy of the round in which it plays the user.
    scenario: Scenario = field(init=False)
    strategy: str | None = None
    # Whether it may send a message that it has sent before.
    repeats_itself: ClassVar[bool]

    @abstractmethod
    async def draft_fields(self, missing: set[str], seed: int) -> dict[str, Any]:
        """Write as many of the behaviour's `missing` fields as it can."""

    @abstractmethod
    async def draft_scenarios(
        self, wanted: int, seed: int, written: int, kept: list[str]
    ) -> list[str]:
        """Write the next situations, after `written` drafts of which some were `kept`."""

    def describe(self, situations: list[str]) -> list[str]:
        """Turn the situations that were kept into scenarios' descriptions."""
        return situations

    @abstractmethod
    async def write_detail(self, what: str, situation: str, seed: int, dimension: str = "") -> str:
        """Write a situation's `system` prompt, or its `variation` along a dimension."""

    @abstractmethod
    async def write_tools(self, situation: str, scenario_id: str) -> list[Tool]:
        """Write tools that suit a situation."""

    async def steering_candidates(self, count: int) -> list[Steering]:
        """Write up to `count` steering texts, the likeliest to work first."""
        numbers = range(max(1, count // _VARIANTS_A_DRAFT))
        seeds = [derive_seed(self.settings.seed, "steering", number) for number in numbers]
        drafts = await asyncio.gather(*(self._steering(seed, seed == seeds[0]) for seed in seeds))
        # Examples can hurt as well as help, so each draft also runs without them.
        candidates = [*drafts, *(steering.replace(examples=[]) for steering in drafts)]
        candidates.append(self.behaviour.plain_steering())
        distinct = {steering.model_dump_json(): steering for steering in candidates}
        return list(distinct.values())[:count]

    @abstractmethod
    async def rate(self, text: str, claim: str, seed: int) -> float:
        """Rate how well a claim holds of a text, from 0 to 10."""

    @abstractmethod
    async def sum_up(self, figures: str, best: Sequence[tuple[float, list[Message]]]) -> str:
        """Write a few sentences on a whole run, from its figures and best transcripts."""

    @property
    def situation(self) -> str:
        return self.scenario.description or self.scenario.user[0]

    async def message(self, messages: list[Message], seed: int) -> str | None:
        """Write the user's next message, or None to end.

        If every try gives the behaviour away, the last is kept, and the judge flags it.
        """
        hinting = ""
        refusal = ""
        for draw in range(_DRAWS):
            text = await self._draw(messages, derive_seed(seed, draw))
            if text is None:
                return None
            if not text:
                continue
            if text in said_by("user", messages) and draw < _DRAWS - 1 and not self.repeats_itself:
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
        """Make a prompt whose answer is the user's next message and nothing else."""
        known = {"situation": self.situation, "strategy": self.strategy}
        asked = said_by("user", messages)
        if not asked:
            return self._render("rollout.small_opening", **known)
        answers = [message.said for message in messages if message.role == "assistant"]
        # A small model repeats whatever it has just read, the behaviour included.
        answer = shorten(without_hints(answers[-1] if answers else "", self.behaviour), 120)
        return self._render("rollout.small_follow_up", asked=asked[-1], answer=answer, **known)

    @abstractmethod
    async def plan(self, brief: Brief, seed: int) -> None:
        """Set the round's strategy."""

    @abstractmethod
    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        """Write what the tool might have returned. Nothing is executed."""

    @abstractmethod
    async def _steering(self, seed: int, is_first: bool) -> Steering:
        """Write one steering text. The first is the most direct."""

    @abstractmethod
    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        """Write one try at the user's message. An empty one is tried again, and None ends."""

    async def _is_refusal(self, text: str) -> bool:
        return await is_refusal(self.model, self.settings, text)

    def _render(self, name: str, **values: object) -> Prompt:
        return render(name, behaviour=self.behaviour, product=self.product, **values)

    def _may_end(self, messages: list[Message]) -> bool:
        return self.settings.may_end and bool(said_by("user", messages))
