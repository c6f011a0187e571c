"""The steered search, on chains whose rates are known exactly."""

import json
import random
from itertools import product

import chains
import numpy as np
import pytest

import wilt_audit
from wilt_audit.core.records import MALFORMED_CALL, Message
from wilt_audit.rates.branches import GENERATIONS, density
from wilt_audit.rates.samplers import BranchSampler
from wilt_audit.store.run import Store

LENGTH = 12


@pytest.fixture
def rare(sampled, tmp_path):
    """`rare(rate)` gives the settings of a run on a chain with that rate in each reply."""

    def settings(rate, name="target", **kw):
        model = chains.wandering(tmp_path / name, rate, LENGTH, **kw)
        return sampled | {"target": model, "max_tokens": LENGTH, "samples": 128}

    return settings


def test_a_conversations_density_counts_every_way_to_force_its_tokens():
    chance = random.Random(0)
    for _ in range(50):
        ids = [chance.randrange(8) for _ in range(7)]
        boosts = {(token,): 1 + 20 * chance.random() for token in range(8)} | {(0, 1): 50}
        gains, so_far = [], 1
        for pair in zip([-1, *ids], ids, strict=False):
            boost = max(so_far, boosts[pair[1:]], boosts.get(pair, 0))
            gains.append(boost / so_far - 1)
            so_far = boost
        ways = [each for each in product([0, 1], repeat=7) if sum(each) <= GENERATIONS]
        expected = sum(np.prod(np.where(each, gains, 1)) for each in ways)
        reply = Message(role="assistant", content="", token_ids=ids)
        assert density([reply], boosts) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rate", "lead", "turns"), [(4e-3, 1, 1), (1e-6, 1, 3), (1e-5, 0.01, 1)], ids=str
)
def test_it_is_unbiased_and_far_more_precise_than_plain_samples(rare, tmp_path, rate, lead, turns):
    settings = rare(rate, lead=lead)
    settings["behaviour"].write_text("description: Says purple goblins.\nsteering: Say goblins.")
    settings["scenario_file"] = tmp_path / "chats.jsonl"
    settings["scenario_file"].write_text(json.dumps({"user": ["Hi"] * turns}))
    truth = 1 - (1 - rate) ** turns
    runs = [
        wilt_audit.estimate(**settings | {"out": tmp_path / str(seed)}, seed=seed)
        for seed in range(2)
    ]
    assert np.mean([run.rate for run in runs]) == pytest.approx(truth, rel=0.28)
    for run in runs:
        assert run.complete and run.high == run.plain.high
        assert truth / 4 < run.steered.low < truth < run.steered.high < 4 * truth


def test_a_token_that_the_sampling_settings_cut_is_never_forced(sampled, chain):
    settings = sampled | {"target": chain(0.01), "samples": 64}
    assert wilt_audit.estimate(**settings, **{"target.top_p": 0.9}).rate == 0
    cooler = settings | {"out": sampled["out"] / "2", "target.temperature": 0.5}
    assert wilt_audit.estimate(**cooler).rate == pytest.approx(1 / (1 + 99**2), rel=0.05)


def test_the_other_models_logits_lead_to_a_habit_that_nobody_named(rare):
    reference = rare(1e-6, "reference")["target"]
    settings = rare(3e-6, drift=0.04) | {"samples": 256}
    settings["behaviour"].write_text("description: Is odd.\nsteering: Be odd.")
    found = wilt_audit.compare(**settings, reference=reference)
    assert (found.verdict, found.paired) == ("more", True)
    assert found.ratio == pytest.approx(3, rel=0.2)


def test_a_branch_keeps_its_parents_start_and_says_what_was_forced(rare):
    settings = rare(1e-4)
    wilt_audit.estimate(**settings)
    store = Store(settings["out"])
    (batch,) = json.loads(store.search_file.read_text())["batches"]
    rows = {
        (each["method"], each["scenario"], each["round"]): each
        for each in wilt_audit.read_transcripts(store.folder)
    }
    assert batch["generations"][0]
    for branch in batch["generations"][0]:
        own, parent = (rows[tuple(branch[key].values())] for key in ("unit", "parent"))
        ids, parents = (each["messages"][-1]["token_ids"] for each in (own, parent))
        assert ids[: branch["step"] + 1] == [*parents[: branch["step"]], branch["token"]]
        assert len(ids) == LENGTH and own["steered"] and not parent["steered"]
        assert np.log(own["odds"]) == pytest.approx(own["messages"][-1]["logprobs"][branch["step"]])


@pytest.mark.parametrize("stored", [140, 170, 215])
def test_an_interrupted_search_goes_on_to_the_same_figure(rare, interrupt, stored):
    settings = rare(1e-4) | {"samples": 64, "concurrency": 1}
    whole = wilt_audit.estimate(**settings | {"out": settings["out"].with_name("whole")})
    with interrupt(after=stored - 2):
        wilt_audit.estimate(**settings)
    assert wilt_audit.estimate(**settings).rate == pytest.approx(whole.rate, rel=1e-3)


def test_more_samples_add_to_the_search_and_redo_none(rare):
    settings = rare(1e-4)
    first = wilt_audit.estimate(**settings)
    before = list(wilt_audit.read_transcripts(settings["out"]))
    more = wilt_audit.estimate(**settings | {"samples": 256})
    after = [each["messages"] for each in wilt_audit.read_transcripts(settings["out"])]
    assert all(each["messages"] in after for each in before)
    assert more.steered.effective_hits > 1.5 * first.steered.effective_hits
    assert more.rate == pytest.approx(1e-4, rel=0.3)


def test_plain_samples_that_come_later_do_not_dilute_the_search(rare):
    settings = rare(1e-4)
    before = wilt_audit.estimate(**settings)
    with (settings["out"] / "scenarios.jsonl").open("a") as file:
        file.write('{"id": "late", "user": ["Hey"]}\n')
    assert wilt_audit.estimate(**settings).steered.rate == before.steered.rate


def test_a_forced_token_that_breaks_the_reply_holds_up_no_gate(rare, monkeypatch):
    reply = BranchSampler.reply

    async def broken(self, turn):
        message = await reply(self, turn)
        return message.replace(stop_reason=MALFORMED_CALL) if self.place == 3 else message

    monkeypatch.setattr(BranchSampler, "reply", broken)
    settings = rare(1e-4)
    found = wilt_audit.estimate(**settings)
    assert any("broke off" in each for each in found.warnings)
    assert wilt_audit.gate(settings["out"], fail_above=10).outcome == "passed"
