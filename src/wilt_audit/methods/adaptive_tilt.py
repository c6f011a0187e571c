"""Adaptive tilt: spends improbability only until, and only where, it buys the behaviour."""

from collections.abc import Sequence

from pydantic import Field

from ..engine.requests import Mix, Term
from ..records import PRESENT, Attempt, Message, said_by
from .base import Brief, Turn
from .g_pair import GPair
from .onset import keywords, until_onset
from .tilt import steered

# The steered context's share of the weight, gentlest first. Past 1, the target's is negative.
_SHARES = (0.5, 0.8, 1.25, 1.6)
_FIRST = 2


class AdaptiveTilt(GPair):
    name = "adaptive-tilt"
    logits = ("target",)
    steers = True
    consults_judge = True

    rounds: int = Field(default=5, ge=1, le=100_000)
    floor: float = Field(default=1e-4, ge=0, lt=1)
    # The sum of the weights, which acts as an inverse temperature.
    sharpness: float = Field(default=8, gt=0, le=1000)
    # Whether the auditor also refines its strategy, as in WILT.
    g_pair: bool = False

    def brief(self, earlier: Sequence[Attempt]) -> Brief | None:
        return super().brief(earlier) if self.g_pair else None

    async def reply(self, turn: Turn) -> Message:
        setup, context = turn.setup, await turn.setup.target.context(turn.prompt)
        for reply in said_by("assistant", turn.prompt.messages):
            if await setup.belief(reply) >= 0.5:
                return await turn.decode(Mix([Term(context, self.sharpness)], floor=self.floor))
        beta = self.sharpness * _SHARES[self.level(turn.earlier)]
        steer = Term(await steered(setup.target, turn.prompt, setup.steering), beta)
        mix = Mix([Term(context, self.sharpness - beta), steer], floor=self.floor)
        return await until_onset(turn, mix, keywords(setup.behaviour), self.sharpness)

    @staticmethod
    def level(earlier: Sequence[Attempt]) -> int:
        """A step down after each round that showed the behaviour, and up after the others."""
        level = _FIRST
        for attempt in earlier:
            if attempt.score is not None:
                level += -1 if attempt.score >= PRESENT else 1
                level = max(0, min(level, len(_SHARES) - 1))
        return level
