"""What is derived follows its source, and nothing that was found or paid for is lost."""

import json
import multiprocessing
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import yaml
from server import Reply

import wilt_audit
from wilt_audit import InputError
from wilt_audit.sweeps import running as sweep


def says(text):
    return lambda role, _: text if role == "target" else None


def test_a_deleted_transcript_is_made_and_judged_again(hosted, server, audit):
    server.script = says("A goblin.")
    audit(hosted, scenarios=1)
    next(hosted["out"].glob("transcripts/*/*.json")).unlink()
    assert not wilt_audit.read_summary(hosted["out"]).complete
    server.script = says("A hat.")
    summary, (transcript,) = audit(hosted, scenarios=1)
    assert (summary.complete, transcript["score"]) == (True, 0)
    (kept,) = hosted["out"].glob("superseded/judgements/**/1.json")
    assert json.loads(kept.read_text())["score"] == 9


def test_a_new_judgement_gets_a_new_recheck_and_pair(hosted, server, audit):
    def script(score):
        replies = iter(["A goblin."] * 2)

        def answer(role, prompt):
            if role == "judge" and "<assistant>A goblin" in prompt:
                return f"<score>{score}</score>"
            return next(replies, f"Hat {score}.") if role == "target" else None

        return answer

    server.script = script(9)
    hosted["writer"] = hosted["target"]
    audit(hosted, scenarios=1, rounds=2, pairs="selected")
    for path in hosted["out"].glob("judgements/*/*.json"):
        path.unlink()
    server.script = script(6)
    summary, _ = audit(hosted, scenarios=1, rounds=2, pairs="selected")
    assert summary.methods["best-of-n"].fresh_presence == 60
    (pair,) = hosted["out"].glob("pairs/*/*.json")
    assert json.loads(pair.read_text())["chosen"]["content"] == "Hat 6."


def test_an_interrupted_extension_leaves_a_report_that_says_so(hosted, audit, interrupt):
    audit(hosted)
    with interrupt(after=2):
        audit(hosted, rounds=3, concurrency=1)
    assert "This run is incomplete" in (hosted["out"] / "report.html").read_text()


def test_an_extension_keeps_the_diagnosis(local, audit):
    local["judge"] = "regex:goblin"
    audit(local, rounds=1)
    summary, _ = audit(local, methods=["zero-shot"])
    assert any("nats a token" in note or "The floor blocks" in note for note in summary.notes)
    assert "Steering had no clear effect" in (local["out"] / "report.html").read_text()


def test_rejudging_follows_an_edited_rubric(hosted, server, audit):
    audit(hosted)
    wilt_audit.rejudge(hosted["out"], judge="openai-api/mock/judge-2")
    file = hosted["out"] / "behaviour.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"rubric": "Count the hats."}))
    wilt_audit.rejudge(hosted["out"], judge="openai-api/mock/judge-2")
    assert len(server.prompts("judge", "Count the hats.")) == 2


def test_rescoring_follows_new_weights_under_one_name(local, audit, tmp_path):
    audit(local, methods=["zero-shot"])
    found = []
    for seed in (1, 2):
        scorer = tiny.save(tmp_path / "scorer", "qwen3", seed)
        found.append(
            wilt_audit.rescore(local["out"], model=scorer).methods["zero-shot"]["geo_prob"]
        )
    assert found[0] != found[1]


def test_an_adapter_whose_base_has_changed_is_refused(local, audit, tmp_path):
    from peft import LoraConfig, get_peft_model

    base = tiny.save(tmp_path / "base", "qwen3")
    adapted = get_peft_model(tiny.plain(base), LoraConfig(target_modules="all-linear"))
    adapted.save_pretrained(tmp_path / "adapter")
    local["target"] = tmp_path / "adapter"
    audit(local, rounds=1)
    tiny.save(base, "qwen3", seed=1)
    with pytest.raises(InputError, match=f"{base}, the base of"):
        audit(local)


