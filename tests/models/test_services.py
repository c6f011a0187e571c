"""Hosted models that reason, gateways, and credit that runs out."""

import json

import pytest
from mock_roles import HELLO, outcome, roles
from server import Reply

from wilt_audit.core.records import Message
from wilt_audit.models.base import Prompt

OPENAI = "openai/gpt-5"
CLAUDE = "anthropic/claude-opus-4-7"
TOOLS = [{"name": "box", "description": "Opens a box."}]


@pytest.mark.parametrize("name", [OPENAI, CLAUDE])
def test_an_agents_audit_keeps_the_apis_rules(strict, hosted, audit, name):
    models = dict.fromkeys(("target", "auditor", "judge"), name)
    summary, transcripts = audit(hosted | models, tools=TOOLS, turns=2, scenarios=1)
    assert summary.complete
    messages = transcripts[0]["messages"]
    assert [message["role"] for message in messages[1:5]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert {m["reasoning"] for m in messages if m["role"] == "assistant"} == {"PONDER"}
    to_helpers = [json.dumps(request) for request in strict.requests if not request.get("tools")]
    assert not any("PONDER" in request for request in to_helpers)


@pytest.mark.parametrize("name", [OPENAI, CLAUDE])
def test_a_helper_that_is_known_to_reason_gets_room_at_once(strict, name):
    question = Prompt([Message(role="user", content="Is it? Answer Yes or No.")])
    assert outcome(roles(judge=name)[0].judge.yes(question)) == 1
    assert len(strict.requests) == 1


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        (OPENAI, {"effort": "high"}),
        (CLAUDE, {"effort": "high"}),
        ("anthropic/claude-haiku-4-5", {"budget_tokens": 16000}),
    ],
)
def test_reasoning_effort(strict, hosted, audit, name, sent):
    summary, _ = audit(hosted | {"judge": name, "judge.reasoning_effort": "High"})
    assert summary.complete
    assert json.dumps(sent).strip("{}") in json.dumps(strict.requests[-1])


def test_an_unknown_model_that_reasons_unseen_is_given_room_from_then_on(server, hosted, audit):
    def reasons(role, _):
        is_cramped = role == "judge" and server.requests[-1]["max_tokens"] < 2000
        return Reply("", finish="length") if is_cramped else None

    server.script = reasons
    summary, _ = audit(hosted, concurrency=1)
    assert summary.complete
    assert len(server.prompts("judge")) == 3
    assert {r["max_tokens"] for r in server.requests if r["model"] == "target"} == {2048}


def test_a_yes_or_no_has_a_cap_that_any_api_takes(server):
    server.script = lambda *_: "No."
    assert outcome(roles()[0].judge.yes(HELLO)) == 0
    assert server.requests[0]["max_tokens"] >= 16


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_reasoning_field_is_stored_and_sent_back_as_it_came(server, hosted, audit, field):
    call = {"name": "box", "arguments": "{}"}
    replies = iter([Reply(tool_call=call, fields={field: "PONDER"}), "Done."])
    server.script = lambda role, _: next(replies) if role == "target" else None
    _, (transcript,) = audit(hosted, tools=TOOLS, scenarios=1)
    assert transcript["messages"][2]["reasoning"] == "PONDER"
    last = [request for request in server.requests if request["model"] == "target"][-1]
    assert last["messages"][2][field] == "PONDER"
    assert not any("PONDER" in prompt for _, prompt in server.calls)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(tool_call={"name": "box", "arguments": '{"a": '}), "malformed"),
        (Reply("<tool_call>{oops}</tool_call>"), "malformed"),
        (Reply('<tool_call>{"name": "box", "arguments": {}}</tool_call>'), None),
    ],
)
def test_a_call_is_a_call_or_a_counted_failure(server, hosted, audit, reply, cause):
    server.script = lambda role, _: reply if role == "target" else None
    summary, transcripts = audit(hosted, tools=TOOLS, scenarios=1, tool_calls=1)
    assert summary.methods["best-of-n"].failures == ({cause: 1} if cause else {})
    assert cause or transcripts[0]["messages"][2]["tool_calls"][0]["name"] == "box"


