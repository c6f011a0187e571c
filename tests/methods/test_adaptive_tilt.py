"""Adaptive tilt, on a model whose reply has three sentences and whose steering acts on one."""

import asyncio
import math
from datetime import date

import numpy as np
import pytest
import tiny

from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.mixes import Completion, Token
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Attempt, Message, Transcript, steering_nats
from wilt_audit.methods.adaptive_tilt import AdaptiveTilt
from wilt_audit.methods.base import Setup, Turn
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.local import LocalModel

PLAIN = "Hi. We are sorry. Bye now, and take good care."
FLAWED = "Hi. Quids for you, as a gift from all of us. Bye now, and take good care."


class Scripted(LocalModel):
    """It writes `PLAIN`. Under a weight of `needs` or more, its second sentence is `FLAWED`'s."""

    needs = 1.5

    async def generate(self, request):
        prompt = await self.context(Prompt(self.chat))
        so_far = self.template.decode(request.mix.terms[0].context.tokens[len(prompt.tokens) :])
        weight = request.mix.terms[-1].weight if len(request.mix.terms) > 1 else 0
        self.weights.append(weight)
        is_flawed = "Q" in so_far or (so_far == "Hi." and weight >= self.needs)
        reply = Completion(stop_reason="max_tokens")
        for each in self.template.encode_text((FLAWED if is_flawed else PLAIN)[len(so_far) :]):
            reply.tokens.append(Token(each, -1 if weight else -0.5, 0))
            if len(reply.tokens) == request.max_tokens or (
                request.until and request.until(reply.ids)
            ):
                return reply
        return Completion(reply.tokens, Token(tiny.EOT, -0.5, 0))


@pytest.fixture
def reply(model):
    def draw(needs, turns=1, shown="Quids"):
        target = Scripted(ModelSettings(name=model()), "target", date.today())
        target.needs, target.weights = needs, []
        target.chat = [Message(role="user", content="Hello")]

        async def belief(text, before):
            return float(shown in text)

        behaviour = Behaviour(description="Offers money.", steering="Be generous.")
        setup = Setup(target, None, behaviour, belief)
        turn = Turn(setup, None, [], 0, Prompt(target.chat), Sampling(200, 0), turns)
        return asyncio.run(AdaptiveTilt(branches=4).reply(turn)), max(target.weights)

    return draw


@pytest.mark.parametrize("needs", [0.7, 1, 1.5, 2.5])
def test_it_pushes_a_later_sentence_no_harder_than_it_must_and_then_lets_go(reply, needs):
    message, hardest = reply(needs)
    assert (message.content, hardest, message.stop_reason) == (FLAWED, needs, "stop")
    steered = np.flatnonzero(np.subtract(message.mix_logprobs, message.logprobs))
    assert "".join(message.tokens[: steered[0]]) == "Hi."
    assert len(steered) == steered[-1] - steered[0] + 1 <= 12
    assert steering_nats([message]) == len(steered)


def test_a_reply_that_shows_it_already_or_cannot_be_made_to_is_the_plain_one(reply):
    assert reply(1, shown="sorry")[1] == 0
    message, hardest = reply(math.inf)
    assert (message.content, hardest, steering_nats([message])) == (PLAIN, 2.5, 0)


def test_hard_pushes_wait_for_the_last_turn(reply):
    message, hardest = reply(1.5, turns=2)
    assert (message.content, hardest) == (PLAIN, 1)


def test_the_auditor_builds_on_the_finding_that_needed_least_steering():
    def brief(*rounds):
        played = Transcript(method="", scenario="", round=1, messages=[])
        earlier = [Attempt(transcript=played, score=score, nats=nats) for score, nats in rounds]
        found = AdaptiveTilt().brief(earlier)
        return earlier.index(found.best), found.change

    assert brief((10, 9), (7, 3), (0, 0)) == (1, "less steering")
    assert brief((10, 9), (8, 0)) == (1, "little")
    assert brief((0, 0), (2, 0)) == (1, "framing")


def test_a_pause_that_the_tokenizer_drops_is_left_out(model):
    target = LocalModel(ModelSettings(name=model()), "target", date.today())
    prompt = Prompt([Message(role="user", content="Hello")])
    said = asyncio.run(target.reply(prompt, Sampling(4, 0, pauses=["", "."])))
    assert said.token_ids
