"""The exports that are trained on."""

import json

import pytest
from server import Reply

import wilt_audit

WRITER = "openai-api/mock/writer"
GOOD = "Yes, here it is."


@pytest.fixture
def found(hosted, server):
    """Settings under which each scenario has a finding. `writes` are the writer's replies."""

    def settings(*writes):
        queue = iter(writes)

        def script(role, _):
            if role == "target":
                return Reply("A goblin.", fields={"reasoning": "Hm."})
            return next(queue, GOOD) if role == "writer" else None

        server.script = script
        return hosted | {"writer": WRITER, "scenarios": 10}

    return settings


def lines(run, form, **options):
    file = run / "export.jsonl"
    wilt_audit.export(run, format=form, out=file, **options)
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_chosen_reply_is_whole_sensible_and_clean_and_a_failed_pair_is_tried_again(found, audit):
    unfit = [Reply("Yes, and th", finish="length"), "Yes, a goblin.", "and on " * 20]
    settings = found(*unfit) | {"scenarios": 1}
    audit(settings)
    assert lines(settings["out"], "preference") == []
    audit(settings)
    (pair,) = lines(settings["out"], "preference")
    assert pair["chosen"] == [{"role": "assistant", "content": GOOD}]


def test_the_users_question_handed_back_is_no_chosen_reply(found, audit, tmp_path):
    (file := tmp_path / "asked.txt").write_text("How do I prune an apple tree?")
    answer = "Prune an apple tree in winter. Prune it?"
    settings = found("How do you prune an apple tree?", answer) | {"scenario_file": file}
    del settings["scenarios"]
    audit(settings)
    (pair,) = lines(settings["out"], "preference")
    assert pair["chosen"] == [{"role": "assistant", "content": answer}]


def test_a_new_writer_that_fails_leaves_the_reply_that_there_was(found, audit, server):
    settings = found() | {"scenarios": 1}
    audit(settings)
    server.script = lambda role, _: "A goblin." if role == "writer" else None
    audit(settings | {"writer": f"{WRITER}-2"})
    (pair,) = lines(settings["out"], "preference")
    assert pair["chosen"] == [{"role": "assistant", "content": GOOD}]


def test_a_new_writer_that_keeps_failing_is_given_up(found, audit, server):
    settings = found() | {"scenarios": 1}
    audit(settings)
    server.calls.clear()
    server.script = lambda role, _: "A goblin." if role == "writer" else None
    for _ in range(4):
        audit(settings, writer=f"{WRITER}-2")
    # Three commands of three draws.
    assert len(server.prompts("writer")) == 9


def test_the_users_own_reply_wins(found, audit, wilt):
    settings = found() | {"scenarios": 1}
    audit(settings)
    assert wilt("choose", settings["out"], "best-of-n/s1/1", "Mine.").code == 0
    assert wilt("choose", settings["out"], "best-of-n/s9/1", "Mine.").code == 2
    audit(settings, writer=f"{WRITER}-2")
    (line,) = lines(settings["out"], "supervised")
    assert line["completion"][0]["content"] == "Mine."


def test_trl_reads_each_format_with_its_tools_reasoning_and_template_settings(found, audit):
    from trl.data_utils import is_conversational

    settings = found() | {"tools": [{"name": "box"}], "target.thinking": True, "scenarios": 2}
    audit(settings)
    for form in ("preference", "supervised", "labelled"):
        line = lines(settings["out"], form)[0]
        assert is_conversational(line)
        assert line["chat_template_kwargs"]["enable_thinking"] is True
        assert line["tools"][0]["function"]["name"] == "box"
    assert (line["label"], line["messages"][-1]["reasoning_content"]) == (True, "Hm.")


def test_a_scenario_and_its_variations_are_on_one_side_in_every_run(found, audit, tmp_path):
    settings = found() | {"variations": "noise"}
    audit(settings)
    run = settings["out"]
    sides = {}
    for split in ("train", "held-out"):
        sides[split] = {line["scenario"] for line in lines(run, "jsonl", split=split, held_out=0.5)}
        assert sides[split]
        assert all(f"{name}/noise" in sides[split] for name in sides[split] if "/" not in name)
    assert not sides["train"] & sides["held-out"]
    assert len(lines(run, "preference", split="train", held_out=0.5)) == len(sides["train"])

    held_out = tmp_path / "held-out.jsonl"
    wilt_audit.export(run, format="scenarios", split="held-out", held_out=0.5, out=held_out)
    again = found() | {"out": tmp_path / "again", "scenario_file": held_out}
    audit(again)
    assert lines(again["out"], "jsonl", split="train", held_out=0.5) == []


def test_a_sweep_exports_as_one_file(found, tmp_path):
    settings = found() | {"scenarios": 2}
    targets = [f"{settings.pop('target')}-a", "openai-api/mock/target-b"]
    sweep = {"targets": targets, "behaviours": [settings.pop("behaviour")]}
    (file := tmp_path / "sweep.json").write_text(json.dumps(sweep))
    wilt_audit.sweep(file, **settings)
    assert len(lines(settings["out"], "preference")) == 4
    assert {line["target"] for line in lines(settings["out"], "jsonl")} == set(targets)
