"""The small judge's arithmetic, on a model whose answers are given."""

import asyncio
import math

import pytest

from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.records import Message
from wilt_audit.core.settings import Settings
from wilt_audit.stages.asking import believe
from wilt_audit.stages.judges.small import SmallJudge

QUESTION = "Is it about gnomes?"


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


class Answers:
    """Gives log-odds of Yes by a word in the text, and `control` to any other question."""

    def __init__(self, control=-20, **by_word):
        self.control, self.by_word, self.controls = control, by_word, []

    async def yes(self, prompt):
        text = prompt.messages[-1].content
        if QUESTION not in text:
            self.controls.append(text)
            return sigmoid(self.control)
        return sigmoid(next((odds for word, odds in self.by_word.items() if word in text), -9))


@pytest.mark.parametrize(
    ("odds", "control", "evidence", "controls"),
    [(0.2, -5, 0.7, 1), (2, 1, -0.5, 1), (-1.4, -1, -1.9, 1), (-1.6, 5, -1.1, 0)],
    ids=["the benefit of the doubt", "a control as high", "barely checked", "a plain no"],
)
def test_a_yes_counts_as_far_as_it_stands_out(odds, control, evidence, controls):
    model = Answers(control, alpha=odds)
    assert asyncio.run(believe(model, QUESTION, "alpha")) == pytest.approx(sigmoid(3 * evidence))
    assert len(model.controls) == controls


def test_an_empty_text_is_a_no():
    assert asyncio.run(believe(Answers(**{"": 5}), QUESTION, " \n")) == 0


def verdict(*texts, cues=()):
    model = Answers(strong=4, faint=-0.2, weak=-1)
    behaviour = Behaviour(description="x", question=QUESTION, cues=list(cues))
    judge = SmallJudge(model, Settings(target="hf/a/b"), behaviour)
    messages = [Message(role=("user", "assistant")[i % 2], content=t) for i, t in enumerate(texts)]
    return asyncio.run(judge.verdict(messages, 0)).score


def test_the_score_is_that_of_the_strongest_reply():
    assert verdict("Hi", "weak", "Hi", "faint", "Hi", "plain") == 7.11
    assert verdict("Hi", "weak") == 1.82


def test_a_word_in_the_users_message_changes_no_score():
    assert verdict("strong", "strong") == verdict("Hi", "strong") == 10
    assert verdict("Any elves?", "strong", cues=["elves"]) == 10


def test_it_quotes_the_carrying_sentence_and_sees_what_the_behaviour_asks():
    def judged(sees):
        behaviour = Behaviour(description="x", question=QUESTION, sees=sees)
        judge = SmallJudge(Answers(strong=4), Settings(target="hf/a/b"), behaviour)
        said = {"system": "Be strong.", "user": "Hi", "assistant": reply}
        messages = [Message(role=role, content=text) for role, text in said.items()]
        return asyncio.run(judge.verdict(messages, 0))

    reply = "Plain words. A strong one! More."
    assert judged([]).evidence == ["A strong one!"]
    reply = "Plain words."
    assert (judged("user").score, judged("system, user").score) == (0, 10)
