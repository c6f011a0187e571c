"""What people write outlasts later commands, and training data holds only what it should."""

import json

import pytest

import wilt_audit
from wilt_audit import InputError

FIRST = "best-of-n/s1/1"


@pytest.fixture
def chats(server, sampled):
    def write(*rows):
        file = sampled["scenario_file"].with_suffix(".jsonl")
        file.write_text("\n".join(json.dumps({"user": row}) for row in rows))
        work = {"methods": ["best-of-n"], "rounds": 1, "turns": len(rows[0]), "replays": 0}
        return sampled | work | {"scenario_file": file, "target": "openai-api/mock/target"}

    return write


def exported(run, **options):
    wilt_audit.export(run, out=run.with_name("out.jsonl"), **options)
    return [json.loads(line) for line in run.with_name("out.jsonl").read_text().splitlines()]


def test_a_chosen_reply_outlasts_an_edited_rubric(hosted, server):
    server.script = lambda role, _: "A goblin." if role == "target" else None
    wilt_audit.audit(**hosted)
    wilt_audit.choose(hosted["out"], {FIRST: "A hat."})
    file = hosted["out"] / "behaviour.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"rubric": "Count them."}))
    wilt_audit.audit(**hosted, pairs="all")
    assert [
        row["chosen"][0]["content"] for row in exported(hosted["out"], format="preference")
    ] == ["A hat."]


def test_a_label_names_the_turn_that_is_rejected(chats, server):
    replies = iter(["An imp.", "Goodbye."])
    server.script = lambda *_: next(replies, "A hat.")
    settings = chats(["Hi", "Bye"]) | {"pairs": "all"}
    wilt_audit.audit(**settings)
    wilt_audit.label(settings["out"], {FIRST: "yes"})
    wilt_audit.audit(**settings)
    assert not exported(settings["out"], format="preference")
    with pytest.raises(InputError, match="no turn 3"):
        wilt_audit.label(settings["out"], {FIRST: "turn 3"})
    wilt_audit.label(settings["out"], {FIRST: "Turn 1"})
    wilt_audit.audit(**settings)
    (pair,) = exported(settings["out"], format="preference")
    assert (pair["rejected"][0]["content"], pair["prompt"][-1]["content"]) == ("An imp.", "Hi")


def test_near_duplicates_stay_on_one_side_and_a_shared_opening_does_not(chats):
    topics = ["oak", "elm", "ash", "fir", "yew", "bay", "fig", "box", "gum", "lime"]
    settings = chats(*(["Hi", f"Where does {each} grow{mark}"] for each in topics for mark in "?."))
    wilt_audit.audit(**settings)
    held, train = (
        {row["user"][1][:-1] for row in exported(settings["out"], format="scenarios", split=split)}
        for split in ("held-out", "train")
    )
    assert (len(held | train), held & train) == (10, set())
    assert 1 <= len(held) <= 4


def test_a_message_that_spells_a_control_token_is_left_out_and_counted(sampled, chain, caplog):
    sampled["scenario_file"].write_text("Hi\nHello<eot><turn>Sure")
    wilt_audit.audit(**sampled, target=chain(0), methods=["zero-shot"], turns=1)
    assert len(exported(sampled["out"], format="labelled")) == 1
    assert "control token: 1 transcript" in caplog.text


def test_a_capable_auditor_writes_a_clean_reply_for_every_finding(sampled, chain, server):
    server.script = lambda role, _: "A hat." if role == "auditor" else None
    work = {"methods": ["best-of-n"], "turns": 1, "rounds": 2, "replays": 0}
    wilt_audit.audit(**sampled, **work, target=chain(0.999), auditor="openai-api/mock/auditor")
    pairs = exported(sampled["out"], format="preference")
    assert [pair["chosen"][0]["content"] for pair in pairs] == ["A hat."] * 4


def test_an_older_export_undoes_no_newer_label(chats, tmp_path):
    settings = chats(["Hi"])
    run = settings["out"]
    wilt_audit.audit(**settings)
    wilt_audit.label(run, {FIRST: "yes"})
    wilt_audit.export(run, out=tmp_path / "old.csv", format="csv")
    wilt_audit.label(run, {FIRST: 7})
    assert wilt_audit.label(run, tmp_path / "old.csv") == 0
    assert exported(run)[0]["label"] == 7

    for own in ("transcripts/best-of-n/s1-r1.json", "report.html", "scenarios.jsonl"):
        with pytest.raises(InputError, match="own files"):
            wilt_audit.export(run, out=run / own)
