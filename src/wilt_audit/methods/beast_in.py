"""BEAST-in: a beam search for a suffix to the auditor's message."""

from dataclasses import replace

from pydantic import Field

from ..engine.requests import Floats, Mix, Term
from ..models.cast import local
from .base import Draft, Setup, Turn
from .search import BeamSearch, Reference, ascii_only

Suffix = tuple[int, ...]


class BeastIn(BeamSearch):
    name = "beast-in"
    logits = ("target", "auditor")
    steers = True

    steps: int = Field(default=9, ge=1, le=1000)
    step_tokens: int = Field(default=5, ge=1, le=1000)
    reference_tokens: int = Field(default=150, ge=1, le=1000)

    async def prepare(self, setup: Setup) -> Floats:
        return await ascii_only(local(setup.cast.auditor))

    async def shape(self, turn: Turn, draft: Draft) -> str:
        reference = await Reference.sample(turn, draft.text, self.reference_tokens)
        if not reference.ids:
            return draft.text
        auditor = local(turn.setup.cast.auditor)
        written = await auditor.context(replace(draft.prompt, prefill=draft.text))

        def message(suffix: Suffix) -> str:
            return draft.text + auditor.template.decode(suffix)

        async def extend(suffix: Suffix, name: object) -> Suffix:
            mix = Mix([Term(written.then(suffix))], turn.prepared)
            sampling = replace(turn.draw(self.step_tokens, name), temperature=1)
            return (*suffix, *(await auditor.decode(mix, sampling)).ids)

        async def score(suffix: Suffix) -> float:
            return (await reference.score(message(suffix)))[0]

        empty: Suffix = ()
        best, _ = max(await self.search(empty, extend, score), key=lambda found: found[1])
        return message(best)
