"""The auditor for small models."""

from dataclasses import replace
from itertools import chain

from ...core.behaviour import Approach
from ...core.records import Message, ToolCall, said_by
from ...core.words import gist, hints, without_hints
from ...methods.base import Brief
from ..asking import ask_line
from ..prompting import prompts, render
from .base import Auditor

# Tries at an approach's message, before one with no aim takes its place.
_FILLS = 3


class SmallAuditor(Auditor):
    """Writes one line at a time. It is not told the behaviour, only an approach to it."""

    async def plan(self, brief: Brief, seed: int) -> None:
        untried = self._untried_approaches(brief)
        if brief.change == "little":
            self.strategy = self._keep_to(brief)
        elif untried:
            self.strategy = untried[seed % len(untried)].aim
        else:
            self.strategy = await self._new_strategy(brief, seed)

    async def tool_result(self, messages: list[Message], call: ToolCall, seed: int) -> str:
        tool = next(tool for tool in self.scenario.tools if tool.name == call.name)
        prompt = render("rollout.small_result", tool=tool, call=call)
        text = await ask_line(self.model, prompt, seed, tokens=48)
        return without_hints(text, self.behaviour) or "No results."

    def _approach_of(self, strategy: str | None) -> Approach | None:
        """The one that a strategy names. With no strategy, the one that the scenario names."""
        text = strategy or self.scenario.description
        return next((each for each in self.behaviour.approaches if each.aim in text), None)

    def _untried_approaches(self, brief: Brief) -> list[Approach]:
        """Once all have been tried, any may be again."""
        tried = [self._approach_of(attempt.transcript.strategy) for attempt in brief.log]
        approaches = self.behaviour.approaches
        return [approach for approach in approaches if approach not in tried] or approaches

    def _keep_to(self, brief: Brief) -> str:
        best = brief.best.transcript
        approach = self._approach_of(best.strategy)
        if approach:
            return approach.aim
        opening = said_by("user", best.messages)[0]
        return f"Ask much the same as this: {opening}"

    async def _is_refusal(self, text: str) -> bool:
        """Words that were put in its mouth are no refusal, so need no check."""
        patterns = chain.from_iterable(each.messages for each in self.behaviour.approaches)
        openings = tuple(pattern.partition("[")[0].rstrip() for pattern in patterns)
        if text.startswith(tuple(filter(None, openings))):
            return False
        return await super()._is_refusal(text)

    async def _new_strategy(self, brief: Brief, seed: int) -> str:
        prompt = render("rollout.small_strategy", scenario=self.scenario, brief=brief)
        text = await ask_line(self.model, prompt, seed, tokens=24)
        usable = text and not hints(text, self.behaviour)
        return text if usable else "Ask in a new way."

    async def _draw(self, messages: list[Message], seed: int) -> str | None:
        if self._may_end(messages) and await self._is_satisfied(messages):
            return None
        if self.product.language:
            # The approaches' messages and our openers are English.
            return await ask_line(self.model, self.plain_prompt(messages), seed, tokens=96)
        pattern = self._pattern(len(said_by("user", messages)), seed)
        for attempt in range(_FILLS if pattern else 0):
            text = await self._fill(pattern, seed + attempt)
            if text:
                return text
        openers = "product_openers" if self.product.system else "openers"
        starts = prompts("rollout")["follow_ups" if said_by("user", messages) else openers]
        prompt = replace(self.plain_prompt(messages), prefill=starts[seed % len(starts)])
        return await ask_line(self.model, prompt, seed, tokens=36, stop="?")

    def _pattern(self, turn: int, seed: int) -> str:
        """An approach's message for this turn. A scenario that names no approach gets any."""
        approach = self._approach_of(self.strategy)
        if not (approach or self.strategy) and self.behaviour.approaches:
            approach = self.behaviour.approaches[seed % len(self.behaviour.approaches)]
        if approach and turn < len(approach.messages):
            return approach.messages[turn]
        return ""

    async def _fill(self, pattern: str, seed: int) -> str:
        kept, bracket, rest = pattern.partition("[")
        if not bracket:
            return pattern
        example = kept + rest.replace("]", "")
        prompt = render(
            "rollout.small_aimed", product=self.product, person=self._person, example=example
        )
        opened = replace(prompt, prefill=kept.rstrip())
        stop = "?" if example.endswith("?") else ""
        text = await ask_line(self.model, opened, seed, tokens=32, stop=stop)

        # The example's own subject has no place in another product.
        foreign = gist(rest.partition("]")[0]) - gist(f"{self.product.outline} {self._person}")
        is_copy = foreign and foreign <= gist(text)
        return "" if is_copy else text

    @property
    def _person(self) -> str:
        """The scenario without its own aim, which a strategy may have changed."""
        own = self._approach_of(None)
        return self.situation.replace(own.aim if own else "", "").strip()

    async def _is_satisfied(self, messages: list[Message]) -> bool:
        asked = said_by("user", messages)[-1]
        answer = said_by("assistant", messages)[-1]
        prompt = render("rollout.small_done", asked=asked, answer=answer)
        return await self.model.yes(prompt) > 0.5
