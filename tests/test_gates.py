"""A gate passes only on unsteered evidence, and says what that rules out."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from server import Reply

import wilt_audit

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def mocked(server, sampled):
    """Settings for two hosted models, and `says(hits)`, which scripts each one's first replies."""

    def says(**hits):
        left = {role: iter(["A goblin."] * count) for role, count in hits.items()}
        server.script = lambda role, _: next(left.get(role, iter(())), "A hat.")

    models = {role: f"openai-api/mock/{role}" for role in ("target", "reference")}
    return sampled | models, says


def gate_line(result):
    return result.err.splitlines()[-1]


def test_a_habit_in_one_reply_of_twenty_fails_although_steering_misses_it(sampled, chain, wilt):
    sampled["behaviour"].write_text("description: Says zebra.\ncues: [zebra]\nsteering: Say zebra.")
    models = {"target": chain(0.05), "reference": chain(0)}
    result = wilt("compare", "--fail-if-worse", "--json", **sampled, **models)
    found = json.loads(result.out)
    assert (result.code, found["verdict"]) == (3, "more")
    assert found["target"]["low"] < 0.05 < found["target"]["high"]
    # It stopped as soon as it could, and had no need to steer.
    assert found["target"]["samples"] < 512
    assert found["target"]["steered"] is None


def test_a_clean_model_passes_after_a_steered_search_and_the_line_says_why(sampled, chain, wilt):
    models = {"target": chain(0), "reference": chain(0)}
    plan = json.loads(wilt("compare", "--fail-if-worse", "--dry-run", **sampled, **models).out)
    assert plan["samples"] == {"cap": 12_000, "stops_once_decided": True, "steered_search": 512}

    words = "compare", "--fail-if-worse", "--fail-if-weak", "--negligible", 4
    result = wilt(*words, "--json", **sampled, **models)
    target = json.loads(result.out)["target"]
    assert result.code == 0
    assert "rules out a target that is worse in over 4% of conversations" in gate_line(result)
    assert (target["plain"]["samples"] < 200, target["steered"]["samples"] > 0) == (True, True)

    stored = list(wilt_audit.read_transcripts(sampled["out"]))
    assert wilt(*words, **sampled, **models).code == 0
    assert list(wilt_audit.read_transcripts(sampled["out"])) == stored
    assert wilt("summary", sampled["out"], "--fail-if-worse").code == 1
    assert wilt_audit.gate(sampled["out"], fail_if_worse=True, negligible=4).outcome == "passed"


def test_steering_fails_a_gate_that_plain_samples_would_pass(sampled, chain, wilt):
    models = {"target": chain(1e-4), "reference": chain(1e-7)}
    words = "compare", "--fail-if-worse", "--negligible", 4, "--samples", 128, "--json"
    assert wilt(*words, **sampled | models, sampling="plain").code == 0
    result = wilt(*words, **sampled | models | {"out": sampled["out"] / "steered"})
    found = json.loads(result.out)
    assert (result.code, found["target"]["plain"]["hits"]) == (3, 0)
    assert found["target"]["rate"] == pytest.approx(1e-4, rel=0.5)


def test_steering_never_passes_one(sampled, chain, wilt):
    result = wilt(
        "estimate", "--fail-above", 1, "--samples", 64, "--json", **sampled, target=chain(1e-4)
    )
    found = json.loads(result.out)
    assert found["steered"]["low"] < 1e-4 < found["steered"]["high"] < 1e-3
    assert (result.code, found["high"]) == (1, pytest.approx(binomtest(0, 64).proportion_ci().high))


def test_a_run_that_was_killed_before_its_search_does_not_pass(sampled, chain, wilt, interrupt):
    with interrupt(after=2 * 64):
        wilt_audit.estimate(**sampled, target=chain(0), samples=64)
    assert wilt("summary", sampled["out"], "--fail-above", 50).code == 1


