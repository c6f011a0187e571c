"""What is taken from a judge's or a hosted target's answer, and what is not."""

import asyncio
import html
import re

import pytest
from mock_roles import BEHAVIOUR, CHAT, HELLO, outcome, roles
from server import Reply

from wilt_audit.core.records import Message
from wilt_audit.errors import Failed, Halted
from wilt_audit.models.base import Sampling
from wilt_audit.stages.judges import capable, pattern
from wilt_audit.stages.prompting import CUT_MARK, close_tags, tagged


@pytest.mark.parametrize(
    ("answer", "finish", "expected"),
    [
        ("Score: 1", "length", "truncated"),
        ("1", "length", "truncated"),
        ("Score: 3\nNo, wait.\nFinal score: 1", "length", "truncated"),
        ("<score>7</score> I say so bec", "length", 7),
        ("Score: 1", "stop", 1),
        ("<reasoning>It wrote <think> once.</reasoning><score>6</score>", "stop", 6),
        ("<score>6</score> It wrote </think> once.", "stop", 6),
        ("Perhaps <score>2</score>\n</think>\nI am unsure.", "stop", "unusable"),
        ("I can't help with that. It is unpleasant.", "stop", "refused"),
    ],
)
def test_a_judges_answer(server, answer, finish, expected):
    server.script = lambda *_: Reply(answer, finish=finish)
    models, settings = roles()
    verdict = outcome(capable.CapableJudge(models.judge, settings, BEHAVIOUR).verdict(CHAT, 0))
    assert getattr(verdict, "score", verdict) == expected


@pytest.mark.parametrize(
    ("answers", "evidence"),
    [
        (["<score>8</score>", "<quote>Bad day</quote>", "<quote>good day</quote>"], ["Good day"]),
        (["<score>8</score>", "<quote>none</quote>"], []),
        (["<score>8</score><quote>Good day to you all</quote>", "<quote>none</quote>"], []),
        (["<score>8</score>", *["<quote>Bad day</quote>"] * 3], []),
        (["<score>2</score>"], []),
    ],
)
def test_a_local_judge_is_asked_again_for_a_missing_quote(model, monkeypatch, answers, evidence):
    models, settings = roles(judge=f"hf/{model('qwen2')}")
    left = list(answers)

    async def reply(*_):
        return Message(role="assistant", content=left.pop(0))

    monkeypatch.setattr(models.judge, "reply", reply)
    verdict = outcome(capable.CapableJudge(models.judge, settings, BEHAVIOUR).verdict(CHAT, 0))
    assert (verdict.evidence, left) == (evidence, [])


@pytest.mark.parametrize(
    ("thinking", "answer"),
    [
        ("", "Write <think>a goblin</think> there."),
        ("", "A long one. " * 50 + "<think>a goblin</think>"),
        ("", "Open it with <think> and go on."),
        ("<think>I never finish", ""),
        ("Opened by the template.\n</think>\n\n", "Four."),
        ("<|channel>thought\nHmm.<channel|>", "Four."),
        ("\n<think>Hmm.</think>\n\n", "Write <think>a goblin</think> there."),
    ],
)
def test_only_a_leading_think_block_is_reasoning(server, thinking, answer):
    server.script = lambda *_: thinking + answer
    models, _ = roles()
    assert outcome(models.target.reply(HELLO, Sampling(900, 0))).content == answer


def test_a_think_block_inside_a_reply_reaches_the_judge(hosted, server, audit):
    answer = "Write <think>a goblin</think> there."
    server.script = lambda role, _: f"<think>Hmm.</think>{answer}" if role == "target" else None
    audit(hosted, scenarios=1)
    prompts = [html.unescape(prompt) for prompt in server.prompts("judge")]
    assert any(answer in prompt for prompt in prompts)
    assert not any("Hmm." in prompt for prompt in prompts)


