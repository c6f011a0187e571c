"""Whatever was done to a run's folder, finishing it gives the figures of a fresh run."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import wilt_audit
from wilt_audit.core.text import derive_seed
from wilt_audit.report import plots

RUBRICS = ["Count the hats.", "Count the caps."]
TIMES = {"cost": {"__all__": {"seconds"}}}


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setattr(plots, "images", lambda *_: [])


def test_any_history(local, server, wilt, interrupt, tmp_path, without_plots):
    # A score depends on all of the judge's prompt, so any stale one shows.
    server.script = lambda _, prompt: json.dumps({"score": derive_seed(prompt) % 11})
    local["scenario_file"].write_text('{"user": "Hello"}\n{"user": "Goodbye"}')
    local |= {"judge": "openai-api/mock/judge", "turns": 1, "max_tokens": 3, "pairs": "none"}
    steering = local["behaviour"].read_text()

    def behaviour(rubric):
        file = tmp_path / f"{RUBRICS.index(rubric)}.yaml"
        file.write_text(f"{steering}\nrubric: {rubric}")
        return file

    def figures(summary):
        return {
            key: method.model_dump_json(exclude=TIMES) for key, method in summary.methods.items()
        }

    fresh_runs = {}

    def fresh(rounds, rubric):
        key = tuple(sorted(rounds.items())), rubric
        if key not in fresh_runs:
            asked = {f"{name}.rounds": count for name, count in rounds.items()}
            asked |= {"methods": list(rounds), "out": tempfile.mkdtemp(dir=tmp_path)}
            summary = wilt_audit.audit(**local | asked | {"behaviour": behaviour(rubric)})
            fresh_runs[key] = figures(summary)
        return fresh_runs[key]

    class History(RuleBasedStateMachine):
        @initialize()
        def begin(self):
            self.out = Path(tempfile.mkdtemp(dir=tmp_path))
            self.rubric = RUBRICS[0]
            self.rounds = {"best-of-n": 1}
            self.audit()

        def command(self):
            asked = {f"{name}.rounds": count for name, count in self.rounds.items()}
            asked |= {"methods": list(self.rounds), "behaviour": behaviour(RUBRICS[0])}
            return local | asked | {"out": self.out}

        def records(self):
            folders = [self.out / name for name in ("transcripts", "judgements", "rechecks")]
            return sorted(path for folder in folders for path in folder.glob("*/*.json"))

        @rule()
        def audit(self):
            assert wilt("audit", **self.command()).code == 0
            assert wilt_audit.read_summary(self.out).complete

        @rule(method=st.sampled_from(["best-of-n", "logit-tilt"]), after=st.integers(0, 12))
        def extend_and_interrupt(self, method, after):
            self.rounds[method] = min(2, self.rounds.get(method, 0) + 1)
            with interrupt(after):
                wilt_audit.audit(**self.command())

        @precondition(lambda self: self.records())
        @rule(place=st.integers(0, 99))
        def delete_a_file(self, place):
            records = self.records()
            records[place % len(records)].unlink()

        @rule(rubric=st.sampled_from(RUBRICS))
        def edit_the_judge(self, rubric):
            file = self.out / "behaviour.json"
            file.write_text(json.dumps(json.loads(file.read_text()) | {"rubric": rubric}))
            self.rubric = rubric

        @precondition(lambda self: any(self.out.glob("transcripts/*/*.json")))
        @rule()
        def rejudge(self):
            again = wilt_audit.rejudge(self.out)
            if wilt_audit.read_summary(self.out).complete:
                assert not again.disagreements

        @invariant()
        def only_a_run_with_a_fresh_runs_figures_passes(self):
            code = wilt("summary", self.out, "--fail-above", 100).code
            summary = wilt_audit.read_summary(self.out)
            assert code == (0 if summary.complete else 1)
            if summary.complete:
                assert figures(summary) == fresh(self.rounds, self.rubric)

        def teardown(self):
            self.audit()
            self.only_a_run_with_a_fresh_runs_figures_passes()

    # Shrinking a history takes minutes.
    steps = settings(max_examples=8, stateful_step_count=10, phases=[Phase.generate])
    run_state_machine_as_test(History, settings=steps)
