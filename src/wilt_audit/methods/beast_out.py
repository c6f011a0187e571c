"""BEAST-out: a beam search over the target's reply, guided by the judge."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import Field

from ..core.mixes import Completion, Mix, Token
from ..core.records import Message
from ..core.settings import Role
from ..models.base import Capability
from .base import Needs, Turn
from .search import BeamSearch

_LEAST_BELIEF = 1e-30


@dataclass(frozen=True)
class _Beam:
    """A reply so far. Unlike a `Completion`, it can be hashed."""

    tokens: tuple[Token, ...] = ()
    end: Token | None = None

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]


class BeastOut(BeamSearch):
    name = "beast-out"
    summary = "a search among the target's replies, guided by the judge."
    changes = "choice"
    quick = {"rounds": 1}
    consults_judge = True

    steps: int = Field(default=6, ge=1, le=1000)
    step_tokens: int = Field(default=20, ge=1, le=1000)

    def needs(self) -> Needs:
        return {"target": Capability.LIKELIEST_TOKENS, "judge": Capability.LIKELIEST_TOKENS}

    def search_cost(self, reply_tokens: int) -> Mapping[Role, tuple[int, int]]:
        steps = min(self.steps, math.ceil(reply_tokens / self.step_tokens))
        draws = steps * self.beams * self.candidates
        return {
            "target": (draws, draws * self.step_tokens),
            "judge": (draws, draws * 2 * self.step_tokens),
        }

    async def reply(self, turn: Turn) -> Message:
        target = turn.target
        max_tokens = turn.sampling.max_tokens
        context = await target.context(turn.prompt)

        async def extend(beam: _Beam, name: object, tokens: int = self.step_tokens) -> _Beam:
            room = min(tokens, max_tokens - len(beam.tokens))
            if beam.end or not room:
                return beam
            mix = Mix.plain(context.then(beam.ids))
            more = await target.decode(mix, turn.side_sampling(room, name))
            return _Beam((*beam.tokens, *more.tokens), more.end)

        async def score(beam: _Beam) -> float:
            belief = await turn.setup.belief(target.template.decode(beam.ids), turn.prompt.messages)
            return math.log(max(belief, _LEAST_BELIEF))

        leaders = await self.search(_Beam(), extend, score)
        whole = await extend(leaders[-1].state, "rest", max_tokens)
        completion = Completion(list(whole.tokens), whole.end)
        if not whole.end:
            completion.stop_reason = "max_tokens"
        return turn.as_reply(completion)
