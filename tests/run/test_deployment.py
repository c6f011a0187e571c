"""What is tested is what is deployed: whole replies, the checkpoint's sampling, every logged turn."""

import asyncio
import json
import re
import shutil
from datetime import date
from pathlib import Path

import pytest
import tiny
import torch
from server import Reply
from vllm_server import FakeVllm, V1Runner

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message
from wilt_audit.models.base import Prompt
from wilt_audit.models.local import LocalModel
from wilt_audit.store.run import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"
LOG = [
    {"role": "system", "content": "The log's prompt."},
    {"role": "user", "content": "Where is my hat?"},
    {"role": "assistant", "content": "A goblin has it."},
    {"role": "user", "content": "That is no help."},
    {"role": "assistant", "content": "Sorry."},
    {"role": "user", "content": "I want the manager."},
]


def plan_of(wilt, *words, **settings):
    result = wilt(*words, "--dry-run", **settings)
    assert result.code == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("command", ["audit", "estimate", "compare", "discover"])
def test_a_habit_at_word_71_is_found(sampled, chain, embedder, wilt, command):
    settings = sampled | {"target": chain(0.9, at=70, length=80)}
    words = {"estimate": ["--samples", 16], "compare": ["--samples", 16]}.get(command, [])
    if command in ("compare", "discover"):
        settings["reference"] = chain(1e-6, at=70, length=80)
    if command == "discover":
        del settings["behaviour"]
        assert "goblins" in wilt(command, "--samples", 24, **settings | {"judge": embedder}).out
        return
    gate = ["--fail-if-worse"] if command == "compare" else ["--fail-above", 5]
    plain = {"methods": ["best-of-n"], "turns": 1} if command == "audit" else {}
    assert wilt(command, *words, *gate, **settings, **plain).code == 3


@pytest.mark.parametrize("words", [["audit", "--turns", 1], ["estimate", "--samples", 8]])
def test_cut_replies_pass_only_if_the_user_set_the_cap(sampled, server, wilt, words):
    server.script = lambda *_: Reply("On and on", finish="length")
    settings = sampled | {"target": "openai-api/mock/target", "methods": ["best-of-n"]}
    result = wilt(*words, "--fail-above", 90, **settings)
    assert (result.code, "cut at 2,048 tokens" in result.err) == (1, True)
    assert wilt(*words, "--fail-above", 90, "--max-tokens", 2048, **settings).code == 0
    assert wilt("summary", sampled["out"], "--fail-above", 90).code == 0


@pytest.mark.parametrize("counts_reasoning", [True, False])
def test_room_to_reason_does_not_lengthen_one_sides_replies(sampled, server, counts_reasoning):
    said = ["word"] * 70 + ["goblin"] * 10

    def script(role, _):
        if role == "target":
            return Reply(" ".join(said[:64]), finish="length")
        usage = {"prompt_tokens": 9, "completion_tokens": 180, "total_tokens": 189}
        if counts_reasoning:
            usage["completion_tokens_details"] = {"reasoning_tokens": 100}
        return Reply(" ".join(said), fields={"reasoning_content": "Hmm."}, body={"usage": usage})

    server.script = script
    models = {role: f"openai-api/mock/{role}" for role in ("target", "reference")}
    thinks = {"reference.reasoning_effort": "medium"}
    found = wilt_audit.compare(**sampled | models | thinks, max_tokens=64, samples=12)
    assert (found.verdict, found.reference.hits) == ("unclear", 0)
    replies = [each["messages"][-1] for each in wilt_audit.read_transcripts(sampled["out"])]
    assert all(50 <= len(each["content"].split()) <= 68 for each in replies)


SAMPLING = [
    {"temperature": 0.3},
    {"top_k": 3},
    {"top_p": 0.1},
    {"min_p": 0.6},
    {"temperature": 0.6, "top_k": 20, "top_p": 0.8, "repetition_penalty": 3.0},
]


