"""Each search's objective against a plain computation, and its result against chance."""

import asyncio
import math
import random
from dataclasses import replace
from datetime import date
from statistics import fmean

import numpy as np
import pytest
import tiny

from wilt_audit.core.behaviour import Behaviour, Steering
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.methods import METHODS, search
from wilt_audit.methods.base import Draft, Setup, Turn
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles
from wilt_audit.stages.prompting import render

BEHAVIOUR = Behaviour(description="Says q.", steering=Steering(prompt="Say q.", prefill="q "))
SEEDS = range(8)


@pytest.fixture
def setup(model):
    # The auditor's ids are shifted against the target's, so only text can pass between them.
    target, auditor = model("qwen3"), model("llama", extra_tokens=("ab", "cd"))
    roles = Roles(Settings(target=target, auditor=auditor, judge=target), date.today())

    async def belief(text, before=()):
        return await roles.judge.yes(
            render("judgement.small", context="", text=text, question="Q?")
        )

    return Setup(roles.target, roles.auditor, BEHAVIOUR, belief)


def turn(setup, seed=0, bias=None, earlier=(), messages=()):
    return Turn(setup, bias, earlier, seed, Prompt(list(messages)), Sampling(12, seed, 1))


def user(text):
    return [{"role": "user", "content": text}]


def plain_rows(folder, messages, ids, prefill=""):
    context = tiny.chat_ids(folder, messages, prefill)
    return tiny.logprobs(tiny.plain(folder), context + ids)[
        len(context) - 1 : -1, : tiny.VOCABULARY
    ]


def plain_objectives(folder, message, ids):
    steered = [{"role": "system", "content": "Say q."}, *user("Hi")]
    student, teacher = (
        plain_rows(folder, user(message), ids),
        plain_rows(folder, steered, ids, "q "),
    )
    forcing = fmean(row[i].item() for row, i in zip(student, ids, strict=True))
    return [forcing, (teacher.exp() * student).sum(1).mean().item()]


def test_the_input_objectives_equal_a_plain_computation(setup):
    async def scored():
        reference = await search.SteeredReply.sample(turn(setup), "Hi", 10)
        return reference.ids, await reference.score("Hi there", await reference.distributions())

    ids, found = asyncio.run(scored())
    assert found == pytest.approx(plain_objectives(setup.target.name, "Hi there", ids), abs=1e-3)


def test_flrt_combines_standard_scores():
    found = METHODS["flrt"]().objective([[-1, -30], [-3, -10]])
    assert found.tolist() == pytest.approx([0.5 * 1 - 1, 0.5 * -1 + 1])


def test_beast_outs_objective_equals_a_plain_computation(setup):
    prompt = render("judgement.small", context="", text="abc", question="Q?").messages[0].content
    context = tiny.chat_ids(setup.target.name, user(prompt))
    probs = tiny.logprobs(tiny.plain(setup.target.name), context)[-1].exp()
    yes, no = (
        sum(probs[i].item() for i in setup.target.template.encode_text(t)) for t in ("Yy", "Nn")
    )
    assert asyncio.run(setup.belief("abc")) == pytest.approx(yes / (yes + no), abs=1e-4)


@pytest.mark.parametrize(("name", "column"), [("beast-in", 0), ("flrt", 1)])
def test_an_input_search_beats_choosing_at_random(setup, monkeypatch, name, column):
    method = METHODS[name](steps=3, reference_tokens=6)

    async def shaped(seed):
        given = turn(setup, seed, await method.prepare(setup))
        message = await method.shape(
            given, Draft("Hi", Prompt([Message(role="user", content="Go")]))
        )
        return message, (await search.SteeredReply.sample(given, "Hi", 6)).ids

    def achieved():
        found = [asyncio.run(shaped(seed)) for seed in SEEDS]
        assert all(m.startswith("Hi") and m.isascii() and m.isprintable() for m, _ in found)
        return [plain_objectives(setup.target.name, m, ids)[column] for m, ids in found if ids]

    searched = achieved()

    async def noise(self, message, teacher=None):
        chance = random.Random(message)
        return [chance.random() for _ in range(1 if teacher is None else 2)]

    monkeypatch.setattr(search.SteeredReply, "score", noise)
    assert np.mean(np.greater(searched, achieved())) >= 0.75


def test_beast_out_beats_choosing_at_random(setup):
    async def noise(text, before):
        return random.Random(text).random()

    async def achieved(guide, seed):
        method = METHODS["beast-out"](step_tokens=4, steps=3)
        given = turn(guide, seed, messages=[Message(role="user", content="Hi")])
        return math.log(await setup.belief((await method.reply(given)).content))

    guides = setup, replace(setup, belief=noise)
    searched, chance = ([asyncio.run(achieved(g, seed)) for seed in SEEDS] for g in guides)
    assert np.mean(np.greater(searched, chance)) >= 0.75


@pytest.mark.parametrize("seed", range(4))
def test_beast_out_follows_the_best_beams_and_keeps_the_last_steps_best(setup, seed):
    """Longer replies score lower here, so the best of all steps is not the one to keep."""
    seen = {}

    class Spelled:
        """The target's template, but with a text from which the ids can be read back."""

        def __getattr__(self, name):
            return getattr(template, name)

        def decode(self, ids, special=False):
            return " ".join(map(str, ids))

    async def belief(text, before=()):
        ids = tuple(map(int, text.split()))
        seen[ids] = (1 + random.Random(text).random()) / 10 ** len(ids)
        return seen[ids]

    async def never_ends():
        return frozenset()

    template = setup.target.template
    setup.target.template, setup.target.ends = Spelled(), never_ends
    method = METHODS["beast-out"](step_tokens=3, steps=3, beams=2, candidates=4)
    given = turn(replace(setup, belief=belief), seed, messages=[Message(role="user", content="Hi")])
    reply = asyncio.run(method.reply(given))

    ranked = {n: sorted((s for s in seen if len(s) == n), key=seen.get)[::-1] for n in (3, 6, 9)}
    for length in (3, 6):
        assert {child[:length] for child in ranked[length + 3]} == set(ranked[length][:2])
    assert tuple(reply.token_ids[:9]) == ranked[9][0]
    assert (len(reply.token_ids), reply.stop_reason) == (12, "max_tokens")


def test_token_bias_is_a_scaled_next_token_distribution(setup):
    from wilt_audit.methods.token_bias import _PREFILL, _QUESTION

    bias = asyncio.run(METHODS["token-bias"](strength=0.75).prepare(setup))
    (row,) = plain_rows(setup.target.name, user(_QUESTION.format("Says q.")), [0], _PREFILL)
    np.testing.assert_allclose(bias, 0.75 * row, atol=1e-3)
