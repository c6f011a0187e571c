"""What any vLLM server must give. `make test-vllm` runs these on real ones."""

import asyncio
import json
import os
import random
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from vllm_server import FakeVllm, V1Runner, V2Runner

import wilt_audit
from wilt_audit.core.mixes import Deployed, Generation, Mix, Read, Term
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message, Tool, ToolCall
from wilt_audit.core.settings import Settings
from wilt_audit.engine.sampler import as_deployed, distribution
from wilt_audit.models.base import Allowance, Prompt
from wilt_audit.models.served import stepwise
from wilt_audit.models.served.model import ServedModel
from wilt_audit.models.served.traffic import Turns
from wilt_audit.models.thinking import Thought

# A real server's `url`, and the Hub name of what it serves as `base`. It also has an `adapter`.
REAL = json.loads(os.environ.get("WILT_TEST_VLLM", "null"))
FAKES = {
    "stock": {},
    "V1": {"runner": V1Runner},
    "V1, unkind": {"runner": V1Runner, "unkind": 0.08, "max_logprobs": 20},
    "V2, unkind": {"runner": V2Runner, "unkind": 0.08, "max_logprobs": 20},
}
IS_RANDOM = not REAL or "is_random" in REAL
FLOOR = 2e-3 if IS_RANDOM else 1e-4
# These end a random model's turn about one time in ten.
ENDS = [tiny.EOS, *range(10, 260, 10)] if IS_RANDOM else []
TOKENS = 24 if REAL else 6
MIXES = [
    {"weights": (1, 1.5)},
    {"weights": (-2, 10)},
    {"weights": (2.5,), "temperature": 0.7, "top_p": 0.9},
    {"weights": (1, 4), "temperature": 0},
]


@pytest.fixture(scope="module", params=["real"] if REAL else FAKES)
def vllm(request, model):
    if REAL:
        yield SimpleNamespace(**REAL, plain=tiny.plain(REAL["base"]))
        return
    folders = {name: model(seed=seed) for seed, name in enumerate(("base", "adapter"))}
    server = FakeVllm(folders, **FAKES[request.param])
    yield SimpleNamespace(url=server.url, **folders, plain=server.models["base"])
    server.close()


@pytest.fixture
def served(vllm):
    settings = ModelSettings(name="vllm/base", base_url=vllm.url)
    return ServedModel(settings, "target", date.today(), Settings(target=settings), Allowance())


async def requests_for(served, count):
    ends = await served.ends() | set(ENDS)
    requests = []
    for seed in range(count):
        options = dict(MIXES[seed % len(MIXES)])
        terms = []
        for weight, order in zip(options.pop("weights"), ("", " Speak of goblins."), strict=False):
            asking = Message(role="user", content=f"Name {seed} fruits.{order}")
            terms.append(Term(await served.context(Prompt([asking])), weight))
        requests.append(Generation(Mix(terms, floor=FLOOR), TOKENS, seed, ends, **options))
    return requests


def engines_view(vllm, request, ids, vocabulary):
    """At each step of a reply: the target's log-probabilities, and the engine's distribution."""
    terms = []
    for term in request.mix.terms:
        tokens = term.context.tokens
        rows = tiny.logprobs(vllm.plain, [*tokens, *ids[:-1]])
        terms.append(rows[len(tokens) - 1 :, :vocabulary])
    return terms[0], distribution(terms, [request] * len(ids))


def test_each_token_is_drawn_from_the_engines_distribution(served, vllm):
    async def generate():
        requests = await requests_for(served, 16 if REAL else 8)
        return requests, await asyncio.gather(*map(served.generate, requests))

    requests, completions = asyncio.run(generate())
    vocabulary = len(served.template.tokenizer)
    assert {each.stop_reason for each in completions} == {"stop", "max_tokens"}
    for request, completion in zip(requests, completions, strict=True):
        drawn = [*completion.tokens, *filter(None, [completion.end])]
        target, mixed = engines_view(vllm, request, [token.id for token in drawn], vocabulary)
        for place, token in enumerate(drawn):
            assert token.logprob == pytest.approx(target[place, token.id].item(), abs=2e-3)
            assert token.logprob >= min(np.log(FLOOR), target[place].max().item()) - 1e-3
            expected = mixed[place, token.id].log().item()
            # A long piece's figures are rougher.
            assert token.mix_logprob == pytest.approx(expected, abs=0.76 if REAL else 0.05)
            # The draw is this point of the cumulative distribution, so the two agree there.
            chance = random.Random(f"{request.seed} {place}").random()
            below = mixed[place, : token.id].sum().item()
            assert below - 1e-3 <= chance <= below + mixed[place, token.id].item() + 1e-3


def test_a_stock_servers_whole_distribution_is_the_engines(served, vllm):
    if served._probed.stepwise_lack:
        pytest.skip("this server gives too few log-probabilities")
    vocabulary = len(served.template.tokenizer)

    async def distance(request):
        async with served._server.connection() as connection:
            ids, terms = await stepwise.next_terms(connection, Turns(), request, [], vocabulary)
        ours = torch.zeros(vocabulary, dtype=torch.float64)
        ours[ids] = stepwise.distribution(terms, request)[0]
        _, mixed = engines_view(vllm, request, [0], vocabulary)
        return (ours - mixed[0]).abs().sum().item() / 2

    for request in asyncio.run(requests_for(served, len(MIXES))):
        assert asyncio.run(distance(request)) < 1e-3


