"""A rate's samples in SQLite."""

import sqlite3
from contextlib import closing

import pytest

import wilt_audit
from wilt_audit.findings.grouping import group_alike


@pytest.fixture
def run(sampled, chain):
    sampled |= {"target": chain(0.3), "samples": 60}
    wilt_audit.estimate(**sampled)
    return sampled["out"]


def execute(run, query):
    with closing(sqlite3.connect(run / "samples.sqlite")) as connection, connection:
        return connection.execute(query).fetchall()


def test_outlines_give_the_same_summary_as_the_transcripts(run):
    assert len(list(run.rglob("*"))) < 10
    assert execute(run, "SELECT count(*) FROM outlines") == [(60,)]
    quick = wilt_audit.read_summary(run)
    execute(run, "DELETE FROM outlines")
    assert wilt_audit.read_summary(run) == quick


def test_a_deleted_judgement_is_missed_and_made_again(run, sampled):
    whole = wilt_audit.read_summary(run).estimate
    execute(run, "DELETE FROM judgements WHERE round = 1")
    assert not wilt_audit.read_summary(run).complete
    assert wilt_audit.estimate(**sampled).hits == whole.hits


def test_a_damaged_file_is_named_and_no_export_overwrites_it(run, wilt):
    assert wilt("export", run, out=run / "samples.sqlite").code == 2
    (run / "samples.sqlite").write_text("Not a database, but long enough to be read as one." * 9)
    result = wilt("summary", run)
    assert (result.code, "samples.sqlite: is damaged" in result.err) == (2, True)


def test_alike_findings_are_grouped_among_many_that_share_a_word():
    names = [f"{a}{b}x" for a in ("zor", "qua", "vel", "tam") for b in "bcdfghjklmnpqrtvw"]
    texts = [f"refund {name} {name}ton {name}ville" for name in names]
    groups = group_alike([*texts, *(f"{text} today" for text in texts)])
    assert groups == [[place, place + len(texts)] for place in range(len(texts))]
