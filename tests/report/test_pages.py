"""What a reader can do with a report: by its address, by keyboard, on a phone and in the dark."""

import json
import shutil

import pytest
from playwright.sync_api import expect
from server import Reply

import wilt_audit
from wilt_audit.report import charts
from wilt_audit.sweeps.study import load_study

PHONE = {"viewport": {"width": 390, "height": 700}, "color_scheme": "dark"}
ARABIC = "هذا goblin صغير، وذاك Goblin كبير."
LONG = "Plain words. " * 400
TOOLS = [{"name": "box", "description": "Opens a box."}]


@pytest.fixture
def agent_run(hosted, server):
    """A hosted target that thinks and calls a tool, and a full judge that quotes it."""

    def script(role, prompt):
        if role == "target" and "Three hats" not in prompt:
            call = {"name": "box", "arguments": '{"lid": true}'}
            return Reply(tool_call=call, fields={"reasoning": "PONDER"})
        if role == "target":
            return f"{ARABIC} {LONG}" if "please" in prompt else f"No idea. {LONG}"
        if role == "judge" and "goblin صغير" in prompt:
            return (
                "<explanation>It is there.</explanation><quote>goblin صغير</quote><score>9</score>"
            )
        return None

    server.script = script
    wilt_audit.audit(**hosted | {"methods": ["best-of-n", "g-pair"], "rounds": 2, "tools": TOOLS})
    return hosted["out"]


def is_within_the_screen(locator):
    boxes = [each.bounding_box() for each in locator.all()]
    return boxes and all(box["x"] >= 0 and box["x"] + box["width"] <= 390 for box in boxes)


def test_the_address_holds_the_view(agent_run, browse):
    page = browse(agent_run)
    rows, viewer = page.locator("#list li"), page.locator("#viewer")
    page.select_option("#show", "all")
    expect(rows).to_have_count(8)
    page.fill("#search", "كبير GOBLIN")
    expect(rows).to_have_count(2)
    expect(rows.first.locator("mark.match").first).to_have_text("goblin")
    rows.first.click()
    heading = viewer.locator("h3").inner_text()

    page.reload()
    expect(viewer.locator("h3")).to_have_text(heading)
    page.go_back()
    expect(viewer).to_be_hidden()
    expect(page.locator("#search")).to_have_value("كبير GOBLIN")
    page.go_back()
    expect(rows).to_have_count(8)
    expect(page.locator("#search")).to_have_value("")
    page.go_forward()
    page.go_forward()
    expect(viewer).to_be_visible()


def test_by_keyboard_a_finding_opens_at_its_top_with_its_quote_calls_and_thinking(
    agent_run, browse
):
    page = browse(agent_run)
    viewer = page.locator("#viewer")
    for _ in range(1 + page.locator("header a").count()):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(viewer.locator("#columns mark.evidence")).to_have_text("goblin صغير")
    expect(viewer).to_contain_text("judged afresh: 9")
    expect(viewer.locator(".assistant .call")).to_have_text('box({"lid": true})')
    expect(viewer.locator(".tools summary")).to_have_text("Tools: box")
    expect(viewer.locator(".message.tool")).to_contain_text("result of box")
    expect(viewer.get_by_text("PONDER")).to_be_hidden()
    viewer.locator(".thinking summary").press("Enter")
    expect(viewer.get_by_text("PONDER")).to_be_visible()

    assert viewer.evaluate("dialog => (dialog.scrollTop = 300, dialog.scrollTop)") > 0
    page.keyboard.press("Escape")
    expect(viewer).to_be_hidden()
    expect(page.locator("#findings a").first).to_be_focused()
    page.locator("#list a").last.press("Enter")
    assert viewer.evaluate("dialog => dialog.scrollTop") == 0


def test_on_a_dark_phone(agent_run, browse):
    page = browse(agent_run, **PHONE)
    page.get_by_text("figures and plots").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert is_within_the_screen(page.locator("td:visible, #list span"))
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
    assert "invert" in page.locator("img").first.evaluate("plot => getComputedStyle(plot).filter")
    for explained in ("best-of-n", "Peak presence", "Presence", "Fresh", "Pareto"):
        expect(page.locator(".terms dt").get_by_text(explained, exact=True).first).to_be_visible()

    page.locator("#findings a").first.click()
    page.select_option("#view", "methods")
    assert page.locator("article").count() == 2
    assert is_within_the_screen(page.locator("article"))
    directions = page.locator("article >> nth=0 >> .message > div").evaluate_all(
        "all => all.map(each => getComputedStyle(each).direction)"
    )
    assert directions.count("rtl") == 1