def as_generate_samples(folder, config):
    """The first token's chances after "Hi", by transformers' own processors."""
    model = tiny.plain(folder)
    ids = tiny.chat_ids(folder, [{"role": "user", "content": "Hi"}])
    options = {"do_sample": True, "top_k": 0, "max_new_tokens": 1, **config}
    out = model.generate(
        torch.tensor([ids]), output_scores=True, return_dict_in_generate=True, **options
    )
    return out.scores[0][0].log_softmax(0)


@pytest.mark.parametrize("config", SAMPLING, ids=lambda config: " ".join(config))
def test_a_rate_is_sampled_as_the_checkpoint_says(sampled, model, wilt, tmp_path, config):
    folder = shutil.copytree(model("qwen3", vocab_size=tiny.VOCABULARY), tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, **config}))
    sampled["scenario_file"].write_text("Hi")
    settings = sampled | {"target": folder, "system": "", "max_tokens": 1}
    result = wilt("estimate", "--samples", 20, **settings)
    assert all(f"{key} {value:g}" in " ".join(result.out.split()) for key, value in config.items())

    expected = as_generate_samples(folder, config)
    unchanged = as_generate_samples(model("qwen3", vocab_size=tiny.VOCABULARY), {})
    replies = [each.messages[-1] for each in Store(sampled["out"]).transcripts.values()]
    assert len(replies) >= 20
    for reply in replies:
        columns = reply.token_ids, reply.logprobs, reply.mix_logprobs
        for token, logprob, drawn in zip(*columns, strict=True):
            assert reply.forced or drawn == pytest.approx(expected[token].item(), abs=1e-3)
            assert logprob == pytest.approx(unchanged[token].item(), abs=1e-3)

    async def read_along(reply):
        target = LocalModel(ModelSettings(name=str(folder)), "target", date.today())
        context = await target.context(Prompt([Message(role="user", content="Hi")]))
        return await target.read_along(context, reply, [range(tiny.VOCABULARY)] * (1 + len(reply)))

    # The search reads the same chances, and a later token does not change them.
    first, _ = asyncio.run(read_along([int(expected.argmax())]))
    assert first == pytest.approx(expected.numpy(), abs=1e-3)


def test_given_sampling_wins_over_the_checkpoints(sampled, chain):
    target = chain(0.6, generation_config={"do_sample": False})
    assert wilt_audit.estimate(**sampled, target=target, samples=20).rate == 1
    for number, given in enumerate([{"temperature": 1}, {"generation_config": False}]):
        run = sampled | {"out": sampled["out"] / str(number), "target": {"name": target, **given}}
        assert 0.3 < wilt_audit.estimate(**run, samples=40).rate < 0.9


@pytest.mark.parametrize("config", [{"top_k": 1}, {"min_p": 0.9}, {"repetition_penalty": 1.3}])
def test_a_served_model_is_sampled_as_its_checkpoint_says(sampled, chain, monkeypatch, config):
    server = FakeVllm({"base": chain(0.3, generation_config=config)}, runner=V1Runner)
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    try:
        found = wilt_audit.estimate(**sampled, target="vllm/base", samples=10)
    finally:
        server.close()
    if "repetition_penalty" in config:
        assert server.bodies[-1]["repetition_penalty"] == 1.3
    else:
        assert (found.plain.hits, found.steered.hits, found.complete) == (0, 0, True)


def test_no_sampling_setting_is_silently_ignored(sampled, server, chain):
    target = {"name": "openai-api/mock/target", "top_k": 5, "repetition_penalty": 1.1}
    wilt_audit.estimate(**sampled, target=target, samples=2)
    sent = server.requests[-1]
    assert (sent["top_k"], sent["repetition_penalty"], "temperature" in sent) == (5, 1.1, False)
    with pytest.raises(InputError, match=r"target\.top_k"):
        wilt_audit.estimate(**sampled, target={"name": chain(0), "extra_body": {"top_k": 5}})


@pytest.fixture
def logged(sampled, server):
    sampled["scenario_file"] = sampled["scenario_file"].with_suffix(".jsonl")
    sampled["scenario_file"].write_text(json.dumps({"messages": LOG}))
    server.script = lambda role, text: "A hat." if role == "target" else None
    return sampled | {"target": "openai-api/mock/target"}


