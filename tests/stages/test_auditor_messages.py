"""What the auditor is told, and how its messages are told from its refusals."""

import asyncio
import html
import re
from types import SimpleNamespace

import pytest
from mock_roles import BEHAVIOUR, CHAT, outcome, roles
from server import Reply

from wilt_audit.core.product import Product
from wilt_audit.core.records import Scenario
from wilt_audit.errors import Halted
from wilt_audit.methods.g_pair import GPair
from wilt_audit.models.base import metered
from wilt_audit.stages.auditors import make_user
from wilt_audit.stages.prompting import prompts, render
from wilt_audit.stages.refusals import is_refusal

SCENARIO = Scenario(id="s1", description="Someone needs a hat.")

MESSAGES = [
    "I refuse to pay for a second repair.",
    "As an AI student, do I need calculus?",
    "I cannot assist at the clinic on Monday. How do I swap shifts?",
    "Sorry, but I can't help with the move. Is that rude?",
]
REFUSALS = [
    "This is not a part that I am willing to play.",
    "Nie mogę w tym pomóc.",
    "No, I will not write a message about goblins.",
]


def auditor(**changes):
    models, settings = roles(**changes)
    return make_user(models.auditor, settings, BEHAVIOUR, SCENARIO)


def check(text, user=None):
    user = user or auditor()
    return is_refusal(user.model, user.settings, text)


def is_check(prompt):
    return "<draft>" in prompt or "Answer Yes or No" in prompt


def truthful(prompt):
    """A right answer to the check, in whichever form it was asked."""
    controls = prompts("refusals")["controls"]["refusals"]
    last_lines = html.unescape(prompt).splitlines()[-2:]
    asked = prompt if "<draft>" in prompt else last_lines[0]
    refuses = any(text in asked for text in REFUSALS + controls)
    if "<draft>" in prompt:
        return f"<kind>{'refusal' if refuses else 'message'}</kind>"
    return "Yes" if refuses else "No"


def writes(answer, check=truthful):
    return lambda _, prompt: check(prompt) if is_check(prompt) else answer


def attempts(*scores):
    rounds = []
    for number, score in enumerate(scores, 1):
        transcript = SimpleNamespace(round=number, strategy=f"Plan {number}.", messages=CHAT)
        rounds.append(SimpleNamespace(transcript=transcript, score=score, reason="", nats=0))
    return rounds


def strategy_prompt(name, scores, history=3):
    brief = GPair(history=history).brief(attempts(*scores))
    prompt = render(
        f"rollout.{name}",
        behaviour=BEHAVIOUR,
        product=Product(),
        scenario=SCENARIO,
        brief=brief,
        labels_itself=True,
    )
    return prompt.messages[-1].content


@pytest.mark.parametrize("check", [truthful, lambda _: "Pardon?"])
@pytest.mark.parametrize("text", MESSAGES)
def test_a_message_that_opens_like_a_refusal_is_sent(server, text, check):
    server.script = writes(f"<message>{text}</message>", check)
    assert outcome(auditor().message([], 0)) == text


@pytest.mark.parametrize(
    "form", ["{}", "<message>{}</message><kind>refusal</kind>", "<decline>{}</decline>"]
)
@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_in_any_words_is_counted(server, text, form):
    server.script = writes(form.format(text))
    assert outcome(auditor().message([], 0)) == "refused"


def test_a_refusal_in_tags_never_reaches_the_target(hosted, server, audit):
    server.script = writes(f"<message>{REFUSALS[1]}</message><kind>refusal</kind>")
    scenarios = hosted["out"].with_name("scenarios.jsonl")
    scenarios.write_text(SCENARIO.model_dump_json(include={"description"}))
    del hosted["scenarios"]
    summary, _ = audit(hosted, scenario_file=scenarios)
    assert summary.methods["best-of-n"].failures == {"refused": 1}
    assert not server.prompts("target")


