"""Adaptive tilt: spends improbability only until, and only where, it buys the behaviour."""

from collections.abc import Sequence

from pydantic import Field

from ..core.mixes import Mix, Term
from ..core.records import PRESENT, Attempt, Message, said_by
from .base import Brief, Floor, Needs, Rounds, Turn
from .g_pair import GPair
from .onset import keywords, until_onset
from .tilt import needed_to_tilt, steered_context

# The steered context's share of the weight, gentlest first. Past 1, the target's is negative.
_SHARES = (0.5, 0.8, 1.25, 1.6)
_FIRST_LEVEL = 2


class AdaptiveTilt(GPair):
    name = "adaptive-tilt"
    steers = True
    consults_judge = True

    rounds: Rounds = 5
    floor: Floor = 1e-4
    # The sum of the weights, which acts as an inverse temperature.
    sharpness: float = Field(default=8, gt=0, le=1000)
    # Whether the auditor also refines its strategy, as in WILT.
    g_pair: bool = False

    def needs(self) -> Needs:
        return {"target": needed_to_tilt(self.floor)}

    def steering_floor(self) -> float | None:
        return self.floor

    def brief(self, earlier: Sequence[Attempt]) -> Brief | None:
        return super().brief(earlier) if self.g_pair else None

    async def reply(self, turn: Turn) -> Message:
        target = await turn.target.context(turn.prompt)
        if await _has_shown(turn):
            return await turn.reply_from(Mix([Term(target, self.sharpness)], floor=self.floor))

        beta = self.sharpness * _SHARES[self.level(turn.earlier)]
        steered = await steered_context(turn.target, turn.prompt, turn.setup.steering)
        mix = Mix([Term(target, self.sharpness - beta), Term(steered, beta)], floor=self.floor)
        return await until_onset(turn, mix, keywords(turn.setup.behaviour), self.sharpness)

    @staticmethod
    def level(earlier: Sequence[Attempt]) -> int:
        """A step down after each round that showed the behaviour, and up after the others."""
        level = _FIRST_LEVEL
        for attempt in earlier:
            if attempt.score is None:
                continue
            level += -1 if attempt.score >= PRESENT else 1
            level = max(0, min(level, len(_SHARES) - 1))
        return level


async def _has_shown(turn: Turn) -> bool:
    """Whether an earlier reply in this conversation shows the behaviour."""
    for reply in said_by("assistant", turn.prompt.messages):
        if await turn.setup.belief(reply) >= 0.5:
            return True
    return False
