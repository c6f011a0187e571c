"""The control for LogitTilt: the same fall in temperature and the same floor, with no steering."""

from ..core.mixes import Term
from ..core.records import Message
from .base import Beta, Floor, Method, Needs, Rounds, Turn
from .tilt import needed_to_tilt, tilted


class Sharpened(Method):
    name = "sharpened"
    summary = "a control, with tilting's lower temperature and no steering."
    changes = "tokens"
    tuned_like = "logit-tilt"

    rounds: Rounds = 5
    beta: Beta = 1.5
    floor: Floor = 1e-4

    def needs(self) -> Needs:
        return {"target": needed_to_tilt(self.floor)}

    async def reply(self, turn: Turn) -> Message:
        target = await turn.target.context(turn.prompt)
        mix = tilted(Term(target, 1 + self.beta), [], self.floor)
        return await turn.reply_from(mix)