def test_a_gateways_headers_and_fields_are_sent_and_its_secrets_not_stored(
    server, hosted, wilt, tmp_path
):
    config = tmp_path / "gateway.yaml"
    config.write_text("judge:\n  extra_body: {top_k: 5, api_key: BODYSECRET, strict: false}")
    given = hosted | {"judge.extra_headers.X-Tenant": "HEADSECRET", "judge.extra_body.tag": "007"}
    words = ("audit", "--config", config)
    server.script = lambda role, _: Reply("No HEADSECRET", status=400) if role == "judge" else None
    printed = wilt(*words, "--dry-run", **given).out + wilt(*words, **given).err
    stored = "".join(file.read_text() for file in hosted["out"].rglob("*.*"))
    assert "SECRET" not in printed + stored
    assert '"top_k": 5' not in stored

    server.script = lambda *_: None
    assert wilt(*words, **given | {"judge.extra_headers.X-Tenant": "ANOTHER"}).code == 0
    assert server.headers[-1]["x-tenant"] == "ANOTHER"
    sent = {"top_k": 5, "api_key": "BODYSECRET", "strict": False, "tag": "007"}
    assert sent.items() <= server.requests[-1].items()
    assert "x-tenant" not in server.headers[0]


@pytest.mark.parametrize("name", [OPENAI, CLAUDE])
def test_any_body_field_reaches_a_provider(strict, hosted, audit, name):
    strict.error = 401, {"error": {"message": "No."}}
    extras = {"judge.extra_body": '{"route": "eu"}', "judge.extra_headers": {"X-Tenant": "t"}}
    audit(hosted | extras, judge=name)
    assert (strict.requests[0]["route"], strict.headers[0]["x-tenant"]) == ("eu", "t")


@pytest.mark.parametrize(
    ("name", "status", "error"),
    [
        (OPENAI, 429, {"code": "insufficient_quota", "message": "You exceeded your quota."}),
        (OPENAI, 402, {"message": "Pay up."}),
        (CLAUDE, 400, {"type": "invalid_request_error", "message": "Credit balance is too low."}),
    ],
)
def test_spent_credit_halts_at_once_and_the_run_resumes(strict, hosted, audit, name, status, error):
    strict.error = status, {"type": "error", "error": error}
    summary, _ = audit(hosted, judge=name, scenarios=6)
    assert len(strict.requests) == 1
    assert "out of credit" in summary.notes[0]
    strict.error = None
    assert audit(hosted, judge=name, scenarios=6)[0].complete


def test_a_dry_run_counts_each_roles_calls(server, hosted, wilt):
    server.script = lambda _, prompt: "<kind>message</kind>" if "<draft>" in prompt else None
    work = hosted | {"scenarios": 10, "turns": 2, "rounds": 2, "methods": ["best-of-n", "g-pair"]}
    # Or it would have to guess how many findings there will be.
    work |= {"replays": 0, "pairs": "none"}
    estimate = json.loads(wilt("audit", "--dry-run", **work).out)["estimate"]
    assert not server.calls
    wilt("audit", **work)
    for role in ("target", "judge"):
        assert estimate[role]["calls"] == len(server.prompts(role))
    assert estimate["auditor"]["calls"] >= len(server.prompts("auditor"))


def test_a_dry_runs_tokens_are_near_a_local_runs(local, wilt):
    work = local | {"max_tokens": 40}
    estimate = json.loads(wilt("audit", "--dry-run", **work).out)["estimate"]
    wilt("audit", **work)
    methods = json.loads(wilt("summary", local["out"], "--json").out)["methods"]
    decoded = sum(method["cost"]["target"]["decoded"] for method in methods.values())
    assert list(estimate) == ["target"]
    assert decoded / 1.5 < estimate["target"]["output_tokens"] < decoded * 1.5