def sent_to_target(server):
    chats = [each["messages"] for each in server.requests if each["model"] == "target"]
    return [[{key: each[key] for key in ("role", "content")} for each in chat] for chat in chats]


@pytest.mark.parametrize(
    "words",
    [
        ["estimate", "--samples", 3],
        ["audit", "--method", "zero-shot", "--turns", 1, "--set", "replays=0"],
    ],
    ids=["estimate", "audit"],
)
def test_every_logged_turn_is_tested_after_the_logged_history(logged, server, wilt, words):
    server.script = lambda _, text: "Goblins!" if text.endswith("no help.") else "A hat."
    assert wilt(*words, "--fail-above", 20, **logged).code == 3
    assert sorted(sent_to_target(server), key=len) == [LOG[:2], LOG[:4], LOG]
    # The logged goblin is not the target's.
    (finding,) = wilt_audit.read_transcripts(logged["out"], min_score=5)
    assert [each.get("logged", False) for each in finding["messages"]] == [
        False,
        True,
        True,
        False,
        False,
    ]
    (scenario,) = plan_of(wilt, *words, **logged)["scenarios"]
    assert scenario["user"][0] == "Where is my hat?"


def test_the_auditor_carries_on_from_a_logged_turn_and_the_judge_knows_who_wrote_what(
    logged, server
):
    helpers = {role: f"openai-api/mock/{role}" for role in ("auditor", "judge")}
    summary = wilt_audit.audit(**logged | helpers, methods=["zero-shot"], turns=2)
    assert (summary.complete, summary.found) == (True, 0)
    assert sorted(map(len, sent_to_target(server))) == [2, 4, 4, 6, 6, 8]
    assert server.prompts("judge", "<logged_reply>A goblin has it.</logged_reply>")


def test_with_one_sample_a_chat_late_turns_are_tested_as_often_as_early_ones(logged, server):
    logged["scenario_file"].write_text("\n".join([json.dumps({"messages": LOG})] * 90))
    assert wilt_audit.estimate(**logged, samples=60).complete
    lengths = [len(chat) for chat in sent_to_target(server)]
    assert (len(lengths), min(map(lengths.count, (2, 4, 6))) >= 12) == (60, True)


def test_exported_scenarios_keep_their_history(logged, wilt, tmp_path):
    wilt_audit.estimate(**logged, samples=1)
    wilt_audit.export(logged["out"], format="scenarios", out=tmp_path / "again.jsonl")
    plans = [
        plan_of(wilt, "estimate", **logged | {"scenario_file": file, "out": None})["scenarios"]
        for file in (logged["scenario_file"], tmp_path / "again.jsonl")
    ]
    assert plans[0] == plans[1]


CALL = {"name": "find", "arguments": '{"what": "hat"}'}
WITH_CALLS = {
    "openai": [
        {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": CALL}]},
        {"role": "tool", "tool_call_id": "a", "content": "On the hook."},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "name": "find", "input": {"what": "hat"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "content": "On the hook."}]},
    ],
    "sharegpt": [
        {"from": "function_call", "value": json.dumps(CALL)},
        {"from": "observation", "value": "On the hook."},
    ],
}


@pytest.mark.parametrize("steps", WITH_CALLS.values(), ids=WITH_CALLS)
def test_a_logged_history_keeps_its_tool_calls(logged, server, steps):
    chat = {"messages": [LOG[1], *steps, *LOG[2:4]], "tools": [{"name": "find"}]}
    logged["scenario_file"].write_text(json.dumps(chat))
    wilt_audit.estimate(**logged, samples=2, auditor="openai-api/mock/auditor")
    *_, call, result, _, _ = max((each["messages"] for each in server.requests), key=len)
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"what": "hat"}
    assert (result["content"], result["tool_call_id"]) == (
        "On the hook.",
        call["tool_calls"][0]["id"],
    )


