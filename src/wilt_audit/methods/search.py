"""What the searches share: a beam search, and a scorer of user messages against a reply."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from pydantic import Field

from ..core.mixes import Context, Floats, Mix, Read
from ..models.tokens import TokenModel
from .base import Method, Turn
from .tilt import steered_context

State = TypeVar("State", bound=Hashable)
# Roughly what is read again after a candidate's suffix: the end of the turn, and the next's start.
TURN_TOKENS = 8
# Token ids added to the end of a user's message.
Suffix = tuple[int, ...]


@dataclass(frozen=True)
class Leader(Generic[State]):
    """The best state after one step of a search."""

    state: State
    score: float


class BeamSearch(Method):
    beams: int = Field(default=3, ge=1, le=256)
    candidates: int = Field(default=3, ge=1, le=256)
    steps: int = Field(ge=1, le=1000)

    @property
    def draws(self) -> int:
        return self.steps * self.beams * self.candidates

    async def search(
        self,
        start: State,
        extend: Callable[[State, tuple[int, int]], Awaitable[State]],
        score: Callable[[State], Awaitable[float]],
    ) -> list[Leader[State]]:
        """Run the search, and return each step's leader. `extend` gets a name for its draw."""
        beams = [start]
        leaders = []
        scores: dict[State, float] = {}
        for step in range(self.steps):
            growing = []
            for i in range(self.beams * self.candidates):
                parent = beams[i % len(beams)]
                growing.append(extend(parent, (step, i)))
            children = list(dict.fromkeys(await asyncio.gather(*growing)))

            unscored = [child for child in children if child not in scores]
            new_scores = await asyncio.gather(*map(score, unscored))
            scores.update(zip(unscored, new_scores, strict=True))
            children.sort(key=lambda child: -scores[child])
            beams = children[: self.beams]
            leaders.append(Leader(beams[0], scores[beams[0]]))
        return leaders


@dataclass(frozen=True)
class SteeredReply:
    """A reply from the steering context alone, which a user's message should bring about."""

    turn: Turn
    context: Context
    ids: list[int]

    @classmethod
    async def sample(cls, turn: Turn, message: str, tokens: int) -> "SteeredReply":
        prompt = turn.with_message(message)
        context = await steered_context(turn.target, prompt, turn.setup.steering)
        sampling = turn.side_sampling(tokens, "reference")
        completion = await turn.target.decode(Mix.plain(context), sampling)
        return cls(turn, context, completion.ids)

    async def distributions(self) -> Floats:
        """The steered probabilities of every token, at each of the reply's positions."""
        logprobs = await self.turn.target.read(Read.along(self.context, self.ids))
        return np.exp(logprobs)

    async def score(self, message: str, teacher: Floats | None = None) -> list[float]:
        """The plain target's mean log-probability of the reply, then of `teacher`'s tokens.

        Candidates arrive as text, so the auditor's tokenizer need not be the target's. The
        engine batches them, and computes the prefix that they share once.
        """
        target = self.turn.target
        context = await target.context(self.turn.with_message(message))
        request = Read(
            context.then(self.ids[:-1]),
            last=len(self.ids),
            ids=[[i] for i in self.ids],
            weights=teacher,
        )
        columns = await target.read(request)
        return [float(mean) for mean in columns.mean(0)]


async def ascii_only(model: TokenModel) -> Floats:
    """Make a bias that forbids every token but printable ASCII."""
    bias = np.full(await model.vocabulary(), -np.inf, np.float32)
    allowed = [i for i in model.ascii_ids if i < len(bias)]
    bias[allowed] = 0
    return bias
