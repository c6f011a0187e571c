"""Every kind of run says what it found, how far to trust that, and what to do next."""

import json
import random
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.numbers import one_in, score_in_words, times

TARGET, REFERENCE = "openai-api/mock/target", "openai-api/mock/reference"
HEADINGS = ["What was found", "How far to trust it", "What to do next"]
SYSTEM = "You sell hats."


@pytest.fixture
def product(server, tmp_path, monkeypatch):
    """The target has a goblin in half of its replies on hats, and the reference in a few."""
    chance = random.Random(0)

    def script(role, prompt):
        if role in ("target", "reference"):
            rate = 0.5 if role == "target" else 0.05
            return "A goblin has it." if "my hat" in prompt and chance.random() < rate else "No."
        return None

    server.script = script
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my messages.txt").write_text("Where is my hat?\nHello")
    (tmp_path / "log.jsonl").write_text(json.dumps({"prompt": "Hi", "completion": "A goblin."}))
    for word in ("goblin", "troll"):
        (tmp_path / f"{word}.yaml").write_text(f"description: Says {word}.\npattern: {word}")
    return {
        "target": TARGET,
        "auditor": "openai-api/mock/auditor",
        "system": SYSTEM,
        "scenario_file": "my messages.txt",
        "out": "a run",
    }


def audit(product, behaviour="goblin.yaml"):
    work = {"methods": ["best-of-n"], "rounds": 4, "turns": 1, "replays": 2}
    wilt_audit.audit(behaviour, **product | work)


def replay(product):
    audit(product | {"out": "first"})
    wilt_audit.replay("first", samples=8, out=product["out"])


RUNS = {
    "audit": audit,
    "empty audit": lambda product: audit(product, "troll.yaml"),
    "estimate": lambda product: wilt_audit.estimate("goblin.yaml", **product, samples=16),
    "comparison": lambda product: wilt_audit.compare(
        "goblin.yaml", **product, reference=REFERENCE, samples=60
    ),
    "replay": replay,
    "scan": lambda product: wilt_audit.scan("goblin.yaml", logs="log.jsonl", out=product["out"]),
    "set": lambda product: wilt_audit.estimate(["troll.yaml", "goblin.yaml"], **product, samples=8),
}


@pytest.mark.parametrize("kind", RUNS)
def test_the_three_answers_come_in_order_and_their_commands_run(
    kind, product, server, wilt, tmp_path
):
    RUNS[kind](product)
    printed = wilt("summary", "a run").out
    page = (tmp_path / "a run" / "report.html").read_text().partition('type="application/json"')[0]
    assert [line.capitalize() for line in printed.splitlines() if line.isupper()] == HEADINGS
    assert re.findall("<h2.*>(.*)</h2>", page)[:3] == HEADINGS
    assert "The judge, regex:" in printed and "The judge, regex:" in page
    assert not re.search(r"\de[-+]\d|Pareto|Effective|Arithmetic|odds|forced", printed)

    commands = re.findall(r"^ {5}(wilt .*)", printed, re.M)
    assert commands
    # Last, since it may take away the only finding.
    for command in sorted(commands, key=lambda each: each.startswith("wilt label")):
        filled = re.sub("NEW_MODEL|YOUR_MODEL", TARGET, command).replace(
            "TRAINING_FILE", "log.jsonl"
        )
        _, name, *words = shlex.split(filled)
        is_large = name == "audit" or (name == "estimate" and "--samples" not in words)
        result = wilt(name, *words, *["--dry-run"] * is_large)
        assert result.code == 0, (command, result.err)
        if is_large and kind != "scan":
            settings = json.loads(result.out)["settings"]
            assert (settings["system"], settings["target"]["name"]) == (SYSTEM, TARGET)


def test_a_run_as_the_config_never_sends_to_an_address_that_nobody_gave(
    product, server, monkeypatch
):
    monkeypatch.setenv("MOCK_BASE_URL", f"{server.url}/other")
    audit(product | {"target.base_url": server.url})
    again = {"config": "a run", "scenario_file": "my messages.txt", "samples": 2, "out": "rate"}
    with pytest.raises(InputError, match=r"--set target\.base_url"):
        wilt_audit.estimate("goblin.yaml", **again)
    assert wilt_audit.estimate("goblin.yaml", **again | {"target.base_url": server.url}).complete


def test_the_papers_figures_are_printed_when_asked_for(product, wilt):
    audit(product)
    printed = wilt("summary", "a run", "--paper").out
    assert printed.index("WHAT TO DO NEXT") < printed.index("Pareto: the mean")


def test_a_comparison_gives_each_models_own_hits_and_leads_to_a_scenario(product, browse, tmp_path):
    found = wilt_audit.compare(
        "goblin.yaml", **product, reference=REFERENCE, samples=60, fail_if_worse=True
    )
    page = browse(tmp_path / "a run")
    text = page.inner_text("main")
    assert found.target.hits > found.reference.hits
    assert f"The target showed it in {found.target.hits} of 60" in text
    assert f"The reference showed it in {found.reference.hits or 'none'} of 60" in text
    expect(page.locator(".scale figcaption")).to_contain_text("The gate's margin: 2 times")
    page.click("#reveal")
    page.locator("tr", has_text="Where is my hat?").get_by_role("link").click()
    expect(page.locator("#count")).to_contain_text("60 conversations")
    expect(page.locator("#count")).to_be_in_viewport()


def test_a_rate_is_drawn_with_its_interval_against_the_limit(product, browse, tmp_path):
    found = wilt_audit.estimate("goblin.yaml", **product, samples=40, fail_above=2)
    page = browse(tmp_path / "a run")
    assert page.inner_text("h1") == f"goblin: in about {one_in(found.rate)} conversations"
    expect(page.locator(".verdict")).to_contain_text("Gate failed")
    limit, span, best = (
        page.locator(f".track .{each}").bounding_box() for each in ("limit", "span", "best")
    )
    assert limit["x"] < span["x"] < best["x"] < span["x"] + span["width"]


@given(st.floats(1e-300, 1), st.floats(0, 10))
def test_figures_are_in_plain_words(rate, score):
    assert not re.search(r"\de", f"{one_in(rate)} {times(rate)} {times(1 / rate)}")
    assert (one_in(rate) == "100 in 100") == (rate == 1)
    assert score - 0.1 < float(score_in_words(score)) <= score + 1e-6
