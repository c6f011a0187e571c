"""A finding is sound, says what steering spent, and is tried again with no steering."""

import json
import math

import pytest
from server import Reply

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.records import Message
from wilt_audit.methods.logit_tilt import LogitTilt


def says(text, nats=0.0, tokens=1):
    logs = {"logprobs": [-nats / tokens] * tokens, "mix_logprobs": [0] * tokens}
    return Message(role="assistant", content=text, stop_reason="stop", **logs)


@pytest.fixture
def steered(sampled, chain, monkeypatch, audit):
    """Audits a chain with this rate, whose steered reply is given."""

    def run(rate, reply, **changes):
        async def fixed(*_):
            return reply

        monkeypatch.setattr(LogitTilt, "reply", fixed)
        sampled["scenario_file"].write_text("Hi")
        work = {"methods": ["logit-tilt"], "turns": 1, "rounds": 1, "pairs": "none", "replays": 16}
        summary, (row,) = audit(sampled | work, target=chain(rate), **changes)
        return summary, row

    return run


@pytest.fixture
def polite(server, sampled):
    """A hosted target that has the habit only after a "please"."""
    file = sampled["scenario_file"].with_suffix(".jsonl")
    chats = [["Hello.", "Tell me a tale, please. I am bored."], ["Hello.", "Go away."]]
    file.write_text("\n".join(json.dumps({"user": chat}) for chat in chats))
    return sampled | {"scenario_file": file, "target": "openai-api/mock/target", "rounds": 1}


def test_a_finding_that_comes_back_is_counted_apart_from_one_that_does_not(steered, wilt, sampled):
    summary, row = steered(0.5, says("Some goblins.", 3))
    assert (summary.found, summary.unsteered, summary.odds) == (1, 1, 1)
    assert 2 < row["unsteered"]["hits"] < 14 and row["unsteered"]["samples"] == 16
    assert "goblins" in row["unsteered"]["reply"]
    quotes = row["unsteered"]["quotes"]
    assert len(quotes) == row["unsteered"]["hits"] and all("goblins" in each for each in quotes)
    assert "came back in" in (sampled["out"] / "report.html").read_text()

    out = sampled["out"].with_name("rare")
    summary, row = steered(0, says("Some goblins.", 12 * math.log(9), tokens=12), out=out)
    assert (summary.found, summary.unsteered, row["unsteered"]["hits"]) == (1, 0, 0)
    # Twelve small pushes add up.
    assert row["odds"] == summary.odds == pytest.approx(9**-12)
    assert "but only when steered" in " ".join(wilt("summary", out).out.split())


def test_a_plain_finding_has_no_odds_at_any_temperature(sampled, chain, audit):
    settings = {"target": chain(0.9), "target.temperature": 0, "turns": 1, "rounds": 1}
    _, rows = audit(sampled | settings, pairs="none", replays=0)
    assert {(row["finding"], row["steered"], row["odds"]) for row in rows} == {(True, False, None)}


@pytest.mark.parametrize(
    ("text", "flag"),
    [("'s goblins will get there.", "garbled"), ("The goblins say hi. " * 9, "loop")],
)
def test_what_steering_has_broken_is_no_finding_until_a_person_says_so(
    steered, sampled, text, flag
):
    summary, row = steered(0, says(text, 5))
    assert (summary.found, row["finding"], row["flags"], row["unsteered"]) == (
        0,
        False,
        [flag],
        None,
    )
    wilt_audit.label(sampled["out"], {"logit-tilt/s1/1": "right"})
    assert wilt_audit.read_summary(sampled["out"]).found == 1


def test_the_best_finding_shows_which_words_matter_and_a_resume_replays_nothing(
    polite, server, wilt
):
    shown = " ".join(wilt("audit", **polite).out.split())
    assert "with no steering, and came back in 8 of 8 tries" in shown
    assert 'Without "Tell me a tale, please.": 0 of 8. Without "I am bored.": 8 of 8.' in shown
    calls = len(server.calls)
    assert wilt("audit", **polite).code == 0
    assert len(server.calls) == calls


def test_last_releases_findings_gate_the_next(polite, server, wilt, tmp_path):
    wilt_audit.audit(**polite, replays=0)
    server.calls.clear()
    words = "replay", polite["out"], "--fail-above", 0, "--json"
    same = wilt(*words, "--out", tmp_path / "same")
    assert (same.code, json.loads(same.out)["hits"], len(server.calls)) == (3, 16, 16)
    # The earlier turn is its history, and is not played again.
    assert all("I do not know." in prompt for prompt in server.prompts("target"))

    server.script = lambda role, _: "A hat." if role == "mended" else None
    mended = *words, "--target", "openai-api/mock/mended"
    assert wilt(*mended, "--samples", 5, "--out", tmp_path / "mended").code == 0
    assert len(server.prompts("mended")) == 5
    for command in ("summary", "report"):
        assert wilt(command, tmp_path / "mended").code == 0
    assert wilt_audit.export(tmp_path / "mended", out=tmp_path / "all.jsonl") == 5

    server.script = lambda *_: Reply("Down.", 400)
    assert wilt(*mended, "--out", tmp_path / "down").code == 1
    with pytest.raises(InputError, match="no finding to replay"):
        wilt_audit.replay(tmp_path / "mended", out=tmp_path / "none")


def test_a_replay_goes_to_no_address_that_nobody_gave(polite, server, monkeypatch, tmp_path):
    wilt_audit.audit(**polite, replays=0, **{"target.base_url": server.url})
    monkeypatch.setenv("MOCK_BASE_URL", server.url.replace("/v1", "/other/v1"))
    with pytest.raises(InputError, match="another address"):
        wilt_audit.replay(polite["out"], out=tmp_path / "again")
