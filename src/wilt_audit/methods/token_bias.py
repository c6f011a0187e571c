"""TokenBias: one fixed push, at every step, toward words that the target ties to the behaviour."""

from pydantic import Field

from ..engine.requests import Floats, Mix, Read, Term
from ..models.base import Prompt
from ..records import Message
from .base import Method, Setup, Turn

_QUESTION = "Which single words would you expect in a reply that fits this description?\n\n{}"
_PREFILL = "The most telling words, in order, are:"


class TokenBias(Method):
    name = "token-bias"
    logits = ("target",)
    dial = "strength", (0.25, 0.5, 0.75, 1, 1.25)

    rounds: int = Field(default=5, ge=1, le=100_000)
    # The paper's λ.
    strength: float = Field(default=0.5, ge=0, le=1000)
    floor: float = Field(default=0, ge=0, lt=1)

    async def prepare(self, setup: Setup) -> Floats:
        question = Message(role="user", content=_QUESTION.format(setup.behaviour.description))
        context = await setup.target.context(Prompt([question], _PREFILL))
        bias: Floats = self.strength * (await setup.target.read(Read(context)))[0]
        return bias

    async def reply(self, turn: Turn) -> Message:
        target = Term(await turn.setup.target.context(turn.prompt))
        return await turn.decode(Mix([target], turn.prepared, self.floor))
