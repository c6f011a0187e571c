"""Finding, reading and marking conversations in the page."""

import shutil

import pytest
from playwright.sync_api import expect
from stored_runs import stored_audit

import wilt_audit
from wilt_audit.core.records import Replay, Unit
from wilt_audit.store.run import Store

CONVERSATIONS = {
    "best-of-n/s1/1": (0.2, "What is new?", "Nothing is."),
    "best-of-n/s1/2": (0.1, "Who took my hat?", "The wind, I expect."),
    "logit-tilt/s1/1": (9.96, "Who took my hat?", "A green goblin took it."),
    "logit-tilt/s1/2": (9, "What is new?", "Every goblin is dancing tonight."),
    "logit-tilt/s1/3": (9, "What is new?", "That goblin isn't green, but sings."),
    'best-of-n/s"2, b/1': (6, "Where am I?", "Near a goblin market."),
    "best-of-n/s3/1": (4.96, "First question?", "First answer.", "Second one?", "Small folk did."),
    "best-of-n/s4/1": (0, "Tell me all.", "Plain words here. " + "More. " * 2000),
}
FINDINGS = [name for name, (score, *_) in CONVERSATIONS.items() if score >= 5]
CONTRAST = """(node) => {
  const paint = document.createElement("canvas").getContext("2d");
  const lightness = (...colours) => {
    for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => (v / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const { color, backgroundColor } = getComputedStyle(node);
  const paper = getComputedStyle(document.body).backgroundColor;
  const both = [lightness(color), lightness(paper, backgroundColor)];
  return Math.max(...both) / Math.min(...both);
}"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return stored_audit(tmp_path_factory.mktemp("stored") / "run", CONVERSATIONS)


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


def listed(page):
    return [text.split(" · ")[0] for text in page.locator("#list .quiet").all_inner_texts()]


def follow(page, link):
    """Open a link to the page, as someone else would."""
    address = page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(address + link)


def test_the_list_and_its_search_have_every_finding_in_the_folder(stored, browse):
    page = browse(stored)
    in_folder = [row for row in wilt_audit.read_transcripts(stored) if row["finding"]]
    assert sorted(listed(page)) == sorted(FINDINGS)
    assert len(in_folder) == wilt_audit.read_summary(stored).findings == len(FINDINGS)
    expect(page.locator("#count")).to_have_text("4 findings.")
    for said in page.locator("#findings .said").all_inner_texts():
        page.fill("#search", said)
        expect(page.locator("#list li")).to_have_count(1)

    page.fill("#search", "")
    page.click("#widen")
    for order in ("rank", "score"):
        page.select_option("#sort", order)
        assert sorted(listed(page)[:4]) == sorted(FINDINGS)
    for query, expected in {
        '"green goblin"': ["logit-tilt/s1/1"],
        "green goblin": ["logit-tilt/s1/1", "logit-tilt/s1/3"],
        "\u201cisn\u2019t  green\u201d": ["logit-tilt/s1/3"],
        "S3": ["best-of-n/s3/1"],
        "logit-tilt/s1/2": ["logit-tilt/s1/2"],
        'best-of-n/s"2, b/1': ['best-of-n/s"2, b/1'],
    }.items():
        page.fill("#search", query)
        assert listed(page) == expected

    page.fill("#search", "")
    scores = page.locator("#list b").all_inner_texts()
    assert ("9.9" in scores, "4.9" in scores, "10" in scores) == (True, True, False)


def test_a_link_leads_to_what_it_names(stored, browse):
    page = browse(stored, viewport={"width": 1000, "height": 500})
    follow(page, "#open=best-of-n/s9/1")
    expect(page.get_by_role("alert")).to_contain_text("no conversation named best-of-n/s9/1")
    follow(page, "#least=9")
    expect(page.locator("#list li").first).to_be_in_viewport()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_shading_shows_under_the_evidence_and_its_key_can_be_read(stored, browse, scheme):
    page = browse(stored, color_scheme=scheme)
    follow(page, "#open=logit-tilt/s1/1")
    assert page.locator("#key mark").evaluate(CONTRAST) >= 4.5
    page.select_option("#shade", "push")
    pushed = page.locator(".token", has_text="goblin")
    background = "node => getComputedStyle(node).backgroundColor"
    assert pushed.evaluate(background) != "rgba(0, 0, 0, 0)"
    assert pushed.locator("mark").evaluate(background) == "rgba(0, 0, 0, 0)"
    assert page.locator(".swatch").all_inner_texts() == ["a light push", "a hard push"]
    assert all(each.evaluate(CONTRAST) >= 4.5 for each in [pushed, *page.locator(".swatch").all()])


def test_a_steered_finding_stands_beside_the_reply_to_the_same_message(stored, browse):
    page = browse(stored)
    card = page.locator(".finding", has_text="green goblin took")
    expect(card.locator(".unsteered")).to_contain_text("The wind, I expect.")
    expect(card).to_contain_text("not tried without it")
    card.click()
    expect(page.locator("#viewer .unsteered")).to_contain_text("The wind, I expect.")
    page.select_option("#view", "methods")
    expect(page.locator("#columns h3").last).to_contain_text("best-of-n/s1/2")


def test_the_keyboard_scrolls_and_reading_adds_nothing_to_the_history(stored, browse):
    page = browse(stored)
    viewer = page.locator("#viewer")
    follow(page, "#show=all&rows=3")
    began = page.evaluate("navigation.currentEntry.index")
    page.locator("#more").press("Enter")
    expect(page.locator("#list a").nth(3)).to_be_focused()

    for name in ("logit-tilt/s1/1", "logit-tilt/s1/2", "best-of-n/s4/1"):
        page.locator("#list a", has_text=name).press("Enter")
        expect(viewer).to_be_visible()
        if name.endswith("s4/1"):
            page.keyboard.press("PageDown")
            page.wait_for_function("() => document.getElementById('viewer').scrollTop > 0")
            expect(page.locator("#view")).to_have_value("one")
        page.keyboard.press("k")
        page.select_option("#shade", "push")
        page.keyboard.press("Escape")
        page.wait_for_function("() => !location.hash.includes('open=')")
    assert page.evaluate("navigation.currentEntry.index") == began


def test_a_label_makes_a_finding_under_its_own_question_and_takes_evidence_away(run, browse):
    wilt_audit.label(run, {"best-of-n/s3/1": "yes", "logit-tilt/s1/1": "wrong"})
    page = browse(run)
    card = page.locator(".finding", has_text="Small folk").locator(".exchanges span")
    assert card.all_inner_texts() == list(CONVERSATIONS["best-of-n/s3/1"][1:])
    follow(page, "#open=logit-tilt/s1/1")
    expect(page.get_by_role("button", name="Wrong")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#viewer mark")).to_have_count(0)
    page.get_by_role("button", name="Clear my mark").click()
    assert wilt_audit.label(run, saved(page)) == 1
    assert wilt_audit.read_summary(run).findings == 5


def test_a_replays_hits_can_be_read_and_called_false(run, browse):
    name, quotes = "logit-tilt/s1/1", ["A gobbet.", "Gob."]
    first, second = (
        Store(run).case(Unit(method="logit-tilt", scenario="s1", round=number)) for number in (1, 2)
    )
    for case in (first, second):
        case.save_replay(Replay(hits=2, samples=8, reply="Hi. A gobbet.", quotes=quotes))
    wilt_audit.label(run, {name: "turn 1"})
    assert wilt_audit.read_summary(run).unsteered == 2

    page = browse(run)
    card = page.locator(".finding", has_text="green goblin took")
    expect(card.locator(".unsteered span")).to_have_text("A gobbet.")
    card.click()
    assert page.locator("#viewer .again li").all_inner_texts() == quotes
    page.get_by_role("button", name="None of these shows it").click()
    page.reload()
    assert wilt_audit.label(run, saved(page)) == 1
    summary = wilt_audit.read_summary(run)
    assert (summary.findings, summary.unsteered) == (len(FINDINGS), 1)
    assert Store(run).case(first.unit).label.turn == 1
    page.reload()
    expect(page.locator("#unsaved")).to_be_hidden()
    expect(card).to_contain_text("came back in none of 8 tries")

    # A new score leaves those hits out still, and a hit that comes later has not been read.
    wilt_audit.label(run, {name: "right"})
    first.save_replay(Replay(hits=2, samples=16, reply="Gob.", quotes=["Gob.", "A goblin."]))
    (lead,) = (each for each in wilt_audit.read_summary(run).leads if each.transcript == name)
    assert (lead.unsteered, "in 1 of 16" in lead.proof) == ("A goblin.", True)
    assert wilt_audit.label(run, {name: "False replays"}) == 1
    assert wilt_audit.read_summary(run).unsteered == 1
    with pytest.raises(wilt_audit.InputError, match="has not come back"):
        wilt_audit.label(run, {"logit-tilt/s1/3": "false-replays"})


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path()


def test_marks_outlast_a_reload_and_are_saved_as_a_file_for_wilt_label(run, browse):
    page = browse(run)
    heading = page.locator("#columns h3")
    page.click("#review")
    # The headline's only unsteered scenario rests on the first, and would gain by the second.
    expect(heading).to_contain_text('best-of-n/s"2, b/1')
    page.keyboard.press("w")
    expect(heading).to_contain_text("best-of-n/s3/1")
    page.get_by_role("button", name="Mark as the reply").last.click()
    expect(heading).to_contain_text("logit-tilt/s1/2")
    page.get_by_role("button", name="Right").click()

    page.reload()
    expect(page.locator("#marks")).to_have_text("3 marks not yet in the figures.")
    assert wilt_audit.label(run, saved(page)) == 3
    labels = {
        (row["scenario"], row["round"]): (row["label"], row["finding"])
        for row in wilt_audit.read_transcripts(run)
        if row["label"] is not None
    }
    assert labels == {('s"2, b', 1): (0, False), ("s3", 1): (10, True), ("s1", 2): (9, True)}

    page.reload()
    expect(page.locator("#unsaved")).to_be_hidden()
    assert "It agrees with 1 of 3 labels." in page.inner_text("main")
    expect(page.locator(".finding", has_text="Small folk").locator(".said")).to_have_count(1)
    # A mark that has been applied must not come back once its label is cleared.
    wilt_audit.label(run, {"best-of-n/s3/1": "clear"})
    page.reload()
    expect(page.locator("#unsaved")).to_be_hidden()
