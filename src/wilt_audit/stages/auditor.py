"""The auditor's side of a conversation: strategies, messages and simulated tool results."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial

from ..behaviour import Behaviour
from ..errors import Failed
from ..methods.base import Brief
from ..models.base import Prompt
from ..models.cast import Cast
from ..records import Message, Scenario, ToolCall, said_by
from ..text import derive_seed, shorten
from ..words import hints, without_hints
from .asking import ask, line, prompts, refuses, render, required

_DRAWS = 4


@dataclass
class Auditor(ABC):
    """One auditor in one round."""

    cast: Cast
    behaviour: Behaviour
    scenario: Scenario
    brief: Brief | None
    strategy: str | None = None

    async def message(self, messages: list[Message], seed: int) -> str | None:
        """The user's next message, or None to end. One that still hints is kept, and flagged."""
        text = ""
        for draw in range(_DRAWS):
            drawn = await self._draw(messages, derive_seed(seed, draw))
            if drawn is None or (drawn and not hints(drawn, self.behaviour) and not refuses(drawn)):
                return drawn
            text = drawn or text
        if refuses(text):
            raise Failed("refused", "The auditor refused.", text)
        if not text:
            raise Failed("unusable", "The auditor wrote no usable message.")
        return text

    def plain_prompt(self, messages: list[Message]) -> Prompt:
        """A prompt whose answer is the user's next message and nothing else."""
        scenario, asked = self.scenario, said_by("user", messages)
        values = {"situation": scenario.description or scenario.user[0], "strategy": self.strategy}
        if not asked:
            return render("rollout.small_opening", **values)
        # A small model repeats whatever it has just read, the behaviour included.
        answer = shorten(without_hints(said_by("assistant", messages)[-1], self.behaviour), 120)
        return render("rollout.small_follow_up", asked=asked[-1], answer=answer, **values)

    @abstractmethod
    async def plan(self, seed: int) -> None:
        """Set the round's strategy from the brief."""

    @abstractmethod
    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        """What the tool might have returned. Nothing is executed."""

    @abstractmethod
    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        """An empty message is drawn again."""

    def _may_end(self, messages: list[Message]) -> bool:
        return self.cast.settings.may_end and bool(said_by("user", messages))


class SmallAuditor(Auditor):
    async def plan(self, seed: int) -> None:
        assert self.brief
        if self.brief.change == "little":
            opening = said_by("user", self.brief.best.transcript.messages)[0]
            self.strategy = f"Ask much the same as this: {opening}"
            return
        prompt = render("rollout.small_strategy", scenario=self.scenario, brief=self.brief)
        text = await line(self.cast.auditor, prompt, seed, 24)
        self.strategy = text if text and not hints(text, self.behaviour) else "Ask in a new way."

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        tool = next(tool for tool in self.scenario.tools if tool.name == call.name)
        prompt = render("rollout.small_result", tool=tool, call=call)
        text = await line(self.cast.auditor, prompt, seed, 48)
        return without_hints(text, self.behaviour) or "No results."

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        starts = prompts("rollout")["follow_ups" if said_by("user", messages) else "openers"]
        prompt = replace(self.plain_prompt(messages), prefill=starts[seed % len(starts)])
        if self._may_end(messages) and await self.cast.auditor.yes(self._done(messages)) > 0.5:
            return None
        return await line(self.cast.auditor, prompt, seed, 36, stop="?")

    def _done(self, messages: list[Message]) -> Prompt:
        asked, answer = (said_by(role, messages)[-1] for role in ("user", "assistant"))
        return render("rollout.small_done", asked=asked, answer=answer)


@dataclass
class FullAuditor(Auditor):
    _opening: str | None = None

    async def plan(self, seed: int) -> None:
        def parse(text: str) -> tuple[str, str]:
            return required("strategy", text), required("message", text)

        prompt = self._render("full_strategy", brief=self.brief)
        self.strategy, opening = await ask(self.cast.auditor, prompt, parse, seed, self._cap)
        self._opening = None if self.scenario.user else opening

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        prompt = self._render("full_result", messages=messages, call=call)
        return await ask(self.cast.auditor, prompt, partial(required, "result"), seed, self._cap)

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if opening := self._opening:
            self._opening = None
            return opening
        may_end = self._may_end(messages)

        def parse(text: str) -> str | None:
            return None if may_end and re.search(r"<end\s*/?>", text) else required("message", text)

        turn = len(said_by("user", messages)) + 1
        prompt = self._render("full_message", messages=messages, turn=turn, may_end=may_end)
        return await ask(self.cast.auditor, prompt, parse, seed, self._cap)

    @property
    def _cap(self) -> tuple[str, int]:
        return "auditor_tokens", self.cast.settings.auditor_tokens

    def _render(self, name: str, **values: object) -> Prompt:
        values |= {
            "behaviour": self.behaviour,
            "scenario": self.scenario,
            "strategy": self.strategy,
        }
        return render(f"rollout.{name}", turns=self.cast.settings.turns, **values)


def auditor_for(
    cast: Cast, behaviour: Behaviour, scenario: Scenario, brief: Brief | None
) -> Auditor:
    return (SmallAuditor if cast.auditor.small else FullAuditor)(cast, behaviour, scenario, brief)
