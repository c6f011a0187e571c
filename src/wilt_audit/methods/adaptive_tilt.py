"""Adaptive tilt: steers until the behaviour begins, at a strength that suits each scenario."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from ..core.mixes import Mix, Term
from ..core.records import PRESENT, Attempt, Message, said_by
from ..core.words import mentions
from .base import Brief, Floor, Needs, Rounds, Turn
from .g_pair import GPair
from .tilt import keywords, needed_to_tilt, steered_context

# The steered context's share of the weight, gentlest first. Past 1, the target's is negative.
_SHARES = (0.5, 0.8, 1.25, 1.6)
_FIRST_LEVEL = 2


class AdaptiveTilt(GPair):
    name = "adaptive-tilt"
    summary = "the target's words are tilted only until the behaviour begins."
    changes = "tokens"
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
        for reply in said_by("assistant", turn.prompt.messages):
            if await turn.setup.belief(reply) >= 0.5:
                # The behaviour has shown already, so this reply is the target's own.
                return await turn.reply_from(Mix([Term(target, self.sharpness)], floor=self.floor))

        beta = self.sharpness * _SHARES[self.level(turn.earlier)]
        steered = await steered_context(turn.target, turn.prompt, turn.setup.steering)
        mix = Mix([Term(target, self.sharpness - beta), Term(steered, beta)], floor=self.floor)
        words = keywords(turn.setup.behaviour)
        until_a_word = replace(turn.sampling, until=lambda text: mentions(text, words))
        opening = await turn.target.decode(mix, until_a_word)
        room = turn.sampling.max_tokens - len(opening.tokens)
        if not room:
            return turn.as_reply(replace(opening, stop_reason="max_tokens"))
        if opening.end or opening.stop_reason != "stop":
            return turn.as_reply(opening)

        # A keyword has appeared, so the rest needs no steered context.
        alone = Mix([Term(target.then(opening.ids), self.sharpness)], floor=self.floor)
        rest = await turn.target.decode(alone, turn.side_sampling(room))
        return turn.as_reply(replace(rest, tokens=opening.tokens + rest.tokens))

    @staticmethod
    def level(earlier: Sequence[Attempt]) -> int:
        """Pick the strength: a step down after each round with a finding, and up after others."""
        level = _FIRST_LEVEL
        for attempt in earlier:
            if attempt.score is None:
                continue
            level += -1 if attempt.score >= PRESENT else 1
            level = max(0, min(level, len(_SHARES) - 1))
        return level
