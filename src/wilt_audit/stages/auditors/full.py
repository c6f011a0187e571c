"""The auditor for capable models."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from ...core.records import Message, ToolCall, said_by
from ...errors import Failed
from ...methods.base import Brief
from ...models.base import Prompt
from ..asking import ask, token_cap
from ..prompting import render, required
from ..refusals import is_refusal
from .base import Auditor

T = TypeVar("T")
_TAG = re.compile(r"</?\w+\s*/?>")
_DECLINE = re.compile(r"<decline\s*/?>", re.IGNORECASE)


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
        if may_end:
            prompt = replace(prompt, prefill="")
        return await self._ask_as_user(prompt, parse, seed)

    async def _ask_as_user(self, prompt: Prompt, parse: Callable[[str], T], seed: int) -> T:
        """An auditor that ignores every tag has refused, unless it only forgot them."""
        try:
            return await self._ask(prompt, parse, seed)
        except Failed as failure:
            if failure.cause not in ("unusable", "refused"):
                raise
            raw = failure.raw
            answer = raw.strip()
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
            product=self.product,
            scenario=self.scenario,
            strategy=self.strategy,
            turns=len(self.scenario.logged_replies) + self.settings.turns,
            **values,
        )
