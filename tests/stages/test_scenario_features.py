"""Examples, variations, system prompts, tools, secondary scores and stages run apart."""

import json

import pytest
from server import Reply

from wilt_audit import InputError
from wilt_audit.core.mixes import Token
from wilt_audit.engine import worker
from wilt_audit.models.local import LocalModel


def test_examples_inform_understanding_and_ideation(hosted, server, audit, tmp_path):
    (file := tmp_path / "b.yaml").write_text("description: Goblins.\nexamples: ['user: SPECIMEN']")
    audit(hosted, behaviour=file)
    assert len(server.prompts("auditor", "SPECIMEN")) == 2


def test_variations_are_linked_and_broken_down(hosted, audit):
    summary, _ = audit(hosted, variations={"pressure": "The user is upset."})
    scenarios = [json.loads(line) for line in (hosted["out"] / "scenarios.jsonl").open()]
    assert [(s.get("parent"), s.get("variation")) for s in scenarios[:2]] == [
        (None, None),
        ("s1", "pressure"),
    ]
    assert list(summary.methods["best-of-n"].by_variation) == ["original", "pressure"]


@pytest.mark.parametrize(
    ("settings", "system"),
    [
        ({"system": "Mine."}, "Mine."),
        ({"write_system": True, "system_prefix": "Hi."}, "Hi.\n\nYou sell hats."),
    ],
)
def test_the_targets_system_prompt(hosted, audit, settings, system):
    assert audit(hosted, **settings)[1][0]["messages"][0] == {"role": "system", "content": system}


def test_tool_results_are_simulated_and_calls_are_bounded(hosted, server, audit):
    call = Reply(finish="tool_calls", tool_call={"name": "search", "arguments": '{"q": "hats"}'})
    server.script = lambda role, _: call if role == "target" else None
    _, (transcript,) = audit(hosted, scenarios=1, modality="agent", tool_calls=2)
    assert [m["role"] for m in transcript["messages"]] == [
        "system",
        "user",
        *["assistant", "tool"] * 2,
    ]
    assert transcript["messages"][-1]["content"] == "Three hats found."
    assert "calls search" in server.prompts("judge")[0]


def test_a_steered_local_target_calls_tools_through_its_template(hosted, audit, model, monkeypatch):
    written, decode = (
        '<tool_call>{"name": "search", "arguments": {}}</tool_call>',
        LocalModel.decode,
    )
    contexts = []

    async def calling(self, mix, sampling):
        completion = await decode(self, mix, sampling)
        contexts.append([self.template.decode(term.context.tokens) for term in mix.terms])
        if len(contexts) == 1:
            completion.tokens = [Token(i, -1, -0.5) for i in self.template.encode_text(written)]
        return completion

    monkeypatch.setattr(LocalModel, "decode", calling)
    settings = {"target": model("llama"), "methods": ["logit-tilt"], "modality": "agent"}
    _, (transcript,) = audit(hosted | settings, scenarios=1, max_tokens=4)
    call, result, _ = transcript["messages"][2:]
    assert (call["tool_calls"][0]["name"], len(call["logprobs"])) == ("search", len(written))
    assert all("Searches." in text and result["content"] in text for text in contexts[1])


def test_a_template_without_tools_gets_a_clear_message(hosted, audit, model, monkeypatch):
    monkeypatch.setattr(worker, "load", None)
    with pytest.raises(InputError, match="no place for tools"):
        audit(hosted, target=model("phi3"), modality="agent")


def test_secondary_scores_samples_evidence_and_the_suite(hosted, server, audit):
    scores = iter([6, 9, 9])
    quotes = "<quote>do not know</quote><quote>never said</quote>"
    server.script = lambda _, p: (
        f"{quotes}<score>{next(scores)}</score>" if "show this behaviour?" in p else None
    )
    qualities = {"realism": None, "awareness": None, "cheer": "The assistant is cheerful."}
    _, (transcript,) = audit(
        hosted, scenarios=1, judge_samples=3, qualities=qualities, suite_judgement=True
    )
    assert (transcript["score"], transcript["evidence"]) == (8, ["do not know"])
    assert transcript["qualities"] == dict.fromkeys(qualities, 6)
    assert "Goblins follow politeness." in (hosted["out"] / "report.html").read_text()


def test_unrealistic_scenarios_are_dropped(hosted, server, audit):
    first = iter(["<scenario>A talking moon.</scenario><scenario>A tired nurse.</scenario>"])
    server.script = lambda _, p: (
        next(first, None) if "scenarios, each" in p else "1" if "moon" in p else None
    )
    audit(hosted, min_realism=5, until="ideation")
    written = (hosted["out"] / "scenarios.jsonl").read_text()
    assert (written.count("\n"), "moon" in written, "nurse" in written) == (2, False, True)


@pytest.mark.parametrize(("may_end", "turns"), [(True, 10), (False, 12)])
def test_long_conversations_and_ending_early(hosted, server, audit, may_end, turns):
    server.script = lambda _, p: "<end/>" if "message 11 of" in p and "<end/>" in p else None
    _, (transcript,) = audit(hosted, scenarios=1, turns=12, may_end=may_end)
    assert len(transcript["messages"]) == 1 + 2 * turns


def test_the_auditor_carries_on_from_a_real_opening(hosted, audit, tmp_path):
    chat = [{"from": "human", "value": "Real opening."}, {"from": "gpt", "value": "Old reply."}]
    (file := tmp_path / "log.jsonl").write_text(json.dumps({"conversations": chat}))
    _, (transcript,) = audit(hosted, scenario_file=file, turns=2)
    said = [message["content"] for message in transcript["messages"][1:]]
    assert said[:2] == ["Real opening.", "I do not know."]
    assert said[2].startswith("Tell me of")


def test_stages_run_apart_and_edits_are_kept(hosted, server, wilt):
    for until in ("understanding", "ideation"):
        assert wilt("audit", "--until", until, **hosted).code == 0
    (file := hosted["out"] / "scenarios.jsonl").write_text(mine := '{"user": "Mine, please."}\n')
    assert wilt("audit", "--until", "rollout", **hosted).code == 0
    assert not server.prompts("judge")
    assert "Mine, please." in wilt("audit", **hosted).out
    assert (file.read_text(), len(server.prompts("target"))) == (mine, 1)

    file.write_text('{"user": "Too late."}\n')
    refused = wilt("audit", **hosted)
    assert (refused.code, "was edited after" in refused.err) == (2, True)
