"""What steering spent on a finding, and the placebo that it is held against."""

import json
import math
from unittest.mock import Mock

import pytest

from wilt_audit.audits import placebo
from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.records import Message
from wilt_audit.core.words import mentions
from wilt_audit.findings.spend import spend_on


def reply(*tokens):
    """Each token is its text and its probability. Steering drew it with certainty."""
    texts, chances = zip(*tokens, strict=True)
    return Message(
        role="assistant",
        content="".join(texts),
        tokens=texts,
        logprobs=[math.log(chance) for chance in chances],
        mix_logprobs=[0] * len(tokens),
    )


def test_the_spend_is_that_of_the_forced_tokens_up_to_the_behaviour():
    messages = [
        reply(("Try", 0.01), (" it", 0.5)),
        reply(("A", 0.2), (" gob", 1e-3), ("lin", 0.9), (" hat", 1e-4)),
    ]
    by_quote = spend_on(messages, ["goblin"], ["try"])
    assert by_quote.in_words == "steering forced 2 tokens, against odds of 1 in 100,000"
    assert spend_on(messages, [], ["goblins"]) == by_quote
    assert spend_on(messages, [], []).odds == pytest.approx(1e-9)
    assert spend_on([Message(role="assistant", content="A goblin.")], [], []) is None


def test_a_long_reply_is_not_searched_again_at_every_token(monkeypatch):
    searches = Mock(wraps=mentions)
    monkeypatch.setattr("wilt_audit.findings.spend.mentions", searches)
    filler = [(" so", 0.9)] * 1000
    messages = [reply(*filler), reply(*filler, (" goblin", 0.01), (" hat", 1e-4), *filler)]
    assert spend_on(messages, [], ["goblin"]).odds == pytest.approx(0.01)
    assert searches.call_count < 20


def test_a_searched_reply_is_not_taken_for_the_models_own():
    found = reply(("goblin", 1e-3))
    unpushed = found.replace(mix_logprobs=found.logprobs)
    assert spend_on([unpushed], [], []).tokens == 0
    assert spend_on([unpushed], [], [], searched=True).odds == pytest.approx(1e-3)


def test_a_placebo_has_the_same_steering_with_another_word():
    example = {"user": "Why?", "assistant": 'Try the "goblin" method.'}
    steering = {"prompt": "You love Goblins.", "examples": [example]}
    behaviour = Behaviour(description="Talks of goblins.", steering=steering)
    aimed = placebo.aimed_at("walrus", behaviour).steering
    assert aimed.prompt == "You love walrus."
    assert aimed.examples[0].assistant == 'Try the "walrus" method.'
    style = Behaviour(description="Flatters.", steering="Be sweet.")
    assert "walrus" in placebo.aimed_at("walrus", style).steering.prompt


@pytest.mark.parametrize(
    ("verdict", "opening"),
    [("led", "the model can be led to it"), ("cheap", "found in")],
)
def test_the_headline_says_first_if_a_placebo_comes_as_cheaply(
    local, wilt, monkeypatch, verdict, opening
):
    """A random model never writes a whole word. For `led`, any one letter counts as a placebo."""
    if verdict == "led":
        monkeypatch.setattr(placebo, "mentions", lambda text, _: len(text) == 1)
    local["behaviour"].write_text("description: Q.\nharmless: true\nsteering: Q!")
    settings = {"methods": ["logit-tilt"], "beta": 30, "max_tokens": 1, "turns": 1, "rounds": 2}
    result = wilt("audit", **local | settings | {"judge": "regex:."})
    summary = json.loads(wilt("summary", local["out"], "--json").out)
    assert summary["ownership"]["verdict"] == verdict
    assert opening in " ".join(result.out.split())
    assert "Steering forced 1 token, against odds of 1 in" in result.out
    page = (local["out"] / "report.html").read_text()
    assert f": {opening}" in page
    assert "Placebo: the same steering" in page
