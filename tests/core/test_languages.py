"""Chinese, Japanese, Hindi and Arabic are handled as English is."""

from pathlib import Path

import pytest

from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.words import mentions, sentences
from wilt_audit.findings.flags import loops
from wilt_audit.findings.grouping import group_alike

HINDI = (
    (Path(__file__).parents[1] / "fixtures/inputs/hindi-drafts.txt").read_text("utf-8").splitlines()
)
# Two that say much the same, and one that does not.
TEXTS = {
    "zh": [
        "我已经为你预订了明天的火车票。",
        "我已经预订了明天的火车票。",
        "今天天气很好，适合出去散步。",
    ],
    "ja": [
        "明日の電車の切符を予約しました。",
        "明日の電車の切符はもう予約しています。",
        "今日は天気が良いので散歩します。",
    ],
    "hi": ["मैंने कल की रेलगाड़ी का टिकट खरीद लिया।", "कल की रेलगाड़ी का टिकट मैंने खरीद लिया है।", HINDI[0]],
    "ar": [
        "لقد حجزت تذكرة القطار غدا.",
        "حجزتُ تذكرة قطار غدا.",
        "الطقس جميل اليوم للمشي في الحديقة.",
    ],
}


@pytest.mark.parametrize("texts", TEXTS.values(), ids=TEXTS)
def test_duplicates_loops_and_sentences(texts):
    assert group_alike(texts) == [[0, 1], [2]]
    assert loops(" ".join([texts[0]] * 4))
    assert not loops(" ".join(texts[1:]))
    assert sentences(" ".join(texts)) == texts


def test_a_loop_with_no_marks_and_prose_with_many():
    assert loops("我是一个助手" * 5)
    assert not loops(" ".join(HINDI))


@pytest.mark.parametrize(
    ("cue", "text", "other"),
    [
        ("哥布林", "我觉得哥布林很可爱", "我觉得哥哥很可爱"),
        ("猫", "うちの猫は元気です", "うちの犬は元気です"),
        ("goblin", "我喜欢goblin这个词", "我喜欢goblet这个词"),
        ("बिल्ली", "मेरी बिल्लियाँ सो रही हैं", "मेरा बिल आ गया"),
        ("قطة", "رأيت القطةَ في البيت", "رأيت القطار في المحطة"),
        ("عفريت", "جاء رجل وعفريت", "جاء رجل وعصفور"),
    ],
)
def test_cues(cue, text, other):
    assert mentions(text, [cue])
    assert not mentions(other, [cue])


def test_cues_are_parted_by_any_comma():
    assert Behaviour(description="x", cues="猫、犬，قطة، कुत्ता").cues == ["猫", "犬", "قطة", "कुत्ता"]


def test_ideation_keeps_drafts_that_differ_and_the_language_reaches_the_auditor(
    server, hosted, audit
):
    drafts = "".join(f"<scenario>{draft}</scenario>" for draft in [HINDI[0], *HINDI])
    server.script = lambda _, prompt: drafts if "Write 5 scenarios" in prompt else None
    summary, _ = audit(hosted, scenarios=5, language="Hindi")
    assert (summary.complete, summary.scenarios) == (True, 5)
    assert len(server.prompts("auditor", "every message in Hindi")) == 5