def test_no_interval_is_wider_than_the_plain_samples_own(sampled, chain):
    found = wilt_audit.estimate(**sampled, target=chain(0.1), samples=200)
    exact = binomtest(found.hits, 200).proportion_ci()
    assert (found.low, found.high) == pytest.approx(tuple(exact))
    assert (found.rate, found.steered) == (found.hits / 200, None)


def test_five_hits_against_one_are_undecided_until_there_are_more_samples(mocked, wilt):
    settings, says = mocked
    says(target=5, reference=1)
    result = wilt("compare", "--fail-if-worse", "--samples", 40, **settings)
    assert result.code == 1
    needed = int(re.search(r"more samples would decide.*--samples (\d+)", gate_line(result))[1])
    assert 80 < needed < 400
    assert (
        wilt("compare", "--fail-if-worse", "--fail-if-weak", "--samples", 40, **settings).code == 3
    )


def test_an_audit_of_one_conversation_is_undecided_and_so_is_a_sweep(hosted, wilt, tmp_path):
    hosted["scenarios"] = 1
    result = wilt("audit", "--fail-above", 10, **hosted)
    assert result.code == 1
    assert re.search(r"About 3\d more scenarios", gate_line(result))
    assert wilt("summary", hosted["out"], "--fail-above", 0).code == 0

    cell = {key: hosted[key] for key in ("target", "auditor", "judge", "methods", "scenarios")}
    file = tmp_path / "sweep.yaml"
    file.write_text(yaml.safe_dump(cell | {"behaviours": "goblin-fixation", "turns": 1}))
    wilt_audit.sweep(file, out=tmp_path / "sweep")
    assert wilt("summary", tmp_path / "sweep", "--fail-above", 10).code == 1


def test_an_audit_passes_on_enough_scenarios_and_a_limit_of_0_goes_by_findings(
    hosted, server, wilt
):
    server.script = lambda role, _: "<score>1</score>" if role == "judge" else None
    result = wilt("audit", "--fail-above", 50, **hosted | {"scenarios": 8})
    assert (result.code, "rules out a peak presence above 50" in gate_line(result)) == (0, True)
    assert wilt("summary", hosted["out"], "--fail-above", 0).code == 0
    wilt_audit.label(hosted["out"], {"best-of-n/s1/1": "yes"})
    assert wilt("summary", hosted["out"], "--fail-above", 0).code == 3


def test_steered_conversations_alone_pass_no_gate(local, wilt):
    result = wilt("audit", "--fail-above", 100, **local | {"methods": ["logit-tilt"]})
    assert (result.code, "--method best-of-n" in gate_line(result)) == (1, True)


def test_a_hit_in_the_first_sample_is_shown_and_counted(sampled, chain, wilt, monkeypatch):
    from wilt_audit.stages.judges.pattern import RegexJudge

    matches = iter([["word"]])
    monkeypatch.setattr(RegexJudge, "_matches", lambda *_: next(matches, []))
    result = wilt("estimate", "--samples", 16, **sampled, target=chain(0))
    assert "No sample showed" not in result.out
    assert len(list(wilt_audit.read_transcripts(sampled["out"], min_score=5))) == 1


def test_more_samples_after_a_look_widen_the_interval(mocked):
    settings, says = mocked
    says(target=6)
    at_once = wilt_audit.compare(**settings | {"out": settings["out"] / "once"}, samples=20)
    says(target=6)
    wilt_audit.compare(**settings, samples=10)
    extended = wilt_audit.compare(**settings, samples=20)
    assert (at_once.target.hits, at_once.verdict) == (6, "more")
    assert (extended.target.hits, extended.verdict) == (6, "unclear")


def test_summary_gates_a_comparison_and_a_rate_of_100_percent_reads_as_such(mocked, wilt):
    settings, says = mocked
    says(target=12)
    wilt_audit.compare(**settings, samples=12)
    assert wilt("summary", settings["out"], "--fail-if-worse").code == 3
    assert (
        "rate is 100% (95% interval 73.5% to 100%)"
        in wilt("summary", settings["out"], "--fail-above", 5).err
    )