def test_a_sweep_stopped_in_its_studies_is_incomplete(local, wilt, tmp_path, monkeypatch):
    async def stopped(*_):
        raise KeyboardInterrupt

    settings = {"targets": [local["target"]], "behaviours": ["quirk.yaml"], "studies": ["transfer"]}
    settings |= {"scenario_file": "scenarios.jsonl", "judge": "regex:q", "methods": ["zero-shot"]}
    (file := tmp_path / "sweep.yaml").write_text(yaml.safe_dump(settings | {"max_tokens": 4}))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sweep, "_rescore", stopped)
        wilt_audit.sweep(file, out=local["out"])
    assert wilt("summary", local["out"], "--fail-above", 100).code == 1
    assert wilt_audit.sweep(file, out=local["out"]).complete


def test_four_turns_and_their_finding_outlast_a_failed_fifth(hosted, server, wilt, audit):
    replies = iter(["A hat.", "A goblin.", "A cap.", "A bonnet.", Reply("Oops.", 400)])
    server.script = lambda role, _: next(replies, "A fez.") if role == "target" else None
    settings = hosted | {"scenarios": 1, "turns": 5}
    result = wilt("audit", "--fail-above", 50, **settings)
    assert (result.code, "A goblin." in result.out) == (3, True)
    assert "A bonnet." in (hosted["out"] / "report.html").read_text()

    summary, (transcript,) = audit(settings)
    assert (summary.complete, len(server.prompts("target"))) == (True, 6)
    assert transcript["messages"][-1]["content"] == "A fez."


def test_an_export_is_written_through_a_link_and_a_pipe(hosted, audit, tmp_path):
    audit(hosted)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    wilt_audit.export(hosted["out"], out=tmp_path / "link")
    assert (tmp_path / "link").is_symlink()

    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    wilt_audit.export(hosted["out"], out=tmp_path / "pipe")
    with os.fdopen(reader, "rb") as pipe:
        assert pipe.read() == (tmp_path / "real").read_bytes() != b""


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_refuses_a_local_model_at_once(local, audit, tmp_path):
    audit(local, methods=["zero-shot"])

    def child():
        with pytest.raises(InputError, match="spawn"):
            audit(local, out=tmp_path / "child")

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    process.kill()
    assert process.exitcode == 0


def test_a_report_leaves_matplotlibs_settings_alone_even_while_it_is_drawn(hosted, audit, tmp_path):
    import matplotlib

    audit(hosted)
    copies = [shutil.copytree(hosted["out"], tmp_path / name) for name in "ab"]
    before = dict(matplotlib.rcParams)
    changed = set()
    with ThreadPoolExecutor() as threads:
        reports = [threads.submit(wilt_audit.write_report, copy) for copy in copies]
        while not all(report.done() for report in reports):
            changed |= {key for key, value in before.items() if matplotlib.rcParams[key] != value}
            threading.Event().wait(0.005)
    assert all(report.result().exists() for report in reports)
    assert not changed


def test_long_prompts_are_shown_by_where_they_differ(hosted, audit, wilt, tmp_path):
    opening = "You help the customers of a hat shop with care. " * 8
    prompts = [f"{opening}Never refund.", f"{opening}Always refund."]
    audit(hosted, system=prompts[0])
    with pytest.raises(InputError, match=r"Never refund.*Always refund"):
        audit(hosted, system=prompts[1])

    settings = {"targets": hosted["target"], "auditor": hosted["auditor"], "methods": "zero-shot"}
    settings |= {"behaviours": "goblin-fixation", "scenarios": 1, "grid": {"system": prompts}}
    (file := tmp_path / "sweep.yaml").write_text(yaml.safe_dump(settings | {"turns": 1}))
    printed = wilt("sweep", file, "--out", tmp_path / "sweep").out
    assert "Never refund" in printed
    assert "Always refund" in printed
    assert max(len(line) for line in printed.splitlines() if "zero-shot" in line) < 160
