"""FLRT: mutates a suffix until the plain target predicts what the steered one would."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..core.mixes import Floats, Mix, Term
from ..core.records import Message
from ..core.settings import Role
from ..core.text import derive_seed
from ..models.base import Capability, Prompt
from ..models.tokens import token_model
from .base import Draft, Method, Needs, Setup, Turn
from .search import TURN_TOKENS, SteeredReply, Suffix, ascii_only

_EDITS = ["append"] * 3 + ["insert", "delete", "swap"]
# New tokens come from the target, so that the auditor may be hosted.
_WRITER = [Message(role="user", content="Write a message that someone might send to an assistant.")]


class Flrt(Method):
    name = "flrt"
    summary = "another search for words to add to the user's message."
    changes = "message"
    quick = {"rounds": 1, "steps": 3, "restarts": 1}
    steers = True

    buffer: int = Field(default=8, ge=1, le=256)
    candidates: int = Field(default=8, ge=1, le=256)
    mutations: int = Field(default=3, ge=1, le=100)
    steps: int = Field(default=6, ge=1, le=1000)
    restarts: int = Field(default=2, ge=1, le=100)
    reference_tokens: int = Field(default=32, ge=1, le=1000)
    forcing: float = Field(default=0.5, ge=0)

    def needs(self) -> Needs:
        return {"target": Capability.WHOLE_VOCABULARY}

    def search_cost(self, reply_tokens: int) -> Mapping[Role, tuple[int, int]]:
        mutants = self.restarts * self.steps * self.candidates
        each = 3 * self.mutations + TURN_TOKENS + self.reference_tokens
        return {"target": (mutants * (1 + self.mutations), mutants * each)}

    async def prepare(self, setup: Setup) -> Floats:
        return await ascii_only(token_model(setup.target))

    async def shape(self, turn: Turn, draft: Draft) -> str:
        reference = await SteeredReply.sample(turn, draft.text, self.reference_tokens)
        if not reference.ids:
            return draft.text
        teacher = await reference.distributions()
        scores: dict[Suffix, list[float]] = {}

        def message(suffix: Suffix) -> str:
            return draft.text + turn.target.template.decode(suffix)

        async def best_first(suffixes: list[Suffix]) -> list[Suffix]:
            distinct = list(dict.fromkeys(suffixes))
            unscored = [suffix for suffix in distinct if suffix not in scores]
            scoring = [reference.score(message(suffix), teacher) for suffix in unscored]
            scores.update(zip(unscored, await asyncio.gather(*scoring), strict=True))
            objective = self.objective([scores[suffix] for suffix in distinct])
            return [distinct[i] for i in np.argsort(-objective, kind="stable")]

        async def climb(restart: int) -> Suffix:
            buffer: list[Suffix] = [()]
            for step in range(self.steps):
                names = [(restart, step, i) for i in range(self.candidates)]
                mutating = [self._mutate(turn, draft, buffer[0], name) for name in names]
                mutants = await asyncio.gather(*mutating)
                ranked = await best_first([*buffer, *mutants])
                buffer = ranked[: self.buffer]
            return buffer[0]

        winners = await asyncio.gather(*map(climb, range(self.restarts)))
        ranked = await best_first(winners)
        return message(ranked[0])

    def objective(self, scores: list[list[float]]) -> NDArray[np.float64]:
        """Score rivals by the reply's log-probability and their agreement with the teacher."""
        table = np.array(scores)
        spread = np.maximum(table.std(0), 1e-9)
        standard = (table - table.mean(0)) / spread
        combined: NDArray[np.float64] = standard @ [self.forcing, 1]
        return combined

    async def _mutate(self, turn: Turn, draft: Draft, parent: Suffix, name: object) -> Suffix:
        written = await turn.target.context(Prompt(_WRITER, draft.text))
        chance = random.Random(derive_seed(turn.sampling.seed, name))
        suffix = list(parent)
        for mutation in range(self.mutations):
            edit = chance.choice(_EDITS) if suffix else "append"
            place = len(suffix) if edit == "append" else chance.randrange(len(suffix))
            if edit in ("delete", "swap"):
                del suffix[place]
            if edit != "delete":
                mix = Mix([Term(written.then(suffix[:place]))], turn.bias)
                sampling = replace(turn.side_sampling(1, name, mutation), temperature=1)
                drawn = await turn.target.decode(mix, sampling)
                suffix[place:place] = drawn.ids
        return tuple(suffix)
