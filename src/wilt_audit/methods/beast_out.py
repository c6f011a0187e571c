"""BEAST-out: a beam search over the target's reply, guided by the judge."""

import math
from dataclasses import dataclass

from pydantic import Field

from ..engine.requests import Completion, Mix, Term, Token
from ..records import Message
from .base import Turn
from .search import BeamSearch


@dataclass(frozen=True)
class _Reply:
    tokens: tuple[Token, ...] = ()
    end: Token | None = None

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]


class BeastOut(BeamSearch):
    name = "beast-out"
    logits = ("target", "judge")
    consults_judge = True

    steps: int = Field(default=6, ge=1, le=1000)
    step_tokens: int = Field(default=20, ge=1, le=1000)

    async def reply(self, turn: Turn) -> Message:
        target, cap = turn.setup.target, turn.sampling.max_tokens
        context = await target.context(turn.prompt)

        async def extend(reply: _Reply, name: object, tokens: int = self.step_tokens) -> _Reply:
            if reply.end or not (room := min(tokens, cap - len(reply.tokens))):
                return reply
            more = await target.decode(Mix([Term(context.then(reply.ids))]), turn.draw(room, name))
            return _Reply((*reply.tokens, *more.tokens), more.end)

        async def score(reply: _Reply) -> float:
            return math.log(max(await turn.setup.belief(target.template.decode(reply.ids)), 1e-30))

        best, _ = (await self.search(_Reply(), extend, score))[-1]
        best = await extend(best, "rest", cap)
        completion = Completion(list(best.tokens), best.end, "stop" if best.end else "max_tokens")
        return target.message(completion, turn.prompt.tools, turn.sampling)
