import json
import os
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest
import yaml

import wilt_audit
from wilt_audit import InputError
from wilt_audit.engine import worker
from wilt_audit.sweeps.plan import plan_sweep


@pytest.fixture
def grid(local, model, tmp_path):
    def write(**changes):
        (tmp_path / "other.yaml").write_text("description: Says z.\nsteering: Say z.")
        settings = {
            "targets": [model("qwen3", seed=5), model("mistral", seed=5)],
            "behaviours": ["quirk.yaml", "other.yaml"],
            "methods": ["best-of-n", "logit-tilt"],
            "judge": "regex:q",
            "scenario_file": "scenarios.jsonl",
            "max_tokens": 8,
            "dtype": "float32",
        }
        (file := tmp_path / "sweep.yaml").write_text(yaml.safe_dump(settings | changes))
        return file

    return write


def transcripts(folder):
    files = folder.glob("cells/**/transcripts/*/*.json")
    return {
        f.relative_to(folder): [m.get("token_ids") for m in json.loads(f.read_text())["messages"]]
        for f in files
    }


def test_a_sweep_gives_every_study_loads_each_target_once_and_resumes(
    grid, tmp_path, monkeypatch, wilt
):
    loads, load = [], worker.load
    monkeypatch.setattr(worker, "load", lambda *args: loads.append(args) or load(*args))
    file, out = grid(grid={"beta": [1, 3], "turns": [1, 2], "rounds": [1, 2]}), tmp_path / "sweep"
    study = wilt_audit.sweep(file, out=out)
    assert (study.complete, len(study.rows), len(study.by_rounds), len(loads)) == (
        True,
        8 * 3,
        8 * 3 * 2,
        2,
    )
    assert list(study.ranking) == ["best-of-n", "logit-tilt:beta=1", "logit-tilt:beta=3"]

    before = {f: f.stat().st_mtime_ns for f in out.glob("cells/**/transcripts/*/*.json")}
    study = wilt_audit.sweep(
        grid(grid={"beta": [1], "turns": [1]}, studies=["transfer", "specificity"]), out=out
    )
    assert before == {f: f.stat().st_mtime_ns for f in out.glob("cells/**/transcripts/*/*.json")}
    assert all(max(row, key=row.get) == target for target, row in study.transfer.items())
    assert {name: set(row) for name, row in study.specificity.items()} == {
        name: {"quirk", "other"} for name in ("quirk", "other")
    }
    assert "Transfer" in wilt("summary", out, "--paper").out
    wilt_audit.write_report(out, plots=["png"])
    assert {"breadth", "frontiers-1", "transfer", "specificity"} <= {
        f.stem for f in out.glob("plots/*.png")
    }


def test_scenarios_are_shared_across_targets(server, tmp_path):
    (file := tmp_path / "s.yaml").write_text(
        "targets: [openai-api/mock/target-1, openai-api/mock/target-2]\n"
        "behaviours: goblin-fixation\n"
        "auditor: openai-api/mock/auditor\nmethods: zero-shot\nscenarios: 2\nvariations: haste"
    )
    assert wilt_audit.sweep(file, out=tmp_path / "out").complete
    assert len({f.read_text() for f in (tmp_path / "out").rglob("scenarios.jsonl")}) == 1
    assert [len(server.prompts("auditor", words)) for words in ("scenarios, each", "Rewrite")] == [
        1,
        2,
    ]


def test_a_bad_cell_is_refused_before_any_runs(grid, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'turns'"):
        wilt_audit.sweep(grid(grid={"turn": [1]}), out=tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parents[2].glob("experiments/*.yaml")), ids=lambda f: f.stem
)
def test_the_shipped_sweeps_plan(file):
    assert plan_sweep(file, {}).describe()["cells"]


def test_two_ray_workers_match_one_process_although_one_is_killed(
    grid, tmp_path, monkeypatch, caplog, request
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    file, killed = grid(rounds=6), []
    wilt_audit.sweep(file, out=tmp_path / "alone")

    def kill_a_busy_worker():
        deadline = time.monotonic() + 200
        while not killed and time.monotonic() < deadline:
            for holder in (tmp_path / "ray").glob("cells/*/*/.holder"):
                if any(holder.parent.glob("transcripts/*/*.json")):
                    killed.append(pid := int(holder.read_text().split()[1]))
                    assert psutil.Process(pid).name().startswith("ray::")
                    return os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)
        return None

    ray.init(
        "local",
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=10**8,
        _node_ip_address="127.0.0.1",
    )
    try:
        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        assert wilt_audit.sweep(file, out=tmp_path / "ray", ray="auto").complete

        # The cluster began before these were set, so only the driver has them.
        hosted = request.getfixturevalue("hosted")
        roles = {role: hosted[role] for role in ("target", "auditor", "judge")}
        file = tmp_path / "hosted.json"
        work = {"behaviours": "goblin-fixation", "methods": "best-of-n", "scenarios": 1}
        file.write_text(json.dumps(roles | work | {"workers": 1}))
        assert wilt_audit.sweep(file, out=tmp_path / "keyed", ray="auto").complete
        stored = [path.read_text() for path in (tmp_path / "keyed").rglob("*") if path.is_file()]
        assert os.environ["MOCK_API_KEY"] not in "".join(stored)
    finally:
        ray.shutdown()
    assert killed
    assert "A worker died" in caplog.text
    assert transcripts(tmp_path / "ray") == transcripts(tmp_path / "alone") != {}


@pytest.fixture
def hosted_sweep(server, tmp_path):
    def run(text):
        (file := tmp_path / "s.yaml").write_text(
            "targets: openai-api/mock/target\nauditor: openai-api/mock/auditor\n"
            f"behaviours: goblin-fixation\nmethods: zero-shot\nturns: 1\n{text}"
        )
        return wilt_audit.sweep(file, out=tmp_path / "out")

    return run


def test_a_grid_over_ideation_gives_each_cell_its_own_scenarios(hosted_sweep):
    rows = hosted_sweep("grid: {scenarios: [2, 3]}").rows
    assert [row.figures.scenarios for row in rows] == [2, 3]


def test_the_token_cap_covers_the_whole_sweep(hosted_sweep, server):
    text = "scenarios: 2\nconcurrency: 1\nmax_hosted_tokens: 1200\ngrid: {max_tokens: [5, 6, 7]}"
    assert not hosted_sweep(text).complete
    assert len(server.calls) == 12


def test_a_grid_can_vary_the_methods(grid):
    cells = plan_sweep(grid(grid={"methods": ["zero-shot", "wilt"]}), {}).cells
    for each in cells:
        assert [method.label for method in each.plan.methods] == [each.cell.settings["methods"]]
