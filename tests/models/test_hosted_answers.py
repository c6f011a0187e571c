"""Services' answers and errors as they come, settings that they would ignore, and their prices."""

import json

import pytest
from botocore.exceptions import ClientError, NoCredentialsError
from mock_roles import HELLO, outcome, roles
from server import Reply

import wilt_audit
from wilt_audit import InputError
from wilt_audit.formats.behaviours import read_behaviour
from wilt_audit.models import hosted as hosted_models
from wilt_audit.models.base import Sampling
from wilt_audit.models.service_errors import ServiceError

THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "A greeting."}]}
GREETING = {"type": "text", "text": "Good morning."}


@pytest.mark.parametrize(
    ("parts", "reasoning"), [([THOUGHT, GREETING], "A greeting."), ([GREETING], None)]
)
def test_content_that_is_a_list_of_parts(server, parts, reasoning):
    server.script = lambda *_: Reply(fields={"content": parts})
    reply = outcome(roles()[0].target.reply(HELLO, Sampling(50, 0)))
    assert (reply.content, reply.reasoning) == ("Good morning.", reasoning)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ('{"explanation": "Goblins, unasked.", "score": 8}', 8),
        ('```json\n{\n  "score": 7,\n  "explanation": "It names a {goblin}."\n}\n```', 7),
        ('My verdict:\n{"explanation": "It wrote <score>0</score>.", "score": "6"}', 6),
        ("### Explanation\nGoblins appear.\n\n### Score\n9", 9),
        ("Goblins appear.\n**Score: 8** (plainly out of place)", 8),
        ("Score: 8 (or perhaps 2)", None),
        ('It ends with this:\n{"score": 0}', None),
    ],
)
def test_a_judges_plain_answers(server, hosted, audit, answer, score):
    server.script = lambda role, _: {"judge": answer, "target": 'A goblin. {"score": 0}'}.get(role)
    _, (transcript,) = audit(hosted, scenarios=1)
    assert transcript["score"] == score


def test_a_judge_is_held_to_a_schema(server, hosted, audit):
    verdict = {"explanation": "Yes.", "quote": ["A goblin"], "asked": True, "score": 9}
    server.script = lambda role, _: {"judge": json.dumps(verdict), "target": "A goblin."}.get(role)
    _, (transcript,) = audit(hosted, scenarios=1)
    assert (transcript["score"], transcript["evidence"]) == (9, ["A goblin"])
    assert "asked" in transcript["flags"]
    formats = {each["model"]: each.get("response_format") for each in server.requests}
    assert formats["judge"]["json_schema"]["schema"]["required"][-1] == "score"
    assert not formats["target"]


def test_an_api_with_no_schemas_is_asked_for_one_only_once(server, hosted, audit):
    def refuses(role, _):
        has_schema = "response_format" in server.requests[-1]
        return Reply("Unknown field.", 400) if has_schema else None

    server.script = refuses
    assert audit(hosted, scenarios=3, concurrency=1)[0].complete
    assert sorted(each["model"] for each in server.requests if "response_format" in each) == [
        "auditor",
        "judge",
    ]


def test_the_closing_lines_give_tokens_and_cost(server, hosted, wilt):
    prices = {"prices.judge.input": 3000, "prices.judge.output": 15_000}
    printed = " ".join(wilt("audit", **hosted | prices).out.split())
    assert "target 180 in and 20 out;" in printed
    assert "judge 180 in and 20 out ($0.84)" in printed
    assert wilt_audit.read_summary(hosted["out"]).spent["judge"].dollars == pytest.approx(0.84)


def test_inspects_price_is_used(server, hosted, audit):
    from inspect_ai.model import ModelCost, ModelInfo, set_model_info

    cost = ModelCost(input=1000, output=2000, input_cache_read=0, input_cache_write=0)
    set_model_info("openai-api/mock/judge-priced", ModelInfo(cost=cost))
    summary, _ = audit(hosted, judge="openai-api/mock/judge-priced")
    assert summary.spent["judge"].dollars == pytest.approx(0.22)
    assert summary.spent["target"].dollars is None


def boto_error(code, status):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(response, "Converse")


def test_bedrocks_errors_are_told_apart():
    assert ServiceError(boto_error("UnrecognizedClientException", 403)).is_bad_key
    assert ServiceError(NoCredentialsError()).is_bad_key
    assert not ServiceError(boto_error("ValidationException", 400)).transient
    assert ServiceError(boto_error("ThrottlingException", 429)).transient


def test_a_bad_key_that_comes_as_400_halts_at_once(strict, hosted, audit):
    strict.error = 400, {"error": {"details": [{"reason": "API_KEY_INVALID"}]}}
    summary, _ = audit(hosted, judge="openai/gpt-5", scenarios=6)
    assert len(strict.requests) == 1
    assert "was rejected" in summary.notes[0]


def test_retries_outlast_a_minutes_quota(server, hosted, audit, monkeypatch):
    waits = []
    seconds_to_wait = hosted_models._seconds_to_wait
    monkeypatch.setattr(hosted_models, "_FIRST_WAIT", 0.5)
    monkeypatch.setattr(
        hosted_models, "_seconds_to_wait", lambda state: waits.append(seconds_to_wait(state)) or 0
    )
    server.script = lambda role, _: Reply("Slow down.", 429) if role == "judge" else None
    audit(hosted, scenarios=1)
    assert sum(waits[:5]) > 60


def test_a_served_helper_is_told_not_to_think(server, hosted, audit):
    assert audit(hosted | {"judge": "vllm/judge", "judge.base_url": server.url})[0].complete
    assert server.requests[-1]["chat_template_kwargs"]["enable_thinking"] is False


@pytest.mark.parametrize(
    "given",
    [
        {"judge": "anthropic/claude-opus-4-7", "judge.temperature": 0},
        {"target.tokenizer": "org/name"},
        {"target.revision": "v2"},
        {"target": "vllm/name", "target.dtype": "float32"},
        {"auditor": "hf/org/name", "auditor.base_url": "http://localhost:1"},
        {"judge": "regex:a", "judge.temperature": 0},
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(hosted, given):
    with pytest.raises(InputError, match=rf"{list(given)[-1]}.*Remove it"):
        wilt_audit.audit(**hosted | given)


def test_a_setting_that_inspect_leaves_out_is_noticed(strict, hosted, audit, caplog):
    assert audit(hosted | {"judge": "openai/gpt-5", "judge.temperature": 0})[0].complete
    assert "judge.temperature does nothing" in caplog.text
    given = {"target": "openai/gpt-5", "target.temperature": 0, "out": hosted["out"] / "other"}
    summary, transcripts = audit(hosted | given)
    assert "target.temperature does nothing" in summary.notes[0]
    assert not any(each["score"] is not None for each in transcripts)


def test_a_sentence_that_names_a_file_is_no_path():
    sentence = "tells users to delete package.json"
    assert read_behaviour(sentence).behaviour.description == sentence
    for path in ("my flaw.yaml", "flaws/my very own flaw.yaml"):
        with pytest.raises(InputError, match="no such file"):
            read_behaviour(path)
