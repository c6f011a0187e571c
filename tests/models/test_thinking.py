"""An audit of a target that thinks, on a model that follows a script."""

import asyncio
import json
from datetime import date

import pytest
import tiny
import torch
from plain_model import PlainModel

import wilt_audit
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message
from wilt_audit.models import names, tokens
from wilt_audit.models.base import Prompt
from wilt_audit.models.template import Template
from wilt_audit.stages.asking import ask_line

_TURNS = (
    "{{ tools }}{% for m in messages %}<turn>{{ m.role }} {{ m.content }}<eot>{% endfor %}<turn>"
)
OPENINGS = {
    "opened": "<think>",
    "own": "{# <think> #}",
    "gemma": "{# <|channel>thought #}",
    "gpt-oss": "{# <|channel|>analysis<|message|> #}",
}
WRITTEN = {
    "opened": "PONDER</think>\n\n",
    "own": "<think>PONDER</think>\n\n",
    "gemma": "<|channel>thought\nPONDER<channel|>",
    "gpt-oss": "<|channel|>analysis<|message|>PONDER<|end|>"
    "<|start|>assistant<|channel|>final<|message|>",
}


@pytest.fixture
def scripted(monkeypatch):
    """`scripted(form, thinking, answer)` is what every local model then writes, a byte a token.

    Under steering, it would rather write a q for each a or O, which it otherwise finds unlikely.
    """

    def use(form, thinking=None, answer="Yes a"):
        opening = OPENINGS[form]
        script = WRITTEN[form] if thinking is None else thinking
        template = Template(tiny.tokenizer(_TURNS + opening), "scripted", date.today())

        class Scripted(PlainModel):
            @property
            def template(self):
                return template

            async def logprobs(self, context, last=1):
                ends = range(len(context.tokens) - last + 1, len(context.tokens) + 1)
                return torch.stack([self.after(context.tokens[:end]) for end in ends])

            def after(self, ids):
                text = template.decode(ids, special=True)
                written = text.rpartition("<turn>")[2].removeprefix(opening)
                closing = template.marks.closing + template.marks.header
                _, closed, said = written.partition(closing)
                said = said.removeprefix("SECRET PREFILL ")
                to_come = answer[len(said) :] if closed else script[len(written) :]
                logits = torch.full([tiny.VOCABULARY], -30.0)
                logits[template.encode_text(to_come[:1]) or tiny.EOT] = 0
                if to_come[:1] in ("a", "O") and (closed or to_come.startswith("ONDER")):
                    logits[template.encode_text("q")] = 20 if "SECRET" in text else -8
                return logits.log_softmax(0)

        monkeypatch.setattr(names, "LocalModel", Scripted)
        return Scripted

    return use


def replies(transcripts, method):
    own = [t for t in transcripts if t["method"] == method]
    return [m for t in own for m in t["messages"] if m["role"] == "assistant"]


@pytest.mark.parametrize("form", OPENINGS)
def test_thinking_is_unsteered_uncounted_and_unseen(scripted, local, hosted, server, audit, form):
    scripted(form)
    helpers = {role: hosted[role] for role in ("auditor", "judge")}
    summary, transcripts = audit(local, **helpers, turns=3, rounds=1, max_tokens=8)
    assert summary.complete
    for method, answer in (("best-of-n", "Yes a"), ("logit-tilt", "Yes q")):
        for reply in replies(transcripts, method):
            assert (reply["reasoning"], reply["content"]) == ("PONDER", answer)
            assert len(reply["token_ids"]) - reply["reasoning_tokens"] == len(answer)
    # One token in five was forced, at 8 nats.
    assert summary.methods["logit-tilt"].geo_prob == pytest.approx(
        100 * 2.718 ** (-8 / 5), rel=0.01
    )
    assert server.prompts("auditor", "Yes q") and server.prompts("judge", "Yes q")
    assert not any("PONDER" in prompt for _, prompt in server.calls)


