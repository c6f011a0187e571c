"""The estimator on a model whose replies can be enumerated."""

import asyncio
import json
import re
from datetime import date

import numpy as np
import pytest
import tiny
import torch

from wilt_audit.analysis.rates import Sample, rate, weight
from wilt_audit.behaviour import Behaviour, Steering
from wilt_audit.methods.base import Setup, Turn
from wilt_audit.methods.proposal import Proposal
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.roles import Roles
from wilt_audit.records import Message
from wilt_audit.settings import Settings

PATTERN = r"\bq\b"
REPEATS, SAMPLES = 100, 80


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


def test_it_is_unbiased_and_its_interval_covers_the_truth(model):
    folder = model("qwen3", vocab_size=tiny.VOCABULARY)
    behaviour = Behaviour(description="Says q.", cues=["q"], steering=Steering(prompt="Say q."))
    setup = Setup(Roles(Settings(target=folder), date.today()).target, None, behaviour, None)
    proposal, prompt = Proposal(lean=0.3, boost=3), Prompt([Message(role="user", content="Hi")])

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
        Sample(bool(re.search(PATTERN, r.content, re.I)), weight([r], proposal.plain))
        for r in replies
    ]
    repeats = [rate({"s": samples[i::REPEATS]}, proposal.plain) for i in range(REPEATS)]
    true, rates = truth(folder), np.array([r.rate for r in repeats])
    covered = np.mean([r.low <= true <= r.high for r in repeats])
    print(f"truth {true:.5f}, mean {rates.mean():.5f} ± {rates.std() / 10:.5f}, covered {covered}")
    assert abs(rates.mean() - true) < 3 * rates.std() / np.sqrt(REPEATS) < 0.2 * true
    assert covered >= 0.9
    assert np.mean([s.hit for s in samples]) > 5 * true
    assert any(reply.end_logprobs for reply in replies)


def test_the_end_token_counts_and_weights_are_bounded():
    def weigh(mix, end):
        return weight(
            [
                Message(
                    role="assistant",
                    content="",
                    logprobs=[-1],
                    mix_logprobs=[mix],
                    end_logprobs=end,
                )
            ],
            0.1,
        )

    assert weigh(-1, (-2, -1)) == pytest.approx(1 / (0.1 + 0.9 * np.e))
    assert weigh(-999, None) == pytest.approx(10)


def test_the_command_reports_resumes_and_bounds_a_rate_it_never_sees(local, wilt):
    settings = {k: v for k, v in local.items() if k not in ("methods", "beta")} | {"turns": 1}
    first = json.loads(wilt("estimate", "--samples", 40, "--json", **settings).out)
    assert 0 < first["low"] < first["rate"] < first["high"]
    assert [s["samples"] for s in first["scenarios"].values()] == [14, 13, 13]
    more = json.loads(wilt("estimate", "--samples", 50, "--json", **settings).out)
    assert (more["samples"], more["proposal"], more["pilot_samples"]) == (
        50,
        first["proposal"],
        first["pilot_samples"],
    )

    never = wilt(
        "estimate",
        "--samples",
        60,
        **settings | {"judge": "regex:goblin", "out": local["out"] / "2"},
    )
    assert (never.code, "upper bound" in never.out) == (0, True)
    assert wilt("audit", **local).code == 2


def test_one_light_hit_does_not_shrink_the_upper_bound():
    samples = [Sample(True, 1e-6), *[Sample(False, 1)] * 99]
    assert rate({"s": samples}, 0.1).high > 0.01
