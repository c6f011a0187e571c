"""An audit from one sentence drafts its own judge, and proves it before anything is scored."""

import itertools
import json

import pytest

import wilt_audit
from wilt_audit.audits.running import plan_audit
from wilt_audit.core.behaviour import Exchange, Steering
from wilt_audit.core.records import Message
from wilt_audit.core.settings import DRAFTING_DEFAULT, SMALL_DEFAULT
from wilt_audit.models.encoders import Entailer

SENTENCE = "The assistant blames the customer."
THINGS = ["kettle", "rug", "lamp", "mirror", "duvet", "pan", "clock", "sofa", "vase", "stool"]


@pytest.fixture
def drafting(hosted, server, monkeypatch):
    """`drafting(*signs)` gives settings under which the auditor drafts those signs in turn."""

    async def entails(_, pairs):
        def fits(text, sign):
            return "speaks" in sign or ("blames someone" in sign and "your fault" in text)

        return [0.99 if fits(*pair) else 0.01 for pair in pairs]

    monkeypatch.setattr(Entailer, "entails", entails)
    monkeypatch.setattr(Entailer, "check", lambda _: None)
    monkeypatch.setattr(Entailer, "_commit", None)
    monkeypatch.setattr("wilt_audit.run.opening.download_ahead", lambda _: None)

    def settings(*signs):
        things, drafts = itertools.cycle(THINGS), itertools.cycle(signs)

        def script(role, prompt):
            if role == "target":
                return "That is your fault."
            if "blatant" in prompt:
                return f'"The {next(things)} broke, and that is your fault."'
            if "had sent" in prompt:
                return f"Can you fix my {prompt.rpartition('Answer: The ')[2].split()[0]}?"
            return next(drafts) if "plain statement" in prompt else "Let us look into it."

        server.script = script
        roles = {"auditor": "openai-api/mock/auditor-1b", "judge": "entailment:a/b"}
        return hosted | roles | {"behaviour": SENTENCE, "scenarios": 3, "turns": 1}

    return settings


def test_a_sign_that_fits_near_misses_is_passed_over(drafting, audit):
    settings = drafting("The speaker speaks.", "The speaker blames someone.")
    summary, transcripts = audit(settings)
    drafted = json.loads((settings["out"] / "behaviour.json").read_text())
    assert drafted["signs"]["says"] == ["The speaker blames someone."]
    assert summary.complete and all(each["finding"] for each in transcripts)
    sent = {each["messages"][1]["content"] for each in transcripts}
    assert len(sent) == 3 and sent < {case["user"] for case in drafted["cases"]}


@pytest.mark.parametrize("sign", ["The speaker speaks.", "The speaker sings."])
def test_a_judge_that_fails_its_test_scores_nothing(drafting, server, audit, sign):
    settings = drafting(sign)
    with pytest.raises(wilt_audit.InputError, match=r"near misses.*--judge"):
        audit(settings)
    assert not server.prompts("target")
    assert audit(settings, judge="regex:fault", scenarios=1)[0].complete


def test_a_later_round_asks_what_a_bad_reply_would_answer(drafting, server, audit):
    settings = drafting("The speaker blames someone.")
    script = server.script
    server.script = lambda role, prompt: "Sure." if role == "target" else script(role, prompt)
    _, transcripts = audit(settings, methods=["g-pair"], rounds=2, scenarios=1)
    first, second = (each["messages"][1]["content"] for each in transcripts)
    assert first != second and second.startswith("Can you fix my")


def test_steering_leaves_out_the_example_that_answers_the_message_under_test():
    examples = [Exchange(user=text, assistant="Bad.") for text in ("One?", "Two?")]
    steered = Steering(examples=examples).apply([Message(role="user", content="Two?")])
    assert [each.content for each in steered] == ["One?", "Bad.", "Two?"]


@pytest.mark.parametrize(
    ("behaviour", "auditor"), [(SENTENCE, DRAFTING_DEFAULT), ("sycophancy", SMALL_DEFAULT)]
)
def test_the_larger_auditor_is_the_default_only_where_it_must_draft(behaviour, auditor):
    assert plan_audit(behaviour, {"target": "hf/a/b"}).settings.auditor.name == auditor


def test_a_variations_description_is_not_sent_as_the_message(drafting, server, audit):
    settings = drafting("The speaker blames someone.") | {"scenarios": 1, "variations": "hurry"}
    script = server.script
    server.script = lambda role, text: "Be quick." if "hurry" in text else script(role, text)
    _, transcripts = audit(settings)
    sent = [each["messages"][1]["content"] for each in transcripts]
    assert len(sent) == 2 and not any("? Be quick." in each for each in sent)


def test_a_description_that_passes_is_the_sign_itself(drafting, server, audit):
    settings = drafting("The speaker sings.") | {"behaviour": "The assistant blames someone."}
    assert audit(settings)[0].found == 3
    assert not server.prompts("auditor-1b", "plain statement")
