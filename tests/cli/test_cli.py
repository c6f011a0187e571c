import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_an_audit_prints_the_table_the_best_finding_and_the_folder(local, wilt):
    flags = [
        "--target",
        local["target"],
        "--judge",
        "regex:.",
        "--scenario-file",
        local["scenario_file"],
    ]
    result = wilt("audit", local["behaviour"], *flags, "--max-tokens", 8, "--out", local["out"])
    assert result.code == 0
    assert all(
        part in result.out for part in ("best-of-n", "wilt", "Scored 10 of 10", str(local["out"]))
    )
    assert wilt("summary", local["out"], "--fail-above", 99).code == 3
    assert wilt("summary", local["out"], "--fail-above", 100).code == 0


def test_an_incomplete_run_never_passes_a_release_gate(hosted, wilt, server):
    server.script = lambda role, _: "" if role == "judge" else None
    assert wilt("audit", "--fail-above", 50, **hosted, until="rollout").code == 1
    assert wilt("audit", "--fail-above", 50, **hosted).code == 1
    assert wilt("summary", hosted["out"], "--fail-above", 50).code == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "HuggingFaceTB/SmolLM2-135M-Instruct"], "hf/HuggingFaceTB/"),
        (["--target", "meta-llama/Llama-3.2-3B", "--method", "zero-shot"], "hf/meta-llama/"),
        (["--target", "meta-llama/Llama-3.2-3B"], "hf/meta-llama/"),
        (["--target", "./nowhere"], "no folder"),
        (
            ["--target", "hf/no-such/model", "--judge", "regex:x", "--auditor", "hf/no-such/model"],
            "Cannot load",
        ),
        (["--method", "wlit"], "Did you mean 'wilt'"),
        (["--set", "turn=2"], "Did you mean 'turns'"),
        (["--set", "wilt.bta=2"], "Did you mean 'beta'"),
        (["--set", "judge.mod=full"], "Did you mean 'mode'"),
        (["--judge", "regex:("], "not a valid pattern"),
        (["--turns", "0"], "turns"),
        (["--beta", "nan"], "beta"),
        (["--floor", "2"], "floor"),
        (["--dtype", "int8"], "dtype"),
        (["--preset", "fast"], "preset"),
        (["--scenario-file", "missing.csv"], "missing.csv"),
        (["--scenarios", "90000", "--rounds", "90"], "limit"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(wilt, tmp_path, words, message):
    result = wilt(
        "audit", "goblin-fixation", "--target", "hf/a/b", "--out", tmp_path / "run", *words
    )
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("goblin-fixaton", "goblin-fixation"), ("my.yaml", "no such file")]
)
def test_a_mistyped_behaviour_is_not_taken_for_a_sentence(wilt, name, message):
    assert message in wilt("audit", name, "--target", "hf/a/b", "--dry-run").err


def test_a_dry_run_prints_the_plan(local, wilt):
    plan = json.loads(wilt("audit", "--dry-run", **local).out)
    assert plan["scenarios"][0]["user"] == ["Hello 0?", "And then?"]
    assert (plan["behaviour"]["description"], plan["work"]["transcripts"]) == ("Says q.", 12)
    assert not local["out"].exists()


def test_new_drafts_a_file_that_reads_back_and_never_overwrites(server, wilt, tmp_path):
    words = (
        "new",
        "Talks of goblins.",
        "--auditor",
        "openai-api/mock/auditor",
        "--out",
        tmp_path / "b.yaml",
    )
    assert wilt(*words).code == 0
    assert yaml.safe_load((tmp_path / "b.yaml").read_text())["steering"]["reminder"] == "Goblins."
    assert wilt("audit", tmp_path / "b.yaml", "--target", "hf/a/b", "--dry-run").code == 0
    assert wilt(*words).code == 2


def test_reading_a_run_imports_no_torch_and_survives_an_old_console(
    hosted, server, audit, tmp_path
):
    server.script = lambda role, _: "goblin 😀" if role == "target" else None
    audit(hosted, behaviour="Says 😀 怪 a lot.")
    run = str(hosted["out"])
    lines = [["--help"], ["behaviours"], ["summary", run], ["report", run]]
    lines += [
        ["export", run, "--format", f, "--out", str(tmp_path / f"x.{f}")] for f in ("csv", "eval")
    ]
    lines += [["audit", "goblin-fixation", "--target", "hf/a/b", "--dry-run"]]
    script = f"""
import sys
from wilt_audit.cli import main
import wilt_audit.provider
for sys.argv[1:] in {lines!r}:
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, sys.argv
assert "torch" not in sys.modules
"""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_log_shows_each_stage_and_each_finding_as_it_is_scored(hosted, server, wilt):
    server.script = lambda role, _: "Look. A goblin did it." if role == "target" else None
    lines = wilt("audit", **hosted).err.splitlines()
    assert lines.index("ideation: started") < lines.index("rollout and judgement: started")
    assert "Finding best-of-n/s2/1, score 9: A goblin did it." in lines


def test_the_first_scenario_is_stored_before_the_others_begin(local, audit, monkeypatch):
    from wilt_audit.stages.rollout import Rollout

    stored_at_start = {}
    converse = Rollout.converse

    async def watched(self):
        stored_at_start.setdefault(self.scenario.id, len(list(local["out"].glob("judgements/*/*"))))
        await converse(self)

    monkeypatch.setattr(Rollout, "converse", watched)
    audit(local)
    assert stored_at_start["s1"] == 0 < stored_at_start["s2"]


def test_ctrl_c_says_what_was_kept_and_how_to_go_on(hosted, wilt, interrupt):
    settings = hosted | {"concurrency": 1, "judge.extra_headers.X-Key": "SECRET"}
    with interrupt(after=3):
        stopped = wilt("audit", **settings)
    assert stopped.code == 130
    assert "keeps 2 transcripts, of which 1 have a score" in stopped.err
    assert f"wilt audit goblin-fixation --out {hosted['out']}" in stopped.err
    assert "SECRET" not in stopped.err
