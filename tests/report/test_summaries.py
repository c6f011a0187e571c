"""Every kind of run says what it found, how far to trust that, and what to do next."""

import json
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
    """The target has a goblin in every reply on hats, and the reference in its first."""
    slips = iter([True])

    def script(role, prompt):
        if role in ("target", "reference"):
            is_hit = "my hat" in prompt and (role == "target" or next(slips, False))
            return "A goblin has it." if is_hit else "No."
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


AUDIT = "--method best-of-n --rounds 1 --turns 1 --set replays=2"
RUNS = {
    "audit": [f"audit goblin.yaml {AUDIT}"],
    "empty audit": [f"audit troll.yaml {AUDIT}"],
    "estimate": ["estimate goblin.yaml --samples 2 --judge regex:gob"],
    "comparison": [f"compare goblin.yaml --reference {REFERENCE} --samples 20"],
    "replay": [f"audit goblin.yaml {AUDIT} --out first", "replay first --samples 2"],
    "scan": ["scan goblin.yaml --logs log.jsonl"],
    "set": ["estimate troll.yaml goblin.yaml --samples=2"],
}


@pytest.fixture
def typed(product, wilt):
    """Runs a command on the product. Unless it says otherwise, its folder is "a run"."""

    def run(line):
        name, *words = line.split()
        settings = {} if name in ("replay", "scan") else product | {"out": None}
        return wilt(name, "--out", product["out"], *words, **settings)

    return run


def suggested(printed):
    return [shlex.split(each) for each in re.findall(r"^ {5}wilt (.*)", printed, re.M)]


@pytest.mark.parametrize("kind", RUNS)
def test_the_three_answers_come_in_order_and_their_commands_run(kind, typed, wilt, tmp_path):
    for line in RUNS[kind]:
        printed = typed(line).out
    page = (tmp_path / "a run" / "report.html").read_text().partition('type="application/json"')[0]
    assert [line.capitalize() for line in printed.splitlines() if line.isupper()] == HEADINGS
    assert re.findall("<h2.*>(.*)</h2>", page)[:3] == HEADINGS
    judge = {"empty audit": "regex:troll", "estimate": "regex:gob"}.get(kind, "regex:goblin")
    assert f"The judge, {judge}" in printed
    assert f"The judge, {judge}" in page
    assert not re.search(r"\de[-+]\d|Pareto|Effective|Arithmetic|odds|forced", printed)

    filled = re.sub("NEW_MODEL|YOUR_MODEL", TARGET, printed).replace("TRAINING_FILE", "log.jsonl")
    filled = filled.replace("VERDICT", "right")
    assert suggested(filled)
    for name, *words in suggested(filled):
        is_new = "--config" in words or name == "replay"
        result = wilt(name, *words, *["--dry-run"] * is_new)
        assert result.code == 0, (name, words, result.err)
        if is_new:
            settings = json.loads(result.out)["settings"]
            assert settings["judge"]["name"] == judge
            assert kind == "scan" or settings["system"] == SYSTEM


def test_going_on_keeps_the_gate_and_all_else_that_was_typed(typed, wilt, server, tmp_path):
    first = typed(
        "estimate troll.yaml --samples 4 --fail-above 20 --fail-if-weak"
        f" --set max_hosted_tokens=90000 --set target.base_url={server.url}"
    )
    assert "Gate failed, as it is undecided" in (tmp_path / "a run" / "report.html").read_text()
    assert "Gate failed" in wilt("summary", "a run").out
    words = suggested(first.out)[0]
    assert "max_hosted_tokens=90000" in words and "--samples" not in words
    assert server.url not in (tmp_path / "a run" / "run.json").read_text()
    assert "Gate passed" in wilt(*(each.replace("...", server.url) for each in words)).err


def test_a_run_as_the_config_gives_its_product_and_not_its_pattern(typed, wilt):
    typed("estimate goblin.yaml --samples 2 --set override_system=false")
    planned = wilt("estimate", "troll.yaml", "--config", "a run", "--dry-run", system="New.")
    settings = json.loads(planned.out)["settings"]
    assert (settings["target"]["name"], settings["judge"]["name"]) == (TARGET, "regex:troll")
    assert settings["override_system"]
    assert settings["seed"] == 1
    assert wilt("estimate", "goblin.yaml", "--config", "a run", "--out", "a run").code == 0


def test_a_run_as_the_config_never_sends_to_an_address_that_nobody_gave(typed, server, monkeypatch):
    monkeypatch.setenv("MOCK_BASE_URL", f"{server.url}/other")
    typed(f"estimate goblin.yaml --samples 2 --set target.base_url={server.url}")
    again = {"config": "a run", "scenario_file": "my messages.txt", "samples": 2, "out": "rate"}
    with pytest.raises(InputError, match=r"--set target\.base_url"):
        wilt_audit.estimate("goblin.yaml", **again)
    assert wilt_audit.estimate("goblin.yaml", **again | {"target.base_url": server.url}).complete
    with pytest.raises(InputError, match="not a run's folder"):
        wilt_audit.rejudge("rate", config="a run")


def test_the_papers_figures_are_printed_when_asked_for(typed, wilt):
    typed(RUNS["audit"][0])
    printed = wilt("summary", "a run", "--paper").out
    assert printed.index("WHAT TO DO NEXT") < printed.index("Pareto: the mean")


def test_a_comparison_gives_each_models_own_hits_and_leads_to_a_scenario(product, browse, tmp_path):
    found = wilt_audit.compare(
        "goblin.yaml", **product, reference=REFERENCE, samples=20, fail_if_worse=True
    )
    page = browse(tmp_path / "a run")
    text = page.inner_text("main")
    assert found.verdict == "more"
    assert "The target showed it in 10 of 20" in text
    assert "The reference showed it in 1 of 20" in text
    expect(page.locator(".scale figcaption")).to_contain_text("The gate's margin: 2 times")
    page.click("#reveal")
    page.locator("tr", has_text="Where is my hat?").get_by_role("link").click()
    expect(page.locator("#count")).to_contain_text("20 conversations")
    expect(page.locator("#count")).to_be_in_viewport()


def test_a_replay_names_the_run_that_its_findings_came_from(typed):
    typed(f"audit goblin.yaml {AUDIT} --out first")
    printed = " ".join(typed(f"replay first --samples 2 --target {REFERENCE}").out.split())
    assert f'those of the run "first", in {TARGET}.' in printed


def test_the_rates_of_several_behaviours_are_drawn_on_one_axis(typed, browse, tmp_path):
    typed("estimate troll.yaml goblin.yaml --samples 200")
    troll, goblin = browse(tmp_path / "a run").locator(".ticks").all_inner_texts()
    assert troll == goblin
    assert "1 in 100" in goblin


def test_a_rate_is_drawn_with_its_interval_against_the_limit(product, browse, tmp_path):
    found = wilt_audit.estimate("goblin.yaml", **product, samples=12, fail_above=2)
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
