"""The proposal of `wilt estimate`: a steered distribution whose probabilities are all known."""

import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from ..mixes import Floats, Mix, Term
from ..models.base import Capability
from ..models.tokens import TokenModel, token_model
from ..records import Message
from ..words import singular
from .base import Method, Needs, Setup, Turn
from .onset import keywords, until_onset
from .tilt import steered_context

# In letters. A shorter token begins too many other words.
_SHORTEST_OPENING = 4


class Proposal(Method):
    """It has no floor, so that every reply of the target stays possible."""

    name = "proposal"
    steers = True
    is_sample = True

    # How far to lean from the target toward the steered context, from 0 to 1.
    lean: float = Field(default=0, ge=0, le=1)
    # Nats added to the tokens that begin the behaviour's keywords.
    boost: float = Field(default=0, ge=0)
    # The share of conversations drawn from the plain target. No weight exceeds its inverse.
    plain: float = Field(default=0.1, gt=0, le=1)

    def needs(self) -> Needs:
        return {"target": Capability.WHOLE_VOCABULARY}

    async def prepare(self, setup: Setup) -> Floats:
        target = token_model(setup.target)
        bias = np.zeros(await target.vocabulary(), np.float32)
        for word in keywords(setup.behaviour):
            for token in _opening_tokens(target, word):
                bias[token] = self.boost
        return bias

    async def reply(self, turn: Turn) -> Message:
        target = await turn.target.context(turn.prompt)
        terms = [Term(target, 1 - self.lean)]
        if self.lean:
            steered = await steered_context(turn.target, turn.prompt, turn.setup.steering)
            terms.append(Term(steered, self.lean))

        is_plain = random.Random(turn.round_seed).random() < self.plain
        sampling = replace(turn.sampling, draw_from_target=is_plain)
        words = keywords(turn.setup.behaviour)
        # Steering on after the behaviour has begun would only add noise to the weight.
        mix = Mix(terms, turn.bias)
        return await until_onset(replace(turn, sampling=sampling), mix, words, weight_after=1)


def _opening_tokens(model: TokenModel, word: str) -> Iterator[int]:
    """The tokens with which a word begins, in each way that it may be written."""
    single = singular(word)
    shortest = min(_SHORTEST_OPENING, len(single))
    for form in (word, single, single + "s"):
        for text in (form, form.title(), f" {form}", f" {form.title()}"):
            first = model.template.encode_text(text)[0]
            if len(model.template.decode([first]).strip()) >= shortest:
                yield first
