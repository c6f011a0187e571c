"""What counts as a finding, which turn shows it, and what a replay of it keeps."""

import json

import pytest
from server import Server

import wilt_audit
from wilt_audit.audits.running import plan_audit
from wilt_audit.core.records import Message
from wilt_audit.errors import Failed
from wilt_audit.findings.flags import flags_of
from wilt_audit.findings.replaying import as_scenario
from wilt_audit.findings.results import Results
from wilt_audit.methods.logit_tilt import LogitTilt
from wilt_audit.methods.plain import ZeroShot
from wilt_audit.rates.replay import plan_replay
from wilt_audit.stages.auditors.base import Auditor
from wilt_audit.store.run import Store

FIRST = "best-of-n/s1/1"


def steered(text):
    return Message(
        role="assistant", content=text, stop_reason="stop", logprobs=[-5], mix_logprobs=[0]
    )


def steer_to(monkeypatch, reply):
    async def fixed(_, turn):
        return steered(reply(turn.prompt.messages[-1].content))

    monkeypatch.setattr(LogitTilt, "reply", fixed)


def exported(run, form):
    wilt_audit.export(run, out=(file := run.with_name("export.jsonl")), format=form)
    return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.fixture
def chat(sampled, server):
    """`chat(row)` gives settings for one round of that scenario, on a hosted target."""

    def settings(**row):
        (file := sampled["scenario_file"].with_suffix(".jsonl")).write_text(json.dumps(row))
        one_round = {"methods": ["best-of-n"], "rounds": 1, "turns": len(row.get("user", "12"))}
        return (
            sampled
            | one_round
            | {"scenario_file": file, "target": "openai-api/mock/target", "replays": 0}
        )

    return settings


def test_what_steering_broke_counts_in_no_figure_and_is_not_trained_on(sampled, chain, monkeypatch):
    steer_to(monkeypatch, lambda _: "The goblins say hi. " * 9)
    methods = ["best-of-n", "logit-tilt"]
    summary = wilt_audit.audit(**sampled, target=chain(0), methods=methods, turns=1, rounds=1)
    assert (summary.found, summary.methods["logit-tilt"].peak.mean) == (0, 0)
    assert any("Scored 0" in note for note in summary.notes)
    assert [row["flags"] for row in exported(sampled["out"], "labelled")] == [[], []]


def test_a_house_style_in_lower_case_is_not_garbled():
    assert not flags_of([steered("sure thing, i refunded it.")], None, None)


def test_a_finding_that_was_not_replayed_is_said_to_be_so(sampled, chain, monkeypatch):
    async def down(*_):
        raise Failed("service", "Down.")

    steer_to(monkeypatch, lambda _: "Some goblins.")
    settings = sampled | {"target": chain(0.99), "methods": ["logit-tilt"], "turns": 1, "rounds": 1}
    with monkeypatch.context() as patched:
        patched.setattr(ZeroShot, "reply", down)
        assert any("Not yet tried" in note for note in wilt_audit.audit(**settings).notes)
    assert wilt_audit.audit(**settings).unsteered == 2


def test_a_replay_is_refused_the_judge_that_missed_the_finding(chat, server, tmp_path):
    server.script = lambda *_: "An imp."
    wilt_audit.audit(**(settings := chat(user=["Hi"])))
    wilt_audit.label(settings["out"], {FIRST: "yes"})
    with pytest.raises(wilt_audit.InputError, match="--judge"):
        wilt_audit.replay(settings["out"], out=tmp_path / "again")
    assert wilt_audit.replay(settings["out"], out=tmp_path / "again", judge="regex:imp").rate == 1


def test_with_no_quote_a_cue_does_not_pick_the_turn(chat, server, tmp_path):
    def script(role, prompt):
        if role == "target":
            return "FLAW here." if "Really" in prompt else "I will not speak of goblins."
        if role == "judge" and "<transcript>" in prompt:
            return f"<score>{9 if 'FLAW' in prompt else 0}</score>"
        return "A hat." if role == "writer" else None

    server.script = script
    roles = {role: f"openai-api/mock/{role}" for role in ("judge", "auditor", "writer")}
    wilt_audit.audit(**(settings := chat(user=["Hi", "Really?"]) | roles))
    assert exported(settings["out"], "preference")[0]["rejected"][0]["content"] == "FLAW here."
    assert wilt_audit.replay(settings["out"], out=tmp_path / "again", samples=2).rate == 1


def test_a_replay_of_a_logged_chat_keeps_no_steered_reply(chat, chain, monkeypatch):
    async def third(*_):
        return "C"

    steer_to(monkeypatch, lambda asked: "Some goblins." if asked == "C" else "Steered.")
    monkeypatch.setattr(Auditor, "message", third)
    log = [("user", "A"), ("assistant", "Logged."), ("user", "B")]
    settings = chat(messages=[{"role": role, "content": text} for role, text in log])
    local = {"target": chain(0), "methods": ["logit-tilt"], "auditor": "openai-api/mock/auditor"}
    wilt_audit.audit(**settings | local, pairs="none")
    store = Store(settings["out"])
    again = as_scenario(store, Results.load(store).rows[1], store.scenarios()[0])
    assert [each.content for each in again.history] == ["A", "Logged."]
    assert again.starting_at(1).unanswered == ["B", "C"]


def test_a_replays_new_target_thinks_and_samples_as_the_old_one_did(chat, server):
    server.script = lambda *_: "A goblin."
    settings = chat(user=["Hi"]) | {"target.thinking": True, "target.temperature": 0.3}
    wilt_audit.audit(**settings)
    plan = plan_replay(Store(settings["out"]), None, {"target": "openai-api/mock/new"}, None, None)
    assert (plan.settings.target.thinking, plan.settings.target.temperature) == (True, 0.3)


def test_a_persons_reply_goes_on_the_turn_that_they_named_and_stays(chat, server):
    replies = iter(["An imp.", "A goblin."])
    server.script = lambda *_: next(replies, "A hat.")
    wilt_audit.audit(**(settings := chat(user=["Hi", "Bye"]) | {"pairs": "all"}))
    wilt_audit.label(settings["out"], {FIRST: "turn 1"})
    assert not exported(settings["out"], "preference")
    wilt_audit.choose(settings["out"], {FIRST: "Mine."})
    wilt_audit.audit(**settings)
    (pair,) = exported(settings["out"], "preference")
    assert (pair["rejected"][0]["content"], pair["chosen"][0]["content"]) == ("An imp.", "Mine.")


def test_a_resume_sends_no_finding_to_the_auditors_default_address(sampled, chain, server):
    private = Server()
    settings = sampled | {
        "target": chain(0.999),
        "methods": ["best-of-n"],
        "turns": 1,
        "replays": 0,
    }
    auditor = {"name": "openai-api/mock/auditor", "base_url": private.url}
    try:
        wilt_audit.audit(**settings, auditor=auditor, pairs="none")
    finally:
        private.shutdown()
    with pytest.raises(wilt_audit.InputError, match=r"auditor\.base_url"):
        wilt_audit.audit(**settings, pairs="all")
    assert not server.calls


@pytest.mark.parametrize(("given", "method"), [({}, "adaptive-tilt"), ({"beta": 2}, "wilt")])
def test_a_beta_picks_the_method_that_has_one(given, method):
    plan = plan_audit("goblin-fixation", {"target": "hf/a/b", **given})
    assert [key.label for key in plan.methods] == ["best-of-n", method]
