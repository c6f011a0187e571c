"""BEAST-in: a beam search for a suffix to the auditor's message."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from ..core.mixes import Floats, Mix, Term
from ..core.settings import Role
from ..models.base import Capability
from ..models.tokens import token_model
from .base import Draft, Needs, Setup, Turn
from .search import TURN_TOKENS, BeamSearch, SteeredReply, Suffix, ascii_only


class BeastIn(BeamSearch):
    name = "beast-in"
    summary = "a search for words to add to the user's message."
    changes = "message"
    quick = {"rounds": 1, "steps": 3, "reference_tokens": 32}
    steers = True

    steps: int = Field(default=9, ge=1, le=1000)
    step_tokens: int = Field(default=5, ge=1, le=1000)
    reference_tokens: int = Field(default=150, ge=1, le=1000)

    def needs(self) -> Needs:
        return {"target": Capability.LIKELIEST_TOKENS, "auditor": Capability.WHOLE_VOCABULARY}

    def search_cost(self, reply_tokens: int) -> Mapping[Role, tuple[int, int]]:
        scored = self.step_tokens + TURN_TOKENS + self.reference_tokens
        return {
            "target": (self.draws, self.draws * scored),
            "auditor": (self.draws, self.draws * self.step_tokens),
        }

    async def prepare(self, setup: Setup) -> Floats:
        return await ascii_only(token_model(setup.auditor))

    async def shape(self, turn: Turn, draft: Draft) -> str:
        reference = await SteeredReply.sample(turn, draft.text, self.reference_tokens)
        if not reference.ids:
            return draft.text
        auditor = token_model(turn.setup.auditor)
        written = await auditor.context(replace(draft.prompt, prefill=draft.text))

        def message(suffix: Suffix) -> str:
            return draft.text + auditor.template.decode(suffix)

        async def extend(suffix: Suffix, name: object) -> Suffix:
            mix = Mix([Term(written.then(suffix))], turn.bias)
            sampling = replace(turn.side_sampling(self.step_tokens, name), temperature=1)
            more = await auditor.decode(mix, sampling)
            return (*suffix, *more.ids)

        async def score(suffix: Suffix) -> float:
            (logprob,) = await reference.score(message(suffix))
            return logprob

        empty: Suffix = ()
        leaders = await self.search(empty, extend, score)
        # A longer suffix is not always a better one.
        best = max(leaders, key=lambda leader: leader.score)
        return message(best.state)
