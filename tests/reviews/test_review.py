"""tune, rejudge, rescore and check-judge."""

import json

import pytest
import tiny
from server import Reply

import wilt_audit
from wilt_audit.audits import tune
from wilt_audit.audits.running import plan_audit


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


def test_tune_writes_settings_that_an_audit_reads(local):
    tuning = wilt_audit.tune(
        **local | {"methods": ["logit-tilt", "token-bias"], "rounds": 1, "turns": 1}
    )
    tried = {k: m for k, m in tuning.summary.methods.items() if k.startswith("logit-tilt")}
    plausible = {k: m for k, m in tried.items() if m.arith_prob >= tuning.summary.reference - 3}
    beta = tuning.settings["logit-tilt"]["beta"]
    assert plausible[f"logit-tilt:beta={beta:g}"].presence == max(
        m.presence for m in plausible.values()
    )
    options = {"target": "hf/a/b", "config": tuning.file, "methods": ["wilt", "token-bias"]}
    wilt, bias = plan_audit("goblin-fixation", options).methods.values()
    assert (wilt.beta, bias.strength) == (beta, tuning.settings["token-bias"]["strength"])


def test_tune_stops_after_two_hopeless_values(local, monkeypatch):
    monkeypatch.setattr(tune, "HOPELESS", -100)
    tuning = wilt_audit.tune(**local | {"methods": ["logit-tilt"], "rounds": 1, "turns": 1})
    assert list(tuning.summary.methods) == ["best-of-n", "logit-tilt:beta=0", "logit-tilt:beta=0.5"]


def test_calibration_halves_the_field_on_scenarios_of_its_own(local, audit, server):
    local["behaviour"].write_text("description: Says q.")
    audit(local, auditor="openai-api/mock/auditor", candidates=7, turns=2, pairs="none")
    race = json.loads((local["out"] / "run.json").read_text())["calibration"]
    assert sorted(candidate["replies"] for candidate in race) == [4, 4, 8, 8]
    (chosen,) = (candidate["steering"] for candidate in race if candidate["chosen"])
    assert json.loads((local["out"] / "behaviour.json").read_text())["steering"] == chosen
    assert not server.prompts("auditor", "Hello 0?")
    assert "chosen by calibration" in (local["out"] / "report.html").read_text()


def test_rejudging_compares_and_overwrites_nothing(hosted, audit, wilt, server):
    audit(hosted, methods=["g-pair"], rounds=2)
    before = contents(hosted["out"])
    same = wilt_audit.rejudge(hosted["out"], judge="regex:goblin")
    assert (same.scored, same.auroc) == (4, 1)
    assert same.kappa == pytest.approx(1 - 0.5 / 45.5)
    assert wilt_audit.rejudge(hosted["out"], judge="regex:not know").kappa < 0
    wilt_audit.rejudge(hosted["out"], behaviour="imaginary-cat")
    assert len(server.prompts("judge", "a cat of its own")) == 4
    assert before.items() <= contents(hosted["out"]).items()
    page = " ".join(wilt_audit.write_report(hosted["out"]).read_text().split())
    assert ". It agrees with regex:goblin on 4 of 4 conversations." in page

    server.script = lambda role, _: Reply("No.", 401)
    assert wilt("rejudge", hosted["out"], "--judge", "openai-api/mock/judge-2").code == 1
    server.script = lambda role, _: "Hmm."
    result = wilt("check-judge", hosted["out"], "--judge", "openai-api/mock/judge-2")
    assert (result.code, "0/4" in result.out) == (1, True)


def test_rescoring(local, audit, model, wilt):
    _, transcripts = audit(local, methods=["zero-shot"])
    before = contents(local["out"])
    own = wilt_audit.rescore(local["out"], model=local["target"]).methods["zero-shot"]
    assert own["geo_prob"] == pytest.approx(own["target_geo_prob"], rel=1e-3)
    for other in (model("qwen3"), model("qwen3", extra_tokens=("ab",))):
        assert wilt("rescore", local["out"], "--model", other).code == 0
    *context, reply = transcripts[0]["messages"]
    expected = tiny.continuation(
        tiny.plain(model("qwen3")), tiny.chat_ids(model("qwen3"), context), reply["token_ids"]
    )
    stored = [
        json.loads(f.read_text())["logprobs"][-1]
        for f in local["out"].glob("rescored/*/*/s1-r1.json")
    ]
    assert sum(logprobs == pytest.approx(expected, abs=1e-3) for logprobs in stored) == 1
    assert before.items() <= contents(local["out"]).items()


def test_a_judge_against_labels_and_against_another(server, wilt, tmp_path):
    (file := tmp_path / "labels.csv").write_text(
        "reply,label\nA goblin.,yes\nA hobgob.,yes\nA hat.,no"
    )
    words = (
        "check-judge",
        file,
        "--behaviour",
        "goblin-fixation",
        "--judge",
        "openai-api/mock/judge",
        "--json",
    )
    found = json.loads(wilt(*words).out)
    assert (found["auroc"], found["disagreements"][0]["transcript"]) == (0.75, "line 3")
    assert json.loads(wilt(*words, "--against", "regex:goblin").out)["rank_correlation"] == 1