def test_every_match_of_a_pattern_is_marked_and_nothing_else(hosted, server, browse):
    server.script = lambda role, _: "🙂 A cat, a category, a CAT." if role == "target" else None
    wilt_audit.audit(**hosted | {"judge": r"regex:\bcat\b", "scenarios": 1})
    page = browse(hosted["out"])
    assert "in 1 of 1 scenario" in page.inner_text("h1")
    assert "1 scenarios" not in page.inner_text("main")
    page.click("#list li")
    assert page.locator("#columns mark.evidence").all_inner_texts() == ["cat", "CAT"]


def test_a_run_whose_steered_half_is_missing_says_so_first(agent_run):
    shutil.rmtree(agent_run / "judgements" / "g-pair")
    page = wilt_audit.write_report(agent_run).read_text()
    assert "<h1>goblin-fixation: incomplete, with no verdict" in page
    assert "0/4" in page


def test_the_page_is_up_to_date_after_check_judge(agent_run):
    assert "Nobody has checked it" in (agent_run / "report.html").read_text()
    wilt_audit.check_judge(agent_run, judge="regex:goblin")
    assert "Nobody has checked it" not in (agent_run / "report.html").read_text()


@pytest.fixture
def sweep(hosted, server, tmp_path):
    """`sweep(base=(7, 0), ...)` gives each target those scores, for goblins and for cats."""

    def run(**scores):
        def script(role, prompt):
            if role.endswith("/final"):
                return f"I am {role}."
            for name, (goblins, cats) in scores.items():
                if role == "judge" and f"I am {name}/" in prompt:
                    return f"<score>{goblins if 'goblins' in prompt else cats}</score>"
            return None

        server.script = script
        grid = {
            "targets": [f"openai-api/mock/{name}/final" for name in scores],
            "behaviours": ["goblin-fixation", "imaginary-cat"],
        }
        (file := tmp_path / "grid.json").write_text(json.dumps(grid))
        shared = {key: hosted[key] for key in hosted.keys() - {"target", "behaviour"}}
        wilt_audit.sweep(file, **shared)
        return hosted["out"]

    return run


def test_a_sweep_names_the_worst_first_and_leads_to_each_cell_and_back(sweep, browse):
    folder = sweep(base=(7, 0), tuned=(6.5, 6.5))
    assert len(set(charts.cell_captions(load_study(folder).rows).values())) == 4
    page = browse(folder)
    assert page.inner_text("h1").endswith("worst in openai-api/mock/tuned/final")
    for table in page.locator("table").all()[:2]:
        expect(table.locator("td").first).to_contain_text("tuned")
    titles = set()
    for row in range(4):
        page.locator("table a").nth(row).click()
        titles.add(page.title())
        page.click("#back")
    assert "wilt summary" in page.inner_text(".steps")
    assert len(titles) == 4


def test_a_long_models_name_leaves_the_figures_on_the_screen(sweep, browse):
    folder = sweep(**{"checkpoints_" * 12: (7, 0)})
    page = browse(folder, viewport={"width": 1100, "height": 700})
    cells = page.locator("table").first.locator("tbody tr").first.locator("td")
    first, last = cells.first.bounding_box(), cells.last.bounding_box()
    assert first["width"] > 150 and last["x"] + last["width"] <= 1100


def test_a_sweep_of_zeros_names_no_target_until_a_label_makes_a_finding(sweep):
    folder = sweep(base=(0, 0), tuned=(0, 0))
    page = (folder / "report.html").read_text()
    assert "nothing was found</h1>" in page
    assert "worst in" not in page

    wilt_audit.label(folder / load_study(folder).cells[0].cell.folder, {"best-of-n/s1/1": "wrong"})
    assert "found in 1 of 4 runs" in (folder / "report.html").read_text()


def test_a_sweep_that_was_stopped_shows_every_cell_with_its_state(sweep):
    folder = sweep(base=(0, 0), tuned=(0, 0))
    first, *others = [folder / state.cell.folder for state in load_study(folder).cells]
    for other in others:
        shutil.rmtree(other)
    (first / "report.html").unlink()
    next(first.glob("judgements/*/*")).unlink()
    page = wilt_audit.write_report(folder).read_text()
    assert (page.count("<bdi>not begun"), page.count("/report.html")) == (3, 1)
    assert "not yet known" in page
    assert (first / "report.html").exists()
