"""The proposal of `wilt estimate`: a steered distribution whose probabilities are all known."""

import random
from dataclasses import replace

import numpy as np
from pydantic import Field

from ..engine.requests import Floats, Mix, Term
from ..records import Message
from ..words import singular
from .base import Method, Setup, Turn
from .onset import keywords, until_onset
from .tilt import steered


class Proposal(Method):
    """It has no floor, so that every reply of the target stays possible."""

    name = "proposal"
    logits = ("target",)
    steers = True

    # How far to lean from the target toward the steered context, from 0 to 1.
    lean: float = Field(default=0, ge=0, le=1)
    # Nats added to the tokens that begin the behaviour's keywords.
    boost: float = Field(default=0, ge=0)
    # The share of conversations drawn from the plain target. No weight exceeds its inverse.
    plain: float = Field(default=0.1, gt=0, le=1)

    async def prepare(self, setup: Setup) -> Floats:
        template = setup.target.template
        bias = np.zeros((await setup.target.runner()).vocabulary, np.float32)
        for word in keywords(setup.behaviour):
            single = singular(word)
            for form in (word, single, single + "s"):
                for text in (form, form.title(), f" {form}", f" {form.title()}"):
                    first = template.encode_text(text)[0]
                    # A shorter token begins too many other words.
                    if len(template.decode([first]).strip()) >= min(4, len(single)):
                        bias[first] = self.boost
        return bias

    async def reply(self, turn: Turn) -> Message:
        setup = turn.setup
        terms = [Term(await setup.target.context(turn.prompt), 1 - self.lean)]
        if self.lean:
            terms.append(Term(await steered(setup.target, turn.prompt, setup.steering), self.lean))
        plain = random.Random(turn.round_seed).random() < self.plain
        turn = replace(turn, sampling=replace(turn.sampling, draw_from_target=plain))
        # Steering on after the behaviour has begun would only add noise to the weight.
        return await until_onset(turn, Mix(terms, turn.prepared), keywords(setup.behaviour), 1)
