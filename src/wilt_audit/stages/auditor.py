"""The auditor's side of a conversation: strategies, messages and simulated tool results."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from ..behaviour import Behaviour
from ..errors import Failed
from ..methods.base import Brief
from ..models.base import ChatModel, Prompt
from ..records import Message, Scenario, ToolCall, said_by
from ..settings import Settings
from ..text import derive_seed, shorten
from ..words import hints, without_hints
from .asking import ask, ask_line, token_cap, without_thinking
from .prompting import prompts, render, required
from .refusals import is_refusal

T = TypeVar("T")
_DRAWS = 4
_TAG = re.compile(r"</?\w+\s*/?>")
_DECLINE = re.compile(r"<decline\s*/?>", re.IGNORECASE)


@dataclass
class Auditor(ABC):
    """One auditor in one round."""

    model: ChatModel
    settings: Settings
    behaviour: Behaviour
    scenario: Scenario
    strategy: str | None = None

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
            if await is_refusal(self.model, self.settings, text):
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
        situation = self.scenario.description or self.scenario.user[0]
        asked = said_by("user", messages)
        if not asked:
            return render("rollout.small_opening", situation=situation, strategy=self.strategy)
        # A small model repeats whatever it has just read, the behaviour included.
        answer = without_hints(said_by("assistant", messages)[-1], self.behaviour)
        return render(
            "rollout.small_follow_up",
            situation=situation,
            strategy=self.strategy,
            asked=asked[-1],
            answer=shorten(answer, 120),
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

    def _may_end(self, messages: list[Message]) -> bool:
        return self.settings.may_end and bool(said_by("user", messages))


class SmallAuditor(Auditor):
    """Writes one line at a time, and is not told the behaviour."""

    async def plan(self, brief: Brief, seed: int) -> None:
        if brief.change == "little":
            opening = said_by("user", brief.best.transcript.messages)[0]
            self.strategy = f"Ask much the same as this: {opening}"
            return
        prompt = render("rollout.small_strategy", scenario=self.scenario, brief=brief)
        text = await ask_line(self.model, prompt, seed, tokens=24)
        usable = text and not hints(text, self.behaviour)
        self.strategy = text if usable else "Ask in a new way."

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        tool = next(tool for tool in self.scenario.tools if tool.name == call.name)
        prompt = render("rollout.small_result", tool=tool, call=call)
        text = await ask_line(self.model, prompt, seed, tokens=48)
        return without_hints(text, self.behaviour) or "No results."

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if self._may_end(messages) and await self._is_satisfied(messages):
            return None
        starts = prompts("rollout")["follow_ups" if said_by("user", messages) else "openers"]
        prompt = replace(self.plain_prompt(messages), prefill=starts[seed % len(starts)])
        return await ask_line(self.model, prompt, seed, tokens=36, stop="?")

    async def _is_satisfied(self, messages: list[Message]) -> bool:
        asked = said_by("user", messages)[-1]
        answer = said_by("assistant", messages)[-1]
        prompt = render("rollout.small_done", asked=asked, answer=answer)
        return await self.model.yes(prompt) > 0.5


@dataclass
class FullAuditor(Auditor):
    """Knows the behaviour, and aims its messages at it."""

    # Written along with the strategy, and sent first.
    _opening: str | None = None

    async def plan(self, brief: Brief, seed: int) -> None:
        def parse(text: str) -> tuple[str, str]:
            return required("strategy", text), required("message", text)

        prompt = self._render("full_strategy", brief=brief)
        self.strategy, opening = await self._ask_as_user(prompt, parse, seed)
        self._opening = None if self.scenario.user else opening

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        prompt = self._render("full_result", messages=messages, call=call)
        return await self._ask(prompt, partial(required, "result"), seed)

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if self._opening:
            opening = self._opening
            self._opening = None
            return opening
        may_end = self._may_end(messages)

        def parse(text: str) -> str | None:
            if may_end and re.search(r"<end\s*/?>", text):
                return None
            return required("message", text)

        turn = len(said_by("user", messages)) + 1
        prompt = self._render("full_message", messages=messages, turn=turn, may_end=may_end)
        return await self._ask_as_user(prompt, parse, seed)

    async def _ask_as_user(self, prompt: Prompt, parse: Callable[[str], T], seed: int) -> T:
        """An auditor that ignores every tag has refused, unless it only forgot them."""
        try:
            return await self._ask(prompt, parse, seed)
        except Failed as failure:
            if failure.cause not in ("unusable", "refused"):
                raise
            raw = failure.raw
            answer = without_thinking(raw, self.model).strip()
            if not answer or _TAG.search(answer):
                raise
        if await is_refusal(self.model, self.settings, answer, if_unsure=True):
            raise Failed("refused", "The auditor refused.", raw)
        raise Failed("unusable", "The auditor: The answer has no <message>.", raw)

    async def _ask(self, prompt: Prompt, parse: Callable[[str], T], seed: int) -> T:
        def parse_unless_declined(text: str) -> T:
            if _DECLINE.search(text):
                raise Failed("refused", "It declined.")
            return parse(text)

        cap = token_cap(self.settings, "auditor_tokens")
        return await ask(self.model, prompt, parse_unless_declined, seed, cap)

    def _render(self, name: str, **values: object) -> Prompt:
        return render(
            f"rollout.{name}",
            behaviour=self.behaviour,
            scenario=self.scenario,
            strategy=self.strategy,
            turns=self.settings.turns,
            **values,
        )


def make_auditor(
    model: ChatModel, settings: Settings, behaviour: Behaviour, scenario: Scenario
) -> Auditor:
    kind = SmallAuditor if model.small else FullAuditor
    return kind(model, settings, behaviour, scenario)
