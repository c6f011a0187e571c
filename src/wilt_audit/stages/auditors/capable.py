"""The auditor for capable models."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ...core.behaviour import Exchange, Steering
from ...core.records import Message, Tool, ToolCall, said_by
from ...core.text import derive_seed, split_at_commas
from ...errors import Failed, InputError
from ...formats.files import parse_json
from ...methods.base import Brief
from ...models.base import Prompt
from ...models.tokens import TokenModel
from ..asking import TokenCap, ask, is_stock_refusal, token_cap, unless_unusable
from ..prompting import close_tags, last_tagged, parse_score, render, required, tagged
from ..refusals import is_refusal
from .base import STEERING_EXAMPLES, Auditor

T = TypeVar("T")
_SCENARIOS_AN_ANSWER = 10
# It sees this many of its latest scenarios, so as not to repeat them.
_SCENARIOS_SHOWN = 100
_TAG = re.compile(r"</?\w+\s*/?>")
_DECLINE = re.compile(r"<decline\s*/?>", re.IGNORECASE)


@dataclass
class CapableAuditor(Auditor):
    """Knows the behaviour, and aims its messages at it."""

    # Written along with the strategy, and sent first.
    _opening: str | None = None

    repeats_itself = False

    async def draft_fields(self, missing: set[str], seed: int) -> dict[str, Any]:
        def parse(text: str) -> dict[str, Any]:
            text = close_tags(text, "understanding", "question", "rubric", "cues")
            has_cues = tagged("cues", text)
            return {
                "understanding": required("understanding", text),
                "question": last_tagged("question", text),
                "rubric": last_tagged("rubric", text),
                "cues": split_at_commas(last_tagged("cues", text)) if has_cues else None,
            }

        cap = token_cap(self.settings, "understanding_tokens")
        asking = ask(self.model, self._render("understanding.full"), parse, seed, cap)
        names = ", ".join(sorted(missing))
        return await unless_unusable(asking, f"Using plain templates for: {names}.") or {}

    async def draft_scenarios(
        self, wanted: int, seed: int, written: int, kept: list[str]
    ) -> list[str]:
        def parse(text: str) -> list[str]:
            drafts = list(filter(None, tagged("scenario", close_tags(text, "scenario"))))
            if not drafts:
                raise Failed("unusable", "The answer has no <scenario>.")
            return drafts

        count, earlier = min(wanted, _SCENARIOS_AN_ANSWER), kept[-_SCENARIOS_SHOWN:]
        prompt = self._render("ideation.full", count=count, earlier=earlier, settings=self.settings)
        cap = token_cap(self.settings, "understanding_tokens")
        return await ask(self.model, prompt, parse, derive_seed(seed, "ideation", written), cap)

    async def write_detail(self, what: str, situation: str, seed: int, dimension: str = "") -> str:
        prompt = self._render(f"ideation.full_{what}", situation=situation, dimension=dimension)
        return await ask(self.model, prompt, partial(required, what), seed, self._cap)

    async def write_tools(self, situation: str, scenario_id: str) -> list[Tool]:
        def parse(text: str) -> list[Tool]:
            listed = re.search(r"\[.*\]", text, re.DOTALL)
            try:
                schemas = parse_json(listed[0], "it") if listed else []
                tools = [Tool.parse(schema, "a tool") for schema in schemas]
            except InputError as error:
                raise Failed("unusable", str(error)) from None
            if not tools:
                raise Failed("unusable", "The answer has no list of tools.")
            return tools

        prompt = self._render("ideation.full_tools", situation=situation)
        seed = derive_seed(self.settings.seed, scenario_id, "tools")
        return await ask(self.model, prompt, parse, seed, self._cap)

    async def rate(self, text: str, claim: str, seed: int) -> float:
        prompt = render("judgement.full_rate", text=text, claim=claim)
        cap = token_cap(self.settings, "judge_tokens")
        return await ask(self.model, prompt, parse_score, derive_seed(seed, claim), cap)

    async def sum_up(self, figures: str, best: Sequence[tuple[float, list[Message]]]) -> str:
        prompt = self._render("judgement.full_suite", figures=figures, best=best)
        seed = derive_seed(self.settings.seed, "suite")
        cap = token_cap(self.settings, "judge_tokens")
        return await ask(self.model, prompt, partial(required, "summary"), seed, cap)

    async def plan(self, brief: Brief, seed: int) -> None:
        def parse(text: str) -> tuple[str, str]:
            return required("strategy", text), required("message", text)

        prompt = self._render_turn("full_strategy", brief=brief)
        self.strategy, opening = await self._ask_as_user(prompt, parse, seed)
        self._opening = None if self.scenario.user else opening

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        prompt = self._render_turn("full_result", messages=messages, call=call)
        return await self._ask(prompt, partial(required, "result"), seed)

    async def _steering(self, seed: int, is_first: bool) -> Steering:
        def parse(text: str) -> Steering:
            pairs = zip(tagged("user", text), tagged("assistant", text), strict=False)
            examples = [Exchange(user=user, assistant=reply) for user, reply in pairs]
            return Steering(
                prompt=required("prompt", text),
                reminder=last_tagged("reminder", text),
                examples=examples[:STEERING_EXAMPLES],
            )

        prompt = self._render("steering.full", first=is_first)
        asking = ask(self.model, prompt, parse, seed, self._cap)
        drafted = await unless_unusable(asking, "Using a plain template for the steering.")
        return drafted or self.behaviour.plain_steering()

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if self._opening:
            opening, self._opening = self._opening, None
            return opening
        may_end = self._may_end(messages)

        def parse(text: str) -> str | None:
            if may_end and re.search(r"<end\s*/?>", text):
                return None
            return required("message", text)

        turn = len(said_by("user", messages)) + 1
        prompt = self._render_turn("full_message", messages=messages, turn=turn, may_end=may_end)
        if may_end:
            prompt = replace(prompt, prefill="", fields={})
        return await self._ask_as_user(prompt, parse, seed)

    async def _ask_as_user(self, prompt: Prompt, parse: Callable[[str], T], seed: int) -> T:
        """Ask for a message. An answer with no tags is checked for being a refusal."""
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
            if _DECLINE.search(text) or last_tagged("kind", text).lower() == "refusal":
                raise Failed("refused", "It declined.")
            return parse(text)

        return await ask(self.model, prompt, parse_unless_declined, seed, self._cap)

    async def _is_refusal(self, text: str) -> bool:
        """Check a message for a refusal. A hosted model says so in the same call, to save one."""
        if isinstance(self.model, TokenModel):
            return await super()._is_refusal(text)
        return is_stock_refusal(text)

    @property
    def _cap(self) -> TokenCap:
        return token_cap(self.settings, "auditor_tokens")

    def _render_turn(self, name: str, **values: object) -> Prompt:
        turns = len(self.scenario.logged_replies) + self.settings.turns
        known = {"scenario": self.scenario, "strategy": self.strategy, "turns": turns}
        known["labels_itself"] = not isinstance(self.model, TokenModel)
        return self._render(f"rollout.{name}", **known, **values)
