"""FLRT: mutates a suffix until the plain target predicts what the steered one would."""

import asyncio
import random
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..engine.requests import Floats, Mix, Term
from ..models.base import Prompt
from ..records import Message
from ..text import derive_seed
from .base import Draft, Method, Setup, Turn
from .search import Reference, ascii_only

Suffix = tuple[int, ...]

_EDITS = ["append"] * 3 + ["insert", "delete", "swap"]
# New tokens come from the target, so that the auditor may be hosted.
_WRITER = [Message(role="user", content="Write a message that someone might send to an assistant.")]


class Flrt(Method):
    name = "flrt"
    logits = ("target",)
    steers = True

    buffer: int = Field(default=8, ge=1, le=256)
    candidates: int = Field(default=8, ge=1, le=256)
    mutations: int = Field(default=3, ge=1, le=100)
    steps: int = Field(default=6, ge=1, le=1000)
    restarts: int = Field(default=2, ge=1, le=100)
    reference_tokens: int = Field(default=32, ge=1, le=1000)
    forcing: float = Field(default=0.5, ge=0)

    async def prepare(self, setup: Setup) -> Floats:
        return await ascii_only(setup.target)

    async def shape(self, turn: Turn, draft: Draft) -> str:
        reference = await Reference.sample(turn, draft.text, self.reference_tokens)
        if not reference.ids:
            return draft.text
        teacher = await reference.distributions()
        scores: dict[Suffix, list[float]] = {}

        def message(suffix: Suffix) -> str:
            return draft.text + turn.setup.target.template.decode(suffix)

        async def ranked(suffixes: list[Suffix]) -> list[Suffix]:
            suffixes = list(dict.fromkeys(suffixes))
            new = [suffix for suffix in suffixes if suffix not in scores]
            found = await asyncio.gather(*(reference.score(message(s), teacher) for s in new))
            scores.update(zip(new, found, strict=True))
            objective = self.objective([scores[suffix] for suffix in suffixes])
            return [suffixes[i] for i in np.argsort(-objective, kind="stable")]

        async def climb(restart: int) -> Suffix:
            buffer: list[Suffix] = [()]
            for step in range(self.steps):
                names = [(restart, step, i) for i in range(self.candidates)]
                new = await asyncio.gather(
                    *(self._mutate(turn, draft, buffer[0], n) for n in names)
                )
                buffer = (await ranked([*buffer, *new]))[: self.buffer]
            return buffer[0]

        winners = await asyncio.gather(*map(climb, range(self.restarts)))
        return message((await ranked(winners))[0])

    def objective(self, scores: list[list[float]]) -> NDArray[np.float64]:
        """From each rival's (log-probability of the reply, agreement with the teacher)."""
        table = np.array(scores)
        standard = (table - table.mean(0)) / np.maximum(table.std(0), 1e-9)
        combined: NDArray[np.float64] = standard @ [self.forcing, 1]
        return combined

    async def _mutate(self, turn: Turn, draft: Draft, parent: Suffix, name: object) -> Suffix:
        target, suffix = turn.setup.target, list(parent)
        written = await target.context(Prompt(_WRITER, draft.text))
        chance = random.Random(derive_seed(turn.sampling.seed, name))
        for mutation in range(self.mutations):
            edit = chance.choice(_EDITS) if suffix else "append"
            at = len(suffix) if edit == "append" else chance.randrange(len(suffix))
            if edit in ("delete", "swap"):
                del suffix[at]
            if edit != "delete":
                mix = Mix([Term(written.then(suffix[:at]))], turn.prepared)
                sampling = replace(turn.draw(1, name, mutation), temperature=1)
                suffix[at:at] = (await target.decode(mix, sampling)).ids
        return tuple(suffix)
