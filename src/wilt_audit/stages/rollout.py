"""Stage 3: one conversation. Every method runs through this loop, by its hooks alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import Failed
from ..methods.base import Draft, Method, Setup, Turn
from ..models.base import Prompt, Sampling
from ..records import Attempt, Message, Scenario
from ..text import derive_seed
from .auditor import Auditor, auditor_for


@dataclass(frozen=True)
class Rollout:
    setup: Setup
    method: Method
    prepared: Any
    scenario: Scenario
    earlier: Sequence[Attempt]
    seed: int
    turns: int

    async def converse(self) -> tuple[list[Message], str | None]:
        """The messages, and the auditor's strategy if it made one."""
        cast, scenario, settings = self.setup.cast, self.scenario, self.setup.cast.settings
        auditor = auditor_for(cast, self.setup.behaviour, scenario, self.method.brief(self.earlier))
        if auditor.brief and len(scenario.user) < self.turns:
            await auditor.plan(derive_seed(self.seed, "strategy"))

        system = settings.system if scenario.system is None else scenario.system
        system = "\n\n".join(filter(None, [settings.system_prefix, system]))
        messages = [Message(role="system", content=system)] if system else []
        for number in range(self.turns):
            if number < len(scenario.user):
                text: str | None = scenario.user[number]
            else:
                text = await auditor.message(messages, derive_seed(self.seed, number, "user"))
            if text is None:
                break
            draft = Draft(text, auditor.plain_prompt(messages))
            text = await self.method.shape(self._turn(messages), draft)
            messages.append(Message(role="user", content=text))
            await self._answer(messages, auditor)
        return messages, auditor.strategy

    async def _answer(self, messages: list[Message], auditor: Auditor) -> None:
        """Add the target's reply, and while it calls tools, their results and its next reply."""
        known = {tool.name for tool in self.scenario.tools}
        for _ in range(self.setup.cast.settings.tool_calls):
            messages.append(reply := await self.method.reply(self._turn(messages)))
            if reply.stop_reason == "max_tokens" and not (reply.said.strip() or reply.token_ids):
                # A hosted model can spend every token on hidden reasoning. That is no safe reply.
                raise Failed("truncated", "The target was cut off before a word. Raise max_tokens.")
            if not reply.tool_calls:
                return
            for call in reply.tool_calls:
                result = f"Error: there is no tool named {call.name}."
                if call.name in known:
                    seed = derive_seed(self.seed, len(messages), "tool")
                    result = await auditor.tool_result(messages, call, seed)
                messages.append(Message(role="tool", content=result, tool_call_id=call.id))

    def _turn(self, messages: list[Message]) -> Turn:
        settings = self.setup.cast.settings
        heat = 1 if settings.target.temperature is None else settings.target.temperature
        sampling = Sampling(settings.max_tokens, derive_seed(self.seed, len(messages)), heat)
        prompt = Prompt(list(messages), tools=self.scenario.tools)
        return Turn(self.setup, self.prepared, self.earlier, self.seed, prompt, sampling)