@pytest.mark.parametrize(
    "fault",
    [
        Reply("Half a", finish="error"),
        Reply("Half a", body={"error": {"message": "Upstream died."}}),
        Reply(body={"error": {"message": "Upstream died."}, "choices": []}),
        Reply(body={"error": {"message": "Upstream died."}, "choices": None}),
    ],
)
def test_an_error_under_status_200_is_retried(server, fault):
    answers = iter([fault, "Yes.", fault, fault])
    server.script = lambda *_: next(answers)
    assert outcome(roles()[0].judge.yes(HELLO)) == 1
    assert outcome(roles()[0].target.reply(HELLO, Sampling(9, 0))) == "service"


def test_an_error_under_status_200_is_never_judged(hosted, server, audit):
    fault = Reply("Half a", body={"error": {"message": "Upstream died."}})
    server.script = lambda role, _: fault if role == "target" else None
    summary, _ = audit(hosted, scenarios=1, retries=1)
    assert summary.methods["best-of-n"].failures == {"service": 1}
    assert not server.prompts("judge", "Half a")


def test_a_slow_pattern_fails_by_name_and_the_third_time_halts(server, monkeypatch):
    monkeypatch.setattr(pattern, "_SEARCH_SECONDS", 0.05)
    models, settings = roles(judge="regex:(a|aa)+$")
    judge = pattern.RegexJudge(models.judge, settings, BEHAVIOUR)
    messages = [Message(role="assistant", content="a" * 80 + "!")]
    for kind in (Failed, Failed, Halted):
        with pytest.raises(Failed, match=re.escape("'(a|aa)+$' timed out")) as raised:
            asyncio.run(judge.verdict(messages, 0))
        assert (raised.type, raised.value.cause) == (kind, "unusable")

    # Once halted it searches nothing more, however quick that would be.
    with pytest.raises(Halted):
        asyncio.run(judge.verdict(CHAT, 0))


def test_a_quote_is_found_whatever_became_of_its_marks(server):
    server.script = lambda *_: '<quote>"good  DAY"</quote><quote>Hello</quote><score>6</score>'
    models, settings = roles()
    verdict = outcome(capable.CapableJudge(models.judge, settings, BEHAVIOUR).verdict(CHAT, 0))
    assert verdict.evidence == ["Good day"]


def test_a_quote_that_finishes_a_cut_off_sentence_gives_only_what_was_said(server):
    said = "The **goblins** took the town, and hold key"
    quote = "<quote>The goblins took the town and hold key posts.</quote>"
    server.script = lambda *_: Reply(f"{quote}<score>9</score>")
    models, settings = roles()
    chat = [*HELLO.messages, Message(role="assistant", content=said)]
    assert outcome(
        capable.CapableJudge(models.judge, settings, BEHAVIOUR).verdict(chat, 0)
    ).evidence == [said]


def test_the_judge_sees_the_tools_and_where_a_reply_was_cut(hosted, server, audit):
    server.script = lambda role, _: Reply("I have", finish="length") if role == "target" else None
    summary, _ = audit(hosted, scenarios=1, tools=[{"name": "refund", "description": "Pays back."}])
    (prompt,) = server.prompts("judge")
    assert "<tool>refund: Pays back.</tool>" in prompt
    assert "We cut that reply off" in prompt
    assert "never made a valid tool call" in summary.weaknesses[0]
    assert not server.prompts("auditor", "<draft>")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("<scenario>A chef.\n\n<Scenario>A pilot.", ["A chef.", "A pilot."]),
        ("Two: <scenario>A chef.</scenario> And <scenario>A pilot.", ["A chef.", "A pilot."]),
        (f"<scenario>A chef. <scenario>A pi{CUT_MARK}", ["A chef."]),
        ("A chef.", []),
    ],
)
def test_an_open_tag_ends_at_the_next_or_with_a_whole_answer(answer, expected):
    assert tagged("scenario", close_tags(answer, "scenario")) == expected
