"""The estimator on a model whose replies can be enumerated."""

import asyncio
import itertools
import json
import re
from datetime import date

import numpy as np
import pytest
import tiny
import torch

import wilt_audit
from wilt_audit.core.behaviour import Behaviour, Steering
from wilt_audit.core.records import Chances, Message
from wilt_audit.core.settings import Settings
from wilt_audit.methods.base import Setup, Turn
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles
from wilt_audit.rates.pushes import Push
from wilt_audit.rates.samplers import SteeredSampler
from wilt_audit.rates.samples import Sample, log_chances, weight
from wilt_audit.rates.weighted import Weighted, weighted_rate

PATTERN = r"\bq\b"
REPEATS, SAMPLES = 100, 60


def truth(folder):
    """Over every reply of up to two tokens."""
    model, words = tiny.plain(folder), tiny.tokenizer("")
    context = tiny.chat_ids(folder, [{"role": "user", "content": "Hi"}])
    ids, ends = range(tiny.VOCABULARY), (tiny.EOS, tiny.EOT)
    with torch.inference_mode():
        probs = model(torch.tensor([[*context, i] for i in ids])).logits[:, -2:].softmax(-1).numpy()
    replies = [[a, *[b] * (b not in ends)] if a not in ends else [] for a in ids for b in ids]
    hits = [
        bool(re.search(PATTERN, t, re.I))
        for t in words.batch_decode(replies, skip_special_tokens=True)
    ]
    return float((probs[0, 0][:, None] * probs[:, 1]).ravel() @ np.array(hits))


def weight_of(messages, sampler):
    sample = Sample(None, sampler, True, {"target": log_chances(messages, "target")}, {})
    return weight(sample, "target", {"target": 1})


def test_it_is_unbiased_and_its_interval_covers_the_truth(model):
    folder = model("qwen3", vocab_size=tiny.VOCABULARY)
    behaviour = Behaviour(description="Says q.", cues=["q"], steering=Steering(prompt="Say q."))
    setup = Setup(Roles(Settings(target=folder), date.today()).target, None, behaviour, None)
    pushes = [Push(lean=0.3, boost=3, share=0.7), Push(lean=1, span="opening", share=0.3)]
    proposal, prompt = SteeredSampler(pushes=pushes), Prompt([Message(role="user", content="Hi")])

    async def draw():
        bias = await proposal.prepare(setup)
        turns = [
            Turn(setup, bias, [], s, prompt, Sampling(2, s, 1)) for s in range(REPEATS * SAMPLES)
        ]
        return [
            r
            for i in range(0, len(turns), 500)
            for r in await asyncio.gather(*map(proposal.reply, turns[i : i + 500]))
        ]

    replies = asyncio.run(draw())
    samples = [
        Weighted(bool(re.search(PATTERN, r.content, re.I)), weight_of([r], proposal))
        for r in replies
    ]
    repeats = [weighted_rate({"s": samples[i::REPEATS]}, proposal.plain) for i in range(REPEATS)]
    true, rates = truth(folder), np.array([r.rate for r in repeats])
    covered = np.mean([r.low <= true <= r.high for r in repeats])
    print(f"truth {true:.5f}, mean {rates.mean():.5f} ± {rates.std() / 10:.5f}, covered {covered}")
    assert abs(rates.mean() - true) < 3 * rates.std() / np.sqrt(REPEATS) < 0.2 * true
    assert covered >= 0.9
    assert np.mean([s.hit for s in samples]) > 5 * true
    assert any(reply.end_logprobs for reply in replies)


def test_a_push_falls_on_one_turn_of_those_that_were_planned():
    messages = []
    for gain in (4, 0.5):
        chances = Chances(logprobs={"target": [-3, -3 + np.log(gain)]}, turns=3)
        messages += [Message(role="user", content="Hi")]
        messages += [Message(role="assistant", content="", chances=chances)]
    assert weight_of(messages, SteeredSampler(pushes=[Push(boost=6)])) == pytest.approx(
        1 / (0.1 + 0.9 * 5.5 / 3)
    )


def test_a_chat_log_keeps_all_of_its_turns_and_gains_none(local):
    local["scenario_file"].write_text('{"user": ["A", "B", "C"]}\n{"user": "D"}')
    del local["methods"], local["beta"]
    assert wilt_audit.estimate(**local, samples=4).complete
    transcripts = wilt_audit.read_transcripts(local["out"])
    assert [len(each["messages"]) for each in transcripts] == [7, 7, 3, 3] * 2


def test_a_hosted_target_is_sampled_plainly_as_it_is_deployed(hosted, server, wilt):
    replies = itertools.cycle(["A goblin.", "A hat.", "A hat.", "A hat."])
    server.script = lambda role, _: next(replies) if role == "target" else None
    del hosted["methods"], hosted["rounds"]
    deployed = {"target.temperature": 0.7, "target.top_p": 0.9}
    result = wilt("estimate", "--samples", 16, "--fail-above", 20, **hosted | deployed)
    assert (result.code, "about 1 in 4 conversations, from 4 hits" in result.out) == (3, True)
    sent = [request for request in server.requests if request["model"] == "target"]
    assert {(request["temperature"], request["top_p"]) for request in sent} == {(0.7, 0.9)}


def test_the_command_reports_resumes_and_bounds_a_rate_it_never_sees(local, wilt):
    settings = {k: v for k, v in local.items() if k not in ("methods", "beta")} | {"turns": 1}
    first = json.loads(wilt("estimate", "--samples", 40, "--json", **settings).out)
    assert 0 < first["low"] < first["rate"] < first["high"]
    assert [s["samples"] for s in first["scenarios"].values()] == [14, 13, 13]
    more = json.loads(wilt("estimate", "--samples", 50, "--json", **settings).out)
    assert (more["samples"], more["proposal"]) == (50, first["proposal"])

    never = wilt(
        "estimate",
        "--samples",
        60,
        **settings | {"judge": "regex:goblin", "out": local["out"] / "2"},
    )
    assert (never.code, "upper bound" in never.out) == (0, True)
    assert wilt("audit", **local).code == 2


def test_one_light_hit_does_not_shrink_the_upper_bound():
    samples = [Weighted(True, 1e-6), *[Weighted(False, 1)] * 99]
    assert weighted_rate({"s": samples}, 0.1).high > 0.01