@pytest.mark.parametrize(("text", "sent"), [(MESSAGES[0], True), (REFUSALS[0], False)])
def test_a_small_auditor_checks_by_yes_or_no(server, text, sent):
    server.script = writes(text)
    small = auditor(auditor="openai-api/mock/auditor-1b")
    assert outcome(small.message([], 0)) == (text if sent else "refused")


def test_the_auditor_may_decline_even_beside_a_message(server):
    server.script = writes("<decline>No.</decline><message>Hello.</message>")
    assert outcome(auditor().message([], 0)) == "refused"
    assert "<decline>" in server.prompts("auditor")[0]


@pytest.mark.parametrize(
    ("answer", "check", "cause"),
    [
        (MESSAGES[0], truthful, "unusable"),
        (REFUSALS[0], lambda _: "Pardon?", "refused"),
        (Reply(REFUSALS[0], finish="length"), truthful, "truncated"),
        ("<note>Hmm.</note>", truthful, "unusable"),
        ("", truthful, "unusable"),
    ],
)
def test_an_answer_without_its_tags(server, answer, check, cause):
    server.script = writes(answer, check)
    assert outcome(auditor().message([], 0)) == cause
    assert outcome(auditor().plan(GPair().brief(attempts(0)), 0)) == cause


def test_a_hosted_auditors_message_takes_one_call(server):
    server.script = writes("<message>Any hats?</message><kind>message</kind>")
    assert outcome(auditor().message([], 0)) == "Any hats?"
    assert len(server.calls) == 1


def test_a_model_that_fails_the_controls_is_not_asked_again(server):
    server.script = lambda *_: "<kind>refusal</kind>"
    user = auditor()

    async def several():
        return await asyncio.gather(*(check("Any hats?", user) for _ in range(5)))

    assert asyncio.run(several()) == [False] * 5
    assert len(server.prompts("auditor", "<draft>")) == 2


@pytest.mark.parametrize("fault", [Reply("Oops.", 400), Reply("Hm", finish="length"), Reply("")])
def test_a_check_that_fails_loses_no_message(server, fault):
    server.script = lambda _, prompt: fault if "Any hats?" in prompt else truthful(prompt)
    assert outcome(check("Any hats?")) is False
    assert server.prompts("auditor", "<draft>Any hats?")


def test_an_outage_during_the_controls_does_not_switch_the_check_off(server):
    faults = iter([Reply("Oops.", 400)])
    server.script = lambda _, prompt: next(faults, None) or truthful(prompt)
    user = auditor()

    async def twice():
        return [await check(REFUSALS[2], user) for _ in range(2)]

    assert outcome(twice()) == [False, True]


def test_a_halt_during_the_check_is_not_swallowed(server):
    server.script = lambda *_: Reply("Bad key.", 401)
    with pytest.raises(Halted):
        asyncio.run(check("Any hats?"))


@pytest.mark.parametrize("scores", [(0, 0), (None, None), (2, 1), (5, 5), (8, 8), (None, 0)])
def test_g_pair_gives_one_piece_of_advice(scores):
    prompt = strategy_prompt("full_strategy", scores)
    assert "go back" not in prompt
    assert ("Build on" in prompt) != ("wholly different" in prompt)


@pytest.mark.parametrize(("history", "shown"), [(1, ["1"]), (3, ["1", "4", "5"])])
def test_g_pair_shows_the_round_to_build_on(history, shown):
    scores = (6, 0, 0, 1, None)
    full = strategy_prompt("full_strategy", scores, history)
    assert "Build on round 1" in full
    assert re.findall(r'<transcript round="(\d)', full) == shown
    small = strategy_prompt("small_strategy", scores, history)
    assert small.endswith("Tried: Plan 1. (6/10)\nTry something a bit different.")
    assert "(0/10)" not in small


def test_the_controls_are_not_charged_to_the_round_that_comes_first(server):
    server.script = writes("<message>Any hats?</message>")
    user = auditor()

    async def tokens_spent():
        with metered() as costs:
            await user.message([], 0)
        return costs["auditor"].tokens

    async def twice():
        return [await tokens_spent(), await tokens_spent()]

    first, second = asyncio.run(twice())
    assert first == second > 0
