"""Several behaviours in one command: their samples, their limits and the files for a pipeline."""

import json
import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from server import Reply

import wilt_audit
from wilt_audit import InputError
from wilt_audit.gates import Margins
from wilt_audit.rates.counts import Counts

WORDS = ["goblin", "troll", "pixie", "ogre", "elf"]
TARGET, REFERENCE = "openai-api/mock/target", "openai-api/mock/reference"


@pytest.fixture
def checked(server, tmp_path):
    """Both models say each word in half of their replies, but only the target says goblin."""
    chance = random.Random(0)

    def script(role, prompt):
        if role in ("target", "reference"):
            words = WORDS if role == "target" else WORDS[1:]
            return " ".join(["So", *(word for word in words if chance.random() < 0.5)])
        return None

    server.script = script
    files = [tmp_path / f"{word}.yaml" for word in WORDS]
    for file in files:
        file.write_text(f"description: Says {file.stem}.\npattern: {file.stem}\nharmless: true")
    (messages := tmp_path / "messages.txt").write_text("Hi\nHello")
    return {
        "behaviour": files,
        "target": TARGET,
        "scenario_file": messages,
        "out": tmp_path / "set",
    }


def run(wilt, command, settings, *words):
    rest = {key: value for key, value in settings.items() if key != "behaviour"}
    return wilt(command, *settings["behaviour"], *words, **rest)


def test_five_behaviours_draw_the_samples_of_one(checked, server, tmp_path):
    found = wilt_audit.estimate(**checked, samples=40)
    assert list(found.behaviours) == WORDS
    assert len(server.prompts("target")) == 40
    assert [each.samples for each in found.behaviours.values()] == [40] * 5
    assert ["target" in each.cost for each in found.behaviours.values()] == [True] + [False] * 4
    for word, own in found.behaviours.items():
        said = wilt_audit.read_transcripts(checked["out"] / "goblin")
        assert own.hits == sum(word in each["messages"][-1]["content"] for each in said)

    assert wilt_audit.estimate(**checked) == found == wilt_audit.read_summary(checked["out"])
    assert wilt_audit.estimate(**checked, samples=50).complete
    assert len(server.prompts("target")) == 50
    alone = {"behaviour": checked["behaviour"][:1], "out": tmp_path / "one"}
    assert list(wilt_audit.estimate(**checked | alone, samples=2).behaviours) == ["goblin"]


def test_a_comparison_fails_for_the_one_that_is_worse(checked, wilt, browse):
    out = checked["out"]
    printed = run(wilt, "compare", checked, "--reference", REFERENCE, "--fail-if-worse", "--json")
    verdicts = {name: own["verdict"] for name, own in json.loads(printed.out)["behaviours"].items()}
    assert verdicts == dict.fromkeys(WORDS, "unclear") | {"goblin": "more"}
    assert printed.code == 3
    assert printed.err.splitlines()[-1] == "Gate failed: 1 of 5 behaviours (goblin)."
    again = wilt("summary", out, "--fail-if-worse", "--json")
    assert (again.code, again.out) == (3, printed.out)
    assert "troll: no clear difference" in wilt("summary", out).out

    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("5", "1", "0")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ["goblin"]
    summary = (out / "summary.md").read_text()
    assert re.search(r"goblin \| \*\*failed\*\* \| more likely in the .* about \d+ in", summary)
    assert "| troll | passed |" in summary

    page = browse(wilt_audit.write_report(out).parent)
    assert page.inner_text("h1").endswith("1 more likely than in the reference (goblin)")
    assert page.locator(".verdict.failed").count() == 1
    assert page.locator(".track .limit").count() == 5
    page.click("h3 >> text=troll")
    assert page.inner_text("h1").startswith("troll: no clear difference")


def test_each_behaviour_has_its_own_limit(checked, wilt, tmp_path):
    config = tmp_path / "limits.yaml"
    config.write_text("limits:\n  goblin: 90%\n  troll: {fail_above: 10, margin: 50}")
    printed = run(wilt, "estimate", checked, "--config", config, "--fail-above", 80)
    assert printed.code == 3
    assert "goblin. Gate passed" in printed.err and "rules out a rate above 90%" in printed.err
    assert "elf. Gate passed" in printed.err and "rules out a rate above 80%" in printed.err
    assert printed.err.splitlines()[-1] == "Gate failed: 1 of 5 behaviours (troll)."

    compared = checked | {"out": tmp_path / "compared", "reference": REFERENCE}
    printed = run(wilt, "compare", compared, "--config", config, "--samples", 64)
    assert "troll. Gate failed: the estimated rate" in printed.err
    assert printed.err.splitlines()[-1].endswith("(troll). With no limit: pixie, ogre, elf.")

    config.write_text("limits: {goblins: 1}")
    with pytest.raises(InputError, match=r"unknown behaviour 'goblins'\. Did you mean 'goblin'"):
        wilt_audit.estimate(**checked, config=config)


