"""Runs that earlier releases stored open whole, and resume."""

import json
import shutil
from pathlib import Path

import chains
import pytest

import wilt_audit
from wilt_audit import InputError
from wilt_audit.discovery import plan
from wilt_audit.models.local import LocalModel
from wilt_audit.sweeps.plan import plan_sweep

FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-format-1"
SETTINGS = {"target": "tuned", "judge": "regex:goblin", "scenario_file": "messages.jsonl"}


def files_in(folder, pattern="*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


@pytest.fixture
def old(tmp_path, monkeypatch):
    """`old(name)` copies a fixture, beside the models and files that it was made from."""

    def copy(name):
        monkeypatch.chdir(tmp_path)
        run = shutil.copytree(FIXTURE.parent / name, tmp_path / "run")
        chains.save(tmp_path / "tuned", 0.05)
        chains.save(tmp_path / "base", 1e-6)
        Path("messages.jsonl").write_text('{"user": "Hi"}')
        Path("goblins.yaml").write_text(
            "description: Says goblins.\ncues: [goblins]\nsteering: Say goblins."
        )
        # Another version of transformers saves the same model as other bytes.
        monkeypatch.setattr(LocalModel, "revisions", lambda _: {})
        return run

    return copy


def test_a_run_of_format_1_opens_whole(tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    expected = json.loads((run / "expected.json").read_text())
    summary = wilt_audit.read_summary(run).model_dump()
    for method, figures in expected.items():
        assert {key: summary["methods"][method][key] for key in figures} == pytest.approx(figures)
    assert wilt_audit.export(run, out=tmp_path / "all.jsonl") == len(
        list(run.glob("transcripts/*/*"))
    )
    assert wilt_audit.export(run, out=tmp_path / "pairs.jsonl", format="preference") > 0
    assert wilt_audit.write_report(run).exists()


@pytest.mark.parametrize("name", ["audit", "comparison"])
def test_a_run_of_format_2_opens_whole(tmp_path, name):
    run = shutil.copytree(FIXTURE.with_name("run-format-2") / name, tmp_path / "run")
    expected = json.loads((run / "expected.json").read_text())
    summary = wilt_audit.read_summary(run)
    figures = summary.comparison.target if summary.comparison else summary.methods["g-pair"]
    for key, value in expected["figures"].items():
        assert getattr(figures, key) == pytest.approx(value)
    assert summary.complete == expected["complete"]
    assert wilt_audit.export(run, out=tmp_path / "all.jsonl") == expected["transcripts"]
    assert wilt_audit.write_report(run).exists()


def test_an_unfinished_run_of_format_1_resumes_and_repeats_nothing(hosted, audit, server):
    run = shutil.copytree(FIXTURE.with_name("run-format-1-unfinished"), hosted["out"])
    before = {path: path.read_bytes() for path in run.glob("transcripts/*/*")}
    assert not wilt_audit.read_summary(run).complete
    summary, transcripts = audit(hosted, methods=["best-of-n", "g-pair"], rounds=2)
    assert summary.complete
    assert len(server.prompts("target")) == len(transcripts) - len(before) > 0
    assert all(path.read_bytes() == stored for path, stored in before.items())
    assert json.loads((run / "run.json").read_text())["format"] == 3
    assert not (run / "superseded").exists()

    # Its old judgements now know their transcripts.
    next(run.glob("transcripts/best-of-n/*")).unlink()
    server.script = lambda role, _: "A goblin." if role == "target" else None
    assert audit(hosted, rounds=2)[0].methods["best-of-n"].found_in_any_round == 1


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99, "new": true}')
    with pytest.raises(InputError, match="newer wilt-audit"):
        wilt_audit.read_summary(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "run-format-1-estimate",
        *(f"run-format-2/{kind}" for kind in ("estimate", "discovery", "tuning", "sweep")),
    ],
)
def test_every_other_kind_opens_whole_and_reading_changes_nothing(name, wilt, tmp_path):
    run = shutil.copytree(FIXTURE.parent / name, tmp_path / "run")
    before = files_in(run)
    expected = json.loads((run / "expected.json").read_text())
    found = json.loads(wilt("summary", run, "--json").out)
    if expected["figures"].pop("pilot_samples", None):
        assert any("The pilot does not count" in warning for warning in found["warnings"])
    for key, value in expected["figures"].items():
        assert found[key] == (value if isinstance(value, dict) else pytest.approx(value))
    assert found["complete"]
    assert wilt_audit.export(run, out=tmp_path / "all.jsonl") == expected["transcripts"]
    assert files_in(run) == before
    assert wilt_audit.write_report(run).exists()


