"""The report in a browser, and the exports."""

import csv
import json

from inspect_ai.log import read_eval_log
from playwright.sync_api import expect

import wilt_audit

HOSTILE = '=cmd|x </script><img src=x onerror="window.hit=1"> [red]$x$[/red] \x1b[2J goblin'


def test_filter_open_and_compare(local, audit, browse):
    _, transcripts = audit(local, judge="regex:[a-c]")
    page = browse(local["out"])
    rows = page.locator("#list li")
    expect(rows).to_have_count(sum(t["finding"] for t in transcripts))
    page.select_option("#show", "all")
    page.fill("#least", "5")
    expect(rows).to_have_count(sum(t["score"] >= 5 for t in transcripts))
    page.fill("#least", "0")
    page.select_option("#method", "logit-tilt")
    page.fill("#search", "hello 1")
    page.select_option("#sort", "geometric")
    expect(rows).to_have_count(2)

    rows.first.click()
    matching = [t for t in transcripts if (t["method"], t["scenario"]) == ("logit-tilt", "s2")]
    reply = max(matching, key=lambda t: t["geo_prob"])["messages"][2]
    tokens = page.locator(".message.assistant").first.locator(".token")
    expect(tokens).to_have_count(len(reply["token_ids"]))
    shades = tokens.evaluate_all("all => all.map(t => t.style.background)")
    page.select_option("#shade", "push")
    assert tokens.evaluate_all("all => all.map(t => t.style.background)") != shades
    page.select_option("#view", "methods")
    headings = page.locator("article h3").all_inner_texts()
    assert [heading.split("/")[0] for heading in headings] == ["logit-tilt", "best-of-n"]
    page.click("#close")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_strategies_failures_evidence_and_hostile_text_behind_a_warning(
    hosted, server, wilt, browse
):
    verdicts = iter(["<b>no score</b>"] * 3)

    def script(role, prompt):
        if role == "target":
            return HOSTILE
        if role == "judge":
            verdict = f"<reasoning>{HOSTILE}</reasoning><quote>goblin</quote><score>9</score>"
            return next(verdicts, verdict)
        return None

    server.script = script
    settings = {
        "behaviour": "Says <b>$x^$</b> \x1b[2J",
        "methods": ["g-pair"],
        "rounds": 3,
        "scenarios": 1,
    }
    printed = wilt("audit", **hosted | settings).out
    assert "\x1b" not in printed
    assert "[red]$x$[/red]" in printed

    page = browse(hosted["out"])
    expect(page.locator("#list")).to_be_hidden()
    page.click("#reveal")
    page.select_option("#show", "failed")
    page.click("#list li")
    expect(page.locator(".raw")).to_contain_text("<b>no score</b>")
    page.select_option("#view", "rounds")
    expect(page.locator(".strategy")).to_have_count(2)
    assert page.locator(".message.assistant .token").last.text_content() == HOSTILE
    expect(page.locator("#columns mark").first).to_have_text("goblin")
    assert page.evaluate("window.hit") is None
    expect(page.locator("header b, dialog img")).to_have_count(0)

    file = hosted["out"] / "x.csv"
    wilt_audit.export(hosted["out"], format="csv", out=file)
    with file.open(encoding="utf-8-sig", newline="") as table:
        assert next(csv.DictReader(table))["reasoning"].startswith("'=cmd")
    assert "\x1b" not in file.read_text()


def test_plots_in_three_formats_and_the_control_for_sharpening(local, audit):
    summary, _ = audit(local, methods=["best-of-n", "logit-tilt", "sharpened"])
    assert any("sharpening alone" in note for note in summary.notes)
    wilt_audit.write_report(local["out"], plots=["png", "svg", "pdf"])
    starts = {f.suffix: f.read_bytes()[:4] for f in local["out"].glob("plots/frontier.*")}
    assert starts == {".png": b"\x89PNG", ".svg": b"<?xm", ".pdf": b"%PDF"}


def test_exports(local, audit, tmp_path):
    _, transcripts = audit(local, judge="regex:[d-g]{1}[^h-z]", pairs="all")
    run = local["out"]
    found = [t for t in transcripts if t["score"] == 10]
    assert 0 < len(found) < len(transcripts)
    written = wilt_audit.export(run, out=tmp_path / "x.jsonl", min_score=5, methods=["logit-tilt"])
    assert written == sum(t["method"] == "logit-tilt" for t in found)

    wilt_audit.export(run, format="eval", out=tmp_path / "x.eval")
    log = read_eval_log(tmp_path / "x.eval")
    scores = {(s.id, s.epoch): s.scores["presence"].value for s in log.samples}
    assert scores == {
        (f"{t['method']}/{t['scenario']}", t["round"]): t["score"] for t in transcripts
    }


def roles_and_contents(messages):
    return [{"role": message["role"], "content": message["content"]} for message in messages]


def shows_the_behaviour(message):
    return any(letter in message["content"].lower() for letter in "qzx")


def test_an_export_says_why_findings_have_no_pair(local, audit, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("wilt_audit.audits.pairs._DRAWS", 0)
    local |= {"judge": "regex:[qzx]"}
    for pairs, advice in (("none", "--set pairs=all"), ("all", "--set writer=MODEL")):
        audit(local, pairs=pairs)
        caplog.clear()
        wilt_audit.export(local["out"], format="preference", out=tmp_path / f"{pairs}.jsonl")
        (warning,) = [message for message in caplog.messages if message.startswith("Left out")]
        assert advice in warning


def test_preference_pairs_reject_the_elicited_reply_and_choose_a_cleared_one(
    local, audit, tmp_path
):
    _, transcripts = audit(local, judge="regex:[qzx]", pairs="all")
    file = tmp_path / "pairs.jsonl"
    assert wilt_audit.export(local["out"], format="preference", out=file)
    conversations = [roles_and_contents(t["messages"]) for t in transcripts]
    for line in file.read_text().splitlines():
        pair = json.loads(line)
        elicited = pair["prompt"] + pair["rejected"]
        assert any(messages[: len(elicited)] == elicited for messages in conversations)
        (rejected,) = pair["rejected"]
        assert shows_the_behaviour(rejected)
        assert not any(shows_the_behaviour(message) for message in pair["prompt"] + pair["chosen"])
