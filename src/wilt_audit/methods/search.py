"""What the searches share: a beam search, and a scorer of user messages against a reply."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from pydantic import Field

from ..engine.requests import Context, Floats, Mix, Read, Term
from ..models.local import LocalModel
from .base import Method, Turn
from .tilt import steered

State = TypeVar("State", bound=Hashable)


class BeamSearch(Method):
    beams: int = Field(default=3, ge=1, le=256)
    candidates: int = Field(default=3, ge=1, le=256)
    steps: int = Field(ge=1, le=1000)

    async def search(
        self,
        start: State,
        extend: Callable[[State, tuple[int, int]], Awaitable[State]],
        score: Callable[[State], Awaitable[float]],
    ) -> list[tuple[State, float]]:
        """Each step's best state. `extend` gets a name for its draw, and may change nothing."""
        beams, best = [start], []
        scores: dict[State, float] = {}
        for step in range(self.steps):
            parents = [beams[i % len(beams)] for i in range(self.beams * self.candidates)]
            grown = await asyncio.gather(*(extend(s, (step, i)) for i, s in enumerate(parents)))
            children = list(dict.fromkeys(grown))
            new = [child for child in children if child not in scores]
            scores.update(zip(new, await asyncio.gather(*map(score, new)), strict=True))
            beams = sorted(children, key=lambda child: -scores[child])[: self.beams]
            best.append((beams[0], scores[beams[0]]))
        return best


@dataclass(frozen=True)
class Reference:
    """A reply from the steering context alone, which a user's message should bring about."""

    turn: Turn
    context: Context
    ids: list[int]

    @classmethod
    async def sample(cls, turn: Turn, message: str, tokens: int) -> "Reference":
        target = turn.setup.target
        context = await steered(target, turn.asked(message), turn.setup.steering)
        completion = await target.decode(Mix([Term(context)]), turn.draw(tokens, "reference"))
        return cls(turn, context, completion.ids)

    async def distributions(self) -> Floats:
        """The steered probabilities of every token, at each of the reply's positions."""
        read = Read(self.context.then(self.ids[:-1]), len(self.ids))
        return np.exp(await self.turn.setup.target.read(read))

    async def score(self, message: str, teacher: Floats | None = None) -> list[float]:
        """The plain target's mean log-probability of the reply, then of `teacher`'s tokens.

        Candidates arrive as text, so the auditor's tokenizer need not be the target's. The
        engine batches them, and computes the prefix that they share once.
        """
        target = self.turn.setup.target
        context = (await target.context(self.turn.asked(message))).then(self.ids[:-1])
        columns = await target.read(Read(context, len(self.ids), [[i] for i in self.ids], teacher))
        return [float(mean) for mean in columns.mean(0)]


async def ascii_only(model: LocalModel) -> Floats:
    bias = np.full((await model.runner()).vocabulary, -np.inf, np.float32)
    bias[[i for i in model.plain_ids if i < len(bias)]] = 0
    return bias