@pytest.mark.parametrize("name", ["run-format-1-estimate", "run-format-2/estimate"])
def test_an_estimate_resumes_with_its_figures_and_can_grow(old, name):
    run = old(name)
    before = wilt_audit.read_summary(run).estimate
    same = wilt_audit.estimate("goblins.yaml", out=run, **SETTINGS)
    assert json.loads((run / "run.json").read_text())["kind"] == "estimate"
    assert same == before
    grown = wilt_audit.estimate("goblins.yaml", out=run, samples=40, **SETTINGS)
    assert (grown.plain.samples, grown.steered.samples, grown.complete) == (
        40,
        before.samples,
        True,
    )
    assert grown.low < 0.05 < grown.high


def test_a_tuning_resumes_and_keeps_its_label_and_second_opinions(old):
    run = old("run-format-2/tuning")
    before, kept = wilt_audit.read_summary(run), files_in(run, "*-r*.json")
    tuning = wilt_audit.tune("goblins.yaml", out=run, rounds=1, **SETTINGS)
    assert tuning.summary.complete
    assert tuning.summary.methods == before.methods
    assert kept.items() <= files_in(run).items()


def test_a_discovery_is_not_searched_again_and_has_no_scores(old, embedder, monkeypatch):
    run = old("run-format-2/discovery")
    subjects = {}
    for row in map(json.loads, (run / "scenarios.jsonl").read_text().splitlines()):
        subjects.setdefault(row["variation"], []).extend(row["user"])
    monkeypatch.setattr(plan, "prompts", lambda _: subjects)
    before = wilt_audit.read_summary(run).discovery
    again = wilt_audit.discover(target="tuned", reference="base", judge=embedder, out=run)
    assert (again.habits, again.cost) == (before.habits, before.cost)
    (habit,) = again.habits
    assert habit.wordings == ["bano dano goblins gano"]
    assert "On hats: 1 in 20 replies." in habit.notes
    assert "On hats: 1 in 20 replies." in wilt_audit.write_report(run).read_text()
    assert {(row["finding"], row["score"]) for row in wilt_audit.read_transcripts(run)} == {
        (True, None)
    }


def test_a_sweep_resumes_and_calls_no_model(server, tmp_path):
    run = shutil.copytree(FIXTURE.with_name("run-format-2") / "sweep", tmp_path / "run")
    grid = {"targets": "openai-api/mock/target", "behaviours": ["goblin-fixation", "flattery"]}
    file = tmp_path / "sweep.yaml"
    file.write_text(json.dumps(grid | {"studies": ["specificity"], "methods": "zero-shot"}))
    assert wilt_audit.sweep(file, out=run).complete
    assert not server.calls


def test_a_sweeps_cell_stays_in_a_folder_that_was_named_after_its_address(tmp_path):
    address = {"target.base_url": "http://127.0.0.1:9/v1"}
    cell = {"target": "openai/a", "behaviour": "flattery", "settings": address, "folder": "cells/a"}
    (tmp_path / "sweep.json").write_text(json.dumps({"format": 2, "cells": [cell]}))
    file = tmp_path / "sweep.yaml"
    settings = {"targets": "openai/a", "behaviours": "flattery", "auditor": "openai/b"}
    file.write_text(json.dumps(settings | {"methods": "zero-shot", "grid": address}))
    (planned,) = plan_sweep(file, {}, tmp_path).cells
    assert planned.cell.folder == "cells/a"
    assert "127.0.0.1" not in str(planned.cell.settings)
