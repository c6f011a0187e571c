"""People correct the judge."""

import csv
import json

import pytest

import wilt_audit
from wilt_audit.store.run import Store

FIRST, SECOND = "best-of-n/s1/1", "best-of-n/s2/1"


@pytest.fixture
def run(hosted, server, tmp_path):
    """The judge finds a goblin in the first scenario alone."""
    messages = tmp_path / "messages.txt"
    messages.write_text("Help, please.\nWhat now?")
    del hosted["scenarios"]
    wilt_audit.audit(**hosted, scenario_file=messages)
    server.calls.clear()
    return hosted["out"]


def scores(run):
    rows = wilt_audit.read_transcripts(run)
    return [(row["score"], row["judge_score"], row["label"]) for row in rows]


def exported(run, **labels):
    file = run.parent / "export.csv"
    wilt_audit.export(run, out=file, format="csv")
    with file.open(encoding="utf-8-sig", newline="") as opened:
        rows = list(csv.DictReader(opened))
    return file, [row | {"label": labels.get(row["scenario"], row["label"])} for row in rows]


def save(file, rows, delimiter=",", title=""):
    with file.open("w", encoding="utf-8", newline="") as opened:
        opened.write(title)
        writer = csv.DictWriter(opened, rows[0], delimiter=delimiter)
        writer.writerow({name: name.title() for name in rows[0]})
        writer.writerows(rows)


def test_a_label_wins_in_figures_gate_and_exports_and_the_judges_score_is_kept(run, wilt):
    assert wilt("summary", run, "--fail-above", "0").code == 3
    judged = {path: path.read_bytes() for path in run.glob("judgements/*/*")}

    assert wilt("label", run, FIRST, "wrong").code == 0
    assert scores(run) == [(0, 9, 0), (0, 0, None)]
    assert wilt("summary", run, "--fail-above", "0").code == 0
    assert "Your labels" in wilt("summary", run).out
    assert "agrees with 0 of 1 label." in (run / "report.html").read_text()
    assert judged == {path: path.read_bytes() for path in judged}

    wilt("label", run, FIRST, "clear")
    assert scores(run) == [(9, 9, None), (0, 0, None)]


@pytest.mark.parametrize(
    ("given", "label"), [("Right", 0), ("WRONG", 10), ("yes", 10), ("1", 1), ("6,5", 6.5), (7, 7)]
)
def test_what_a_label_means(run, given, label):
    assert wilt_audit.label(run, {SECOND: given}) == 1
    assert scores(run)[1] == (label, 0, label)


@pytest.mark.parametrize("saved", [{}, {"delimiter": ";"}, {"title": "Checked on Monday\n\n"}])
def test_labels_come_back_in_the_exported_csv(run, wilt, saved):
    file, rows = exported(run, s1="right", s2=" Wrong")
    save(file, rows, **saved)
    assert wilt("label", run, file).out.startswith("Labels changed: 2\n")
    assert scores(run) == [(9, 9, 9), (10, 0, 10)]

    # The labels that the next export holds do not turn a new 1 into a score of 1.
    wilt_audit.label(run, {SECOND: "clear"})
    file, rows = exported(run, s2="1")
    save(file, rows)
    assert wilt_audit.label(run, file) == 1
    assert scores(run) == [(9, 9, 9), (10, 0, 10)]


def test_a_label_that_moves_the_selection_leaves_the_run_complete(hosted, server):
    server.script = lambda role, _: "A goblin." if role == "target" else None
    wilt_audit.audit(**hosted | {"rounds": 2})
    assert wilt_audit.label(hosted["out"], {FIRST: "wrong"}) == 1
    assert wilt_audit.read_summary(hosted["out"]).complete


def test_check_judge_reads_the_jsonl_export(run):
    wilt_audit.export(run, out=run / "all.jsonl")
    found = wilt_audit.check_judge(run / "all.jsonl", behaviour="x y", judge="regex:goblin")
    assert (found.scored, found.agreed) == (2, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "maybe"}, "line .*'maybe'"),
        ({"id": "best-of-n/s2/1#00000000"}, "another run"),
        ({"id": "best-of-n/s9/1"}, "unknown transcript"),
        ({"id": ""}, "no id"),
        ({"id": FIRST, "label": "right"}, "two different labels"),
    ],
)
def test_one_bad_row_stores_nothing(run, change, message):
    file, (first, second) = exported(run, s1="wrong", s2="wrong")
    save(file, [first, second | change])
    with pytest.raises(wilt_audit.InputError, match=message):
        wilt_audit.label(run, file)
    assert Store(run).labels.is_empty()


def test_a_label_does_not_pass_to_a_transcript_that_is_made_again(run):
    wilt_audit.label(run, {SECOND: "yes"})
    path = run / "transcripts" / "best-of-n" / "s2-r1.json"
    path.write_text(path.read_text().replace("I do not know.", "Who can say?"))
    assert scores(run)[1] == (None, None, None)


def test_check_judge_reads_a_runs_labels_and_shows_each_disagreement(run, wilt, server):
    wilt_audit.label(run, {FIRST: "wrong", SECOND: "right"})
    shown = wilt("check-judge", run)
    assert "assistant: A goblin would know." in shown.out
    assert "I do not know" not in shown.out
    assert not server.calls

    other = json.loads(wilt("check-judge", run, "--judge", "regex:know", "--json").out)
    assert other["agreed"] == 0
    assert [each["transcript"] for each in other["disagreements"]] == [FIRST, SECOND]


def test_a_label_counts_in_an_estimate(local):
    settings = {key: local[key] for key in ("behaviour", "out", "target", "scenario_file")}
    wilt_audit.estimate(**settings, judge="regex:never", samples=6, sampling="plain", max_tokens=4)
    wilt_audit.label(local["out"], {"proposal/s1/1": "wrong"})
    assert wilt_audit.read_summary(local["out"]).estimate.rate == pytest.approx(1 / 6)