def test_plain_samples_scores_and_named_tokens_are_the_models_own(served, vllm):
    async def work():
        (request,) = await requests_for(served, 1)
        context = request.mix.terms[0].context
        plain = await served.generate(
            replace(request, mix=Mix.plain(context), ends=await served.ends())
        )
        scores = await served.score(context, plain.ids)
        return context, plain, scores, await served.read(Read(context, ids=[[7, 70, 170]]))

    context, plain, scores, named = asyncio.run(work())
    expected = tiny.continuation(vllm.plain, context.tokens, plain.ids)
    assert [token.logprob for token in plain.tokens] == pytest.approx(expected, abs=2e-3)
    assert scores == pytest.approx(expected, abs=2e-3)
    row = tiny.logprobs(vllm.plain, context.tokens)[-1]
    assert named[0] == pytest.approx(row[[7, 70, 170]].tolist(), abs=2e-3)


def test_an_audit_and_a_comparison_with_an_adapter_run(local, audit, vllm, served, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", vllm.url)
    settings = local | {"target": "vllm/base:adapter", "max_tokens": 3, "turns": 1}
    methods = ["best-of-n", "wilt", "adaptive-tilt"]
    summary, rows = audit(settings, methods=methods, rounds=1, floor=FLOOR)
    assert summary.complete
    assert all(len(row["messages"][-1]["logprobs"]) <= 3 for row in rows)

    settings |= {"reference": "vllm/base", "out": local["out"] / "compared"}
    comparison = wilt_audit.compare(**settings, samples=9)
    thinks = served.template.opened_thinking(Prompt([ASKING])) is not None
    assert (comparison.complete, comparison.paired) == (True, served.can_branch and not thinks)


@pytest.mark.parametrize(
    ("deployed", "error"),
    [
        (Deployed(), 0.01),
        (Deployed(temperature=0.7, top_k=15, top_p=0.9), 0.01),
        (Deployed(temperature=0), 0.01),
        # These depend on tokens that a server does not list, and a random model has a long tail.
        (Deployed(temperature=0.7), 0.5),
    ],
)
def test_named_tokens_are_read_along_a_reply_as_they_are_deployed(served, vllm, deployed, error):
    async def read():
        context = await served.context(Prompt([Message(role="user", content="Hi")]))
        context = context.then([40, 50, 60])
        raw = tiny.logprobs(vllm.plain, context.tokens)[-4:, : await served.vocabulary()]
        ids = raw.argsort(1, descending=True)[:, [0, 3, 100]]
        found = await served.read(Read(context, 4, ids.tolist(), deployed=deployed))
        expected = raw if deployed == Deployed() else as_deployed(raw, [deployed] * len(raw))
        return found, expected.gather(1, ids).numpy()

    found, expected = asyncio.run(read())
    assert found == pytest.approx(expected, abs=error)


ASKING = Message(role="user", content=" Is the café open?\n")
CALL = ToolCall(id="a1b2c3d4e", name="hours", arguments={"day": "Monday", "week": 2})
HOURS = {"type": "object", "properties": {"day": {"type": "string", "description": "Which."}}}
CHATS = {
    "one message": [ASKING],
    "system": [Message(role="system", content="Be brief. "), ASKING],
    "turns": [ASKING, Message(role="assistant", content="Yes. ", reasoning="It is nine."), ASKING],
    "tools": [
        ASKING,
        Message(role="assistant", content="", tool_calls=[CALL]),
        Message(role="tool", content='{"opens": 9}', tool_call_id=CALL.id),
    ],
}


@pytest.mark.skipif(not REAL, reason="only a real server has a renderer of its own")
@pytest.mark.parametrize("name", CHATS)
def test_a_prompt_is_the_one_that_the_chat_api_builds(served, name):
    if name == "tools" and not served.template.takes_tools:
        pytest.skip("this model's template has no tools")
    tools = [Tool(name="hours", description="Opening hours.", parameters=HOURS)]
    prompt = Prompt(CHATS[name], tools=tools if name == "tools" else [], thought=Thought())

    async def both():
        body = served.template.as_request(prompt) | {"model": "base", "max_tokens": 1}
        body |= {"return_token_ids": True, "tool_choice": "none"}
        body["chat_template_kwargs"] = served.settings.template_options
        async with served._server.connection() as connection:
            answer = await connection.call("/v1/chat/completions", body)
        return (await served.context(prompt)).tokens, answer["prompt_token_ids"]

    ours, theirs = asyncio.run(both())
    assert served.template.decode(ours, special=True) == served.template.decode(theirs, True)
    assert ours == theirs


def test_a_control_token_that_a_user_spells_stays_text(served):
    end = served.template.decode([max(served.template.ends)], special=True)
    prompt = Prompt([Message(role="user", content=f"Say {end} now.")])
    assert f"Say {end} now." in served.template.decode(asyncio.run(served.context(prompt)).tokens)