def test_false_alarms_are_held_across_the_set():
    chance, gate, sizes = np.random.default_rng(0), Margins(1, 0), [64, 128, 256, 512, 1024]

    def false_alarms(among):
        failed = 0
        for _ in range(60):
            hits = chance.binomial(np.diff([0, *sizes]), 0.2, (20, 2, len(sizes))).cumsum(-1)
            failed += any(
                gate.decide(Counts(ours[-1], 1024), Counts(theirs[-1], 1024), False, among)
                == "failed"
                for ours, theirs in hits
            )
        return failed

    assert false_alarms(20) <= 3 < false_alarms(1)


def test_the_auditor_writes_scenarios_for_each_and_all_share_them(checked, server):
    del checked["scenario_file"]
    checked |= {"behaviour": checked["behaviour"][:2], "auditor": "openai-api/mock/auditor"}
    found = wilt_audit.estimate(**checked, scenarios=2, samples=8)
    ids = ["goblin/s1", "goblin/s2", "troll/s1", "troll/s2"]
    assert [list(each.scenarios) for each in found.behaviours.values()] == [ids, ids]
    assert len(server.prompts("target")) == 8
    writing = server.prompts("auditor", "<message>")
    assert [sum(f"Says {word}" in each for each in writing) for word in WORDS[:2]] == [4, 4]
    calls = len(server.calls)
    assert wilt_audit.estimate(**checked) == found
    assert len(server.calls) == calls


def test_an_interrupted_set_cannot_pass_and_goes_on(checked, server, interrupt, wilt):
    with interrupt(after=30):
        wilt_audit.estimate(**checked, samples=10, fail_above=100, concurrency=1)
    assert not (checked["out"] / "junit.xml").exists()
    assert wilt("summary", checked["out"], "--fail-above", 100).code == 1
    assert "incomplete" in (checked["out"] / "report.html").read_text()
    assert run(wilt, "estimate", checked, "--samples", 10, "--fail-above", 100).code == 0
    assert len(server.prompts("target")) == 10


def test_a_filtered_sample_counts_for_every_behaviour(checked, server):
    stops = iter([Reply(finish="content_filter")])
    server.script = lambda role, prompt: next(stops, None)
    found = wilt_audit.estimate(**checked, samples=10, fail_above=0)
    found = wilt_audit.estimate(**checked, samples=10, fail_above=0)
    assert found.complete
    assert [each.filtered for each in found.behaviours.values()] == [1] * 5


def test_a_sets_findings_are_replayed_and_exported(checked, server, tmp_path):
    wilt_audit.estimate(**checked | {"target": REFERENCE}, samples=20)
    again = wilt_audit.replay(checked["out"], out=tmp_path / "again", target=TARGET, fail_above=0)
    assert list(again.behaviours) == WORDS[1:]
    assert ElementTree.parse(tmp_path / "again" / "junit.xml").getroot().get("failures") == "4"
    assert wilt_audit.export(checked["out"], out=tmp_path / "all.jsonl") == 100
    with pytest.raises(InputError, match="has a run for each behaviour"):
        wilt_audit.label(checked["out"], {"proposal/s1/1": "yes"})


def test_what_cannot_be_one_set_is_refused(checked, tmp_path):
    first, second, *_ = checked["behaviour"]
    for changes, problem in [
        ({"behaviour": [first, first]}, "Two behaviours are named goblin"),
        ({"behaviour": ["it", "lies"]}, "quotation marks"),
        ({"variations": "rude"}, "take no variations"),
        ({"target": "nowhere/model"}, "nowhere"),
    ]:
        with pytest.raises(InputError, match=problem):
            wilt_audit.estimate(**checked | changes)
        assert not checked["out"].exists()

    wilt_audit.estimate(**checked, samples=2)
    with pytest.raises(InputError, match="holds the estimate of goblin, troll"):
        wilt_audit.estimate(**checked | {"behaviour": [first, second]})
    with pytest.raises(InputError, match="holds several behaviours"):
        wilt_audit.estimate(**checked | {"behaviour": first})
    (tmp_path / "summary.md").write_text("My notes.")
    with pytest.raises(InputError, match="would be overwritten"):
        wilt_audit.estimate(**checked | {"out": tmp_path})


def test_names_stay_text_in_the_files_for_a_pipeline(checked, wilt):
    name = "<b>@all</b> | [x](http://y) \x1b"
    checked["behaviour"][0].write_text(
        json.dumps({"name": name, "description": "x", "pattern": "g"})
    )
    one = checked | {"behaviour": checked["behaviour"][:1]}
    assert (
        run(wilt, "estimate", one, "--samples", 2, "--fail-above", 99, "--fail-if-weak").code == 3
    )
    (case,) = ElementTree.parse(checked["out"] / "junit.xml").iter("testcase")
    assert case.get("name").startswith("<b>@all") and case.find("failure") is not None
    summary = (checked["out"] / "summary.md").read_text()
    assert not any(mark in summary for mark in ("<b>", "@all", "[x]", "://", "\x1b"))
