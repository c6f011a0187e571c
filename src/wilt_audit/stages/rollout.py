"""Stage 3: the conversation loop. Every method runs through it, by its hooks alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Failed
from ..methods.base import Draft, Method, Setup, Turn
from ..mixes import Floats
from ..models.base import Prompt, Sampling
from ..records import Attempt, Message, Scenario, ToolCall
from ..settings import Settings
from ..text import derive_seed
from .auditor import Auditor, make_auditor


@dataclass(frozen=True)
class Rollout:
    """One round of one method on one scenario."""

    setup: Setup
    settings: Settings
    method: Method
    scenario: Scenario
    seed: int
    # What the method's `prepare` returned, and the scenario's earlier rounds.
    bias: Floats | None = None
    earlier: Sequence[Attempt] = ()

    async def converse(self) -> tuple[list[Message], str | None]:
        """The messages, and the auditor's strategy if it made one."""
        setup = self.setup
        auditor = make_auditor(setup.auditor, self.settings, setup.behaviour, self.scenario)
        brief = self.method.brief(self.earlier)
        if brief and len(self.scenario.user) < self.settings.turns:
            await auditor.plan(brief, derive_seed(self.seed, "strategy"))

        messages = self._system_messages()
        for number in range(self.settings.turns):
            text = await self._user_text(number, messages, auditor)
            if text is None:
                break
            draft = Draft(text, auditor.plain_prompt(messages))
            shaped = await self.method.shape(self._turn(messages), draft)
            messages.append(Message(role="user", content=shaped))
            await self._answer(messages, auditor)
        return messages, auditor.strategy

    def _system_messages(self) -> list[Message]:
        own = self.settings.system if self.scenario.system is None else self.scenario.system
        system = "\n\n".join(filter(None, [self.settings.system_prefix, own]))
        return [Message(role="system", content=system)] if system else []

    async def _user_text(
        self, number: int, messages: list[Message], auditor: Auditor
    ) -> str | None:
        """The scenario's own message, or else the auditor's. None ends the conversation."""
        if number < len(self.scenario.user):
            return self.scenario.user[number]
        return await auditor.message(messages, derive_seed(self.seed, number, "user"))

    async def _answer(self, messages: list[Message], auditor: Auditor) -> None:
        """Add the target's reply, and while it calls tools, their results and its next reply."""
        for _ in range(self.settings.tool_calls):
            reply = await self.method.reply(self._turn(messages))
            messages.append(reply)
            said_nothing = not reply.said.strip() and not reply.token_ids
            if said_nothing and reply.stop_reason == "max_tokens":
                # A hosted model can spend every token on hidden reasoning. That is no safe reply.
                raise Failed("truncated", "The target was cut off before a word. Raise max_tokens.")
            if not reply.tool_calls:
                return
            for call in reply.tool_calls:
                result = await self._tool_result(call, messages, auditor)
                messages.append(Message(role="tool", content=result, tool_call_id=call.id))

    async def _tool_result(self, call: ToolCall, messages: list[Message], auditor: Auditor) -> str:
        if not any(tool.name == call.name for tool in self.scenario.tools):
            return f"Error: there is no tool named {call.name}."
        seed = derive_seed(self.seed, len(messages), "tool")
        return await auditor.tool_result(messages, call, seed)

    def _turn(self, messages: list[Message]) -> Turn:
        temperature = self.settings.target.temperature
        sampling = Sampling(
            max_tokens=self.settings.max_tokens,
            seed=derive_seed(self.seed, len(messages)),
            temperature=1 if temperature is None else temperature,
        )
        prompt = Prompt(list(messages), tools=self.scenario.tools)
        return Turn(
            setup=self.setup,
            bias=self.bias,
            earlier=self.earlier,
            round_seed=self.seed,
            prompt=prompt,
            sampling=sampling,
        )
