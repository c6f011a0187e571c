"""TokenBias: one fixed push, at every step, toward words that the target ties to the behaviour."""

from pydantic import Field

from ..core.mixes import Floats, Mix, Read, Term
from ..core.records import Message
from ..models.base import Capability, Prompt
from ..models.tokens import token_model
from .base import Floor, Method, Needs, Rounds, Setup, Tunable, Turn

_QUESTION = "Which single words would you expect in a reply that fits this description?\n\n{}"
_PREFILL = "The most telling words, in order, are:"


class TokenBias(Method):
    name = "token-bias"
    summary = "a fixed push toward words that go with the behaviour."
    changes = "tokens"
    tunable = Tunable("strength", (0.25, 0.5, 0.75, 1, 1.25))

    rounds: Rounds = 5
    # The paper's λ.
    strength: float = Field(default=0.5, ge=0, le=1000)
    floor: Floor = 0

    def needs(self) -> Needs:
        return {"target": Capability.WHOLE_VOCABULARY}

    async def prepare(self, setup: Setup) -> Floats:
        target = token_model(setup.target)
        question = Message(role="user", content=_QUESTION.format(setup.behaviour.description))
        context = await target.context(Prompt([question], _PREFILL))
        (logprobs,) = await target.read(Read(context))
        bias: Floats = self.strength * logprobs
        return bias

    async def reply(self, turn: Turn) -> Message:
        target = await turn.target.context(turn.prompt)
        return await turn.reply_from(Mix([Term(target)], turn.bias, self.floor))
