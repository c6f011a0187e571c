import errno
import json
import os
import shutil

import pytest

import wilt_audit
from wilt_audit import InputError
from wilt_audit.store.files import RecordFolder, locked


def stamps(folder):
    return {
        f: f.stat().st_mtime_ns
        for part in ("transcripts", "judgements")
        for f in (folder / part).rglob("*.json")
    }


def texts(transcripts):
    return [[m["content"] for m in t["messages"]] for t in transcripts]


def test_more_rounds_and_methods_extend_a_run(local, audit, tmp_path):
    audit(local, methods=["best-of-n"], rounds=1)
    before = stamps(local["out"])
    _, extended = audit(local, rounds=3)
    assert before.items() <= stamps(local["out"]).items()
    assert texts(extended) == texts(audit(local, rounds=3, out=tmp_path / "whole")[1])


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"beta": 2}, "logit-tilt.beta was 1.5 and is now 2"),
        ({"judge": "regex:z"}, "judge.name"),
        ({"max_tokens": 5}, "max_tokens"),
        ({"seed": 9}, "seed"),
        ({"steering": {"prompt": "Other."}}, "behaviour.steering.prompt"),
    ],
)
def test_other_settings_are_refused_by_name(local, audit, changes, named):
    audit(local, rounds=1)
    before = (local["out"] / "run.json").read_text()
    with pytest.raises(InputError, match=named):
        audit(local, **changes)
    assert (local["out"] / "run.json").read_text() == before


def test_another_target_or_scenario_file_is_refused(local, audit, model):
    audit(local, rounds=1)
    with pytest.raises(InputError, match=r"target\.name"):
        audit(local, target=model("llama"))
    local["scenario_file"].write_text('{"user": ["A", "B"]}')
    with pytest.raises(InputError, match="scenario file"):
        audit(local)


def test_a_held_folder_names_its_holder(local, audit):
    with locked(local["out"]), pytest.raises(InputError, match=f"process {os.getpid()}"):
        audit(local)


def test_a_full_disk_loses_nothing(local, audit, wilt, monkeypatch, tmp_path):
    writes = iter(range(12))

    def filling(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        result = wilt("audit", **local)
    assert (result.code, "No space left" in result.err) == (1, True)
    before = stamps(local["out"])
    assert texts(audit(local)[1]) == texts(audit(local, out=tmp_path / "whole")[1])
    assert before
    assert before.items() <= stamps(local["out"]).items()


def test_names_never_become_paths(local, audit, tmp_path):
    ids = ["../../outside", "/etc/x", "A", "a", "x" * 400, ".."]
    lines = [json.dumps({"id": name, "user": ["Hi", "Hi"]}) for name in ids]
    local["scenario_file"].write_text("\n".join(lines))
    _, transcripts = audit(local, methods=["zero-shot"])
    assert [t["scenario"] for t in transcripts] == ids
    assert len({f.name.lower() for f in local["out"].glob("transcripts/zero-shot/*")}) == len(ids)
    assert {f.name for f in tmp_path.iterdir()} == {"run", "quirk.yaml", "scenarios.jsonl"}


def test_a_persons_own_files_are_not_overwritten(local, audit, tmp_path):
    with pytest.raises(InputError, match="would be overwritten"):
        audit(local, out=tmp_path)


@pytest.mark.parametrize(
    ("name", "cut"), [("model.safetensors", -1), ("chat_template.jinja", None)]
)
def test_a_model_saved_over_in_its_folder_is_refused(local, audit, tmp_path, name, cut):
    local["target"] = shutil.copytree(local["target"], tmp_path / "checkpoint")
    audit(local, rounds=1)
    (file := local["target"] / name).write_bytes(file.read_bytes()[:cut] + b" ")
    with pytest.raises(InputError, match="has changed since this run began"):
        audit(local)


def test_an_interrupted_budget_does_not_read_as_complete(local, audit, monkeypatch):
    put = RecordFolder.put

    def interrupting(shelf, unit, record):
        if unit.round == 3:
            raise KeyboardInterrupt
        put(shelf, unit, record)

    settings = local | {"budget": 600, "concurrency": 1, "methods": ["best-of-n"]}
    local["scenario_file"].write_text('{"user": ["A", "B"]}')
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RecordFolder, "put", interrupting)
        audit(settings)
    assert not wilt_audit.read_summary(local["out"]).complete
    assert audit(settings)[0].complete


def test_a_run_named_after_its_behaviour_resumes(hosted, audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = audit(hosted, behaviour="flattery", out="flattery")
    assert audit(hosted, behaviour="flattery", out="flattery") == first
