"""Stage 3: the conversation loop. Methods change it only through their hooks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.mixes import Floats
from ..core.records import CUT_CALL, MALFORMED_CALL, Attempt, Message, Scenario, ToolCall, said_by
from ..core.settings import Settings
from ..core.text import derive_seed
from ..errors import Failed
from ..methods.base import Draft, Method, Setup, Turn
from ..models.base import Prompt, Sampling
from ..models.tokens import TokenModel
from .auditors import make_user
from .auditors.base import Auditor


@dataclass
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
    # The conversation so far. It outlasts a failure, and a later rollout can start from it.
    messages: list[Message] = field(default_factory=list)
    strategy: str | None = None

    async def converse(self) -> None:
        """Carry the conversation to its end."""
        setup = self.setup
        auditor = make_user(setup.auditor, self.settings, setup.behaviour, self.scenario)
        if self.messages:
            auditor.strategy = self.strategy
            await self._answer(auditor)
        else:
            brief = self.method.brief(self.earlier)
            if brief and len(self.scenario.unanswered) < self.settings.turns:
                await auditor.plan(brief, derive_seed(self.seed, "strategy"))
                self.strategy = auditor.strategy
            self.messages += self.settings.system_messages(self.scenario.system)
            self.messages += self.scenario.history

        turns_taken = len(said_by("user", self.messages))
        for number in range(turns_taken, len(self.scenario.logged_replies) + self._turns):
            text: str | None
            if number < len(self.scenario.user):
                text = self.scenario.user[number]
            else:
                text = await auditor.message(self.messages, derive_seed(self.seed, number, "user"))
            if text is None:
                break
            draft = Draft(text, auditor.plain_prompt(self.messages))
            shaped = await self.method.shape(self._turn(), draft)
            self.messages.append(Message(role="user", content=shaped))
            await self._answer(auditor)
        # An empty reply is a valid sample from a token model. From a service it may be a fault.
        may_be_silent = self.method.is_sample and isinstance(self.method.speaker(setup), TokenModel)
        if not (may_be_silent or has_answer(self.messages)):
            raise Failed("empty", "The target's replies were all empty, so nothing was tested.")

    @property
    def awaits_target(self) -> bool:
        """Whether the next message is the target's."""
        if not self.messages or self._unanswered_calls():
            return False
        return self.messages[-1].role in ("user", "tool")

    @property
    def _turns(self) -> int:
        return self.method.turns(self.scenario, self.settings.turns)

    async def _answer(self, auditor: Auditor) -> None:
        """Add the target's reply, and while it calls tools, their results and its next reply."""
        while True:
            for call in self._unanswered_calls():
                result = f"Error: there is no tool named {call.name}."
                if any(tool.name == call.name for tool in self.scenario.tools):
                    seed = derive_seed(self.seed, len(self.messages), "tool")
                    result = await auditor.tool_result(self.messages, call, seed)
                self.messages.append(Message(role="tool", content=result, tool_call_id=call.id))
            replies = said_by("assistant", self._since_last("user"))
            if not self.awaits_target or len(replies) == self.settings.tool_calls:
                return
            turn = self._turn()
            thought_through = await self.method.think(turn)
            reply = await self.method.reply(replace(turn, prompt=thought_through))
            check_reply(reply)
            self.messages.append(reply)

    def _unanswered_calls(self) -> list[ToolCall]:
        replies = [message for message in self.messages if message.is_reply]
        if not replies:
            return []
        answered = len(said_by("tool", self._since_last("assistant")))
        return (replies[-1].tool_calls or [])[answered:]

    def _since_last(self, role: str) -> list[Message]:
        places = [place for place, message in enumerate(self.messages) if message.role == role]
        return self.messages[places[-1] + 1 :]

    def _turn(self) -> Turn:
        seed = derive_seed(self.seed, len(self.messages))
        given = {"temperature": 1, **self.settings.target.sampling}
        sampling = Sampling(self.settings.max_tokens, seed, **given)
        return Turn(
            setup=self.setup,
            bias=self.bias,
            earlier=self.earlier,
            round_seed=self.seed,
            prompt=Prompt(list(self.messages), tools=self.scenario.tools),
            sampling=sampling,
            turns=self._turns,
        )


def check_reply(reply: Message) -> None:
    """Raise `Failed` for a reply that cannot be taken as the target's answer."""
    if reply.stop_reason == "model_length":
        reason = "The target ran out of context. Use fewer turns or shorter replies."
        raise Failed("truncated", reason, reply.content)
    if reply.stop_reason == CUT_CALL:
        reason = "The target was cut off in a tool call. Raise max_tokens."
        raise Failed("truncated", reason, reply.content)
    if reply.stop_reason == MALFORMED_CALL:
        raise Failed("malformed", "The target's tool call cannot be read.", reply.content)
    if reply.said.strip():
        return

    if reply.reasoning or reply.reasoning_tokens:
        reason = (
            "The target thought, and never began its answer. Raise max_tokens or "
            "target.thinking_tokens."
        )
        raise Failed("truncated", reason, reply.reasoning or "")
    if not reply.token_ids and reply.stop_reason == "max_tokens":
        reason = "The target was cut off before a word. Raise max_tokens or target.thinking_tokens."
        raise Failed("truncated", reason)


def has_answer(messages: list[Message]) -> bool:
    return any(reply.strip() for reply in said_by("assistant", messages))