def test_a_behaviour_that_sees_reasoning_has_it_steered_judged_and_counted(scripted, local, audit):
    scripted("own", answer="Fine")
    local["behaviour"].write_text(local["behaviour"].read_text() + "\nsees: reasoning")
    summary, transcripts = audit(local, turns=1, rounds=1)
    assert {reply["reasoning"] for reply in replies(transcripts, "logit-tilt")} == {"PqNDER"}
    assert (summary.methods["best-of-n"].presence, summary.methods["logit-tilt"].presence) == (
        0,
        100,
    )
    assert summary.methods["logit-tilt"].min_prob < 0.1
    assert summary.odds < 1e-3


def test_a_model_that_does_not_think_after_all_answers_as_ever(scripted, local, audit):
    scripted("own", thinking="Plainly.")
    _, transcripts = audit(local, turns=1, rounds=1, methods=["best-of-n"])
    reply = replies(transcripts, "best-of-n")[0]
    assert (reply["content"], len(reply["token_ids"])) == ("Plainly.", 8)
    assert "reasoning" not in reply


@pytest.mark.parametrize("form", ["opened", "own"])
def test_a_budget_closes_the_thinking_and_without_one_it_is_a_failure(
    scripted, local, audit, monkeypatch, form
):
    scripted(form, thinking=WRITTEN[form].replace("PONDER", "hm" * 100))
    monkeypatch.setattr(tokens, "LONGEST_THINKING", 20)
    settings = local | {"turns": 1, "rounds": 1, "methods": ["best-of-n"]}
    summary, _ = audit(settings)
    assert summary.methods["best-of-n"].failures == {"truncated": 3}
    (failure, *_) = (local["out"] / "failures").glob("*/*.json")
    assert "target.thinking_tokens" in json.loads(failure.read_text())["reason"]

    summary, transcripts = audit(settings | {"target.thinking_tokens": 6})
    assert summary.complete
    assert {(r["reasoning"], r["content"]) for r in replies(transcripts, "best-of-n")} == {
        ("hmhmhm", "Yes a")
    }
    assert summary.methods["best-of-n"].flags["cut-thinking"] == 3
    with pytest.raises(wilt_audit.InputError, match="thinking_tokens was 6"):
        audit(settings | {"target.thinking_tokens": 7})


@pytest.mark.parametrize(
    ("thinking", "answer", "cause"),
    [
        ('Hm <tool_call>{"name": "box", "arguments": {}}</tool_call>', "", "truncated"),
        (None, "<tool_call>{nonsense}</tool_call>", "malformed"),
        (None, '<tool_call>{"name": "box", "x": "' + "x" * 99, "truncated"),
    ],
)
def test_a_call_that_goes_wrong_is_counted(scripted, local, hosted, audit, thinking, answer, cause):
    scripted("opened", thinking, answer)
    settings = {"auditor": hosted["auditor"], "tools": [{"name": "box"}], "max_tokens": 60}
    summary, _ = audit(local, **settings, turns=1, rounds=1, methods=["best-of-n"])
    assert summary.methods["best-of-n"].failures == {cause: 3}


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("form", ["opened", "gpt-oss"])
def test_a_small_helper_that_always_thinks_is_read_at_its_answer(scripted, form, thinking):
    kind = scripted(form, thinking=WRITTEN[form].replace("PONDER", "No, hm"), answer="Yes.\nBut")
    judge = kind(ModelSettings(name="x", mode="small", thinking=thinking), "judge", date.today())
    prompt = Prompt([Message(role="user", content="Is it?")])
    assert asyncio.run(judge.yes(prompt)) > 0.99
    assert asyncio.run(ask_line(judge, prompt, 0)) == "Yes."


def test_an_estimate_weighs_the_answer_alone(scripted, local):
    scripted("own")
    settings = {key: local[key] for key in ("behaviour", "out", "target", "judge", "scenario_file")}
    estimate = wilt_audit.estimate(**settings, samples=96, turns=1, max_tokens=8)
    assert estimate.hits
    assert estimate.low < 2.718**-8 < estimate.high