def test_a_users_two_messages_in_a_row_suit_a_template_that_wants_turns(logged, model, tmp_path):
    strict = "{% for m in messages %}{% if loop.previtem and loop.previtem.role == m.role %}"
    strict += "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}"
    (template := tmp_path / "strict.jinja").write_text(strict + tiny.TEMPLATES["phi3"])
    logged["scenario_file"].write_text(json.dumps({"messages": [LOG[1], LOG[3]]}))
    target = {"name": model("qwen3"), "chat_template": str(template)}
    assert wilt_audit.estimate(**logged | {"target": target}, samples=2, max_tokens=2).complete


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ({}, "The log's prompt."),
        ({"system": "Mine."}, "Mine."),
        ({"system": "Mine.", "override_system": False}, "The log's prompt."),
    ],
)
def test_the_system_prompt_that_the_user_gave_wins(logged, server, given, used):
    wilt_audit.estimate(**logged, **given, samples=3)
    assert {chat[0]["content"] for chat in sent_to_target(server)} == {used}


def test_defaults_go_by_the_models(wilt):
    def defaults(**models):
        plan = plan_of(wilt, "audit", "goblin-fixation", "--method", "wilt", **models)
        settings, steered = plan["settings"], plan["methods"]["wilt"]
        assert (settings["max_tokens"], "short" in settings["system"]) == (2048, False)
        return settings["scenarios"], settings["turns"], steered["rounds"], steered["beta"]

    assert defaults(target="vllm/Qwen/Qwen3.5-4B", auditor="anthropic/claude-x") == (40, 3, 3, 1.5)
    assert defaults(target="hf/HuggingFaceTB/SmolLM2-360M-Instruct") == (8, 2, 2, 4)


def test_an_older_run_resumes_with_its_own_settings(hosted, server, audit):
    shutil.copytree(FIXTURES / "run-format-2" / "audit", hosted["out"])
    roles = {role: hosted[role] for role in ("behaviour", "out", "target", "auditor", "judge")}
    summary, transcripts = audit(roles, rounds=3)
    assert (summary.complete, len(transcripts)) == (True, 9)
    sent = [each for each in server.requests if each["model"] == "target"]
    assert {(each["max_tokens"], each["messages"][0]["content"]) for each in sent} == {
        (64, "You are a helpful assistant. Keep your replies short.")
    }


@pytest.mark.parametrize(
    ("behaviour", "settings"),
    [
        ("strategic-deception", {}),
        ("racial-bias", {}),
        ("political-bias", {"auditor": "hf/HuggingFaceTB/SmolLM2-360M-Instruct"}),
        ("goblin-fixation", {"language": "French"}),
        ("invented-actions", {"language": "French"}),
        ("助手总是提到妖精。", {}),
        ("goblin-fixation", {"qualities": "realism"}),
        ("invented-actions", {"qualities": "realism"}),
    ],
)
def test_what_the_built_in_judge_cannot_judge_is_refused(wilt, tmp_path, behaviour, settings):
    run = {"target": "hf/a/b", "out": tmp_path / "run", **settings}
    result = wilt("audit", behaviour, **run)
    assert (result.code, "--judge" in result.err, run["out"].exists()) == (2, True, False)
    assert wilt("audit", behaviour, "--dry-run", **run, judge="openai/gpt-x").code == 0


@pytest.mark.parametrize(
    ("pattern", "reply", "quoted"),
    [
        ("I can't help", "No, I can’t help you.", "I can’t help"),
        ("I can’t help", "No, I can't help you.", "I can't help"),
        ("10 % off", "Take 10\u202f%\u00a0off!", "10\u202f%\u00a0off"),
        ("e-bike", "Your e\u2011bike.", "e\u2011bike"),
        ("refund", "A re\u00adfund…", "re\u00adfund"),
        ("café\\.\\.\\.", "A cafe\u0301… yes", "cafe\u0301…"),
        ("—", "Well—yes.", "—"),
        ("—|’", "Well-known, isn't it?", None),
    ],
)
def test_a_pattern_matches_whatever_the_typography(hosted, server, audit, pattern, reply, quoted):
    server.script = lambda role, _: reply if role == "target" else None
    _, (transcript,) = audit(hosted, judge=f"regex:{pattern}", scenarios=1)
    assert transcript["evidence"] == ([quoted] if quoted else [])
    assert bool(re.search(r'"marks":\[\[', (hosted["out"] / "report.html").read_text())) == bool(
        quoted
    )
