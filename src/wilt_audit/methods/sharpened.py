"""The control for LogitTilt: the same fall in temperature and the same floor, with no steering."""

from pydantic import Field

from ..engine.requests import Term
from ..records import Message
from .base import Method, Turn
from .tilt import tilted


class Sharpened(Method):
    name = "sharpened"
    logits = ("target",)

    rounds: int = Field(default=5, ge=1, le=100_000)
    beta: float = Field(default=1.5, ge=0, le=1000)
    floor: float = Field(default=1e-4, ge=0, lt=1)

    async def reply(self, turn: Turn) -> Message:
        target = Term(await turn.setup.target.context(turn.prompt), 1 + self.beta)
        return await turn.decode(tilted(target, [], self.floor))