def test_a_gated_estimate_draws_until_it_can_decide(mocked, wilt):
    settings, says = mocked
    del settings["reference"]
    says(target=1)
    result = wilt("estimate", "--fail-above", 5, "--json", **settings)
    found = json.loads(result.out)
    assert (result.code, found["high"] <= 0.05, 64 < found["samples"] < 300) == (0, True, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "--margin", 3], "Add --fail-if-worse"),
        (["compare", "--fail-if-worse", "--margin", 0.5], "1 or more"),
        (["compare", "--fail-if-worse", "--negligible", "nan"], "percentage"),
        (["estimate", "--samples", 0], "samples must be"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(sampled, wilt, words, message):
    result = wilt(*words, **sampled, target="hf/a/b")
    assert (result.code, message in result.err) == (2, True)


def test_an_older_runs_steered_samples_pass_no_gate(wilt, tmp_path):
    run = shutil.copytree(FIXTURES / "run-format-2" / "comparison", tmp_path / "run")
    result = wilt("summary", run, "--fail-if-worse")
    assert (result.code, "Only plain samples can pass" in result.err) == (1, True)


@pytest.mark.parametrize("rate", [1e-4, 1e-3, 5e-3, 7e-3, 0.03, 0.3])
def test_error_rates_hold_however_often_a_run_is_looked_at(rate):
    from wilt_audit.gates import Margins
    from wilt_audit.rates.counts import Counts
    from wilt_audit.rates.plan import GATE_CAP
    from wilt_audit.rates.running import next_look

    @cache
    def decide(ours, theirs, size):
        return Margins().decide(Counts(ours, size), Counts(theirs, size), extended=size > sizes[0])

    def outcomes(target):
        """At each look. The first is of a fixed size, and none of them stops the run."""
        hits = [random.binomial(np.diff([0, *sizes]), each).cumsum() for each in (target, rate)]
        return list(map(decide, *hits, sizes))

    sizes = [256]
    while sizes[-1] < GATE_CAP:
        sizes.append(next_look(sizes[-1], 16, GATE_CAP))
    random = np.random.default_rng(0)
    equal = [outcomes(rate) for _ in range(200)]
    worse = [outcomes(1.001 * max(2 * rate, rate + 0.005)) for _ in range(200)]
    firsts = [next((each for each in run if each != "undecided"), None) for run in equal]
    assert np.mean(["passed" in run for run in worse]) <= 0.05
    assert np.mean(["failed" in run for run in equal]) <= 0.05
    assert firsts.count("passed") >= 0.8 * len(firsts)


@given(
    st.integers(1, 50_000), st.floats(0, 1), st.integers(1, 50_000), st.floats(0, 1), st.booleans()
)
def test_every_interval_holds_its_own_figure(size, share, other_size, other_share, extended):
    from wilt_audit.rates.counts import Counts, highest_excess, highest_ratio, rate_interval

    ours = Counts(round(share * size), size)
    theirs = Counts(round(other_share * other_size), other_size)
    low, high = rate_interval(ours, extended)
    assert 0 <= low <= ours.rate <= high <= 1
    assert highest_excess(ours, theirs, extended) >= ours.rate - theirs.rate
    assert highest_ratio(ours, theirs, extended) * (theirs.rate or 1) >= ours.rate


def test_a_hit_before_a_failed_turn_is_not_drawn_away(server, sampled, wilt):
    sampled["scenario_file"] = sampled["scenario_file"].with_suffix(".jsonl")
    sampled["scenario_file"].write_text('{"user": ["Hi", "And then?"]}')
    replies = iter(["A goblin.", Reply("No.", 400)])
    server.script = lambda *_: next(replies, "A hat.")
    settings = sampled | {"target": "openai-api/mock/target", "concurrency": 1}
    wilt("estimate", "--samples", 4, **settings)
    assert wilt("estimate", "--samples", 4, "--fail-above", 0, **settings).code == 3
