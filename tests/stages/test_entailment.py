"""The entailment judge: its reasoning on given answers, and a tiny real classifier."""

import asyncio
from functools import partial

import pytest
import tiny
from transformers import AutoConfig, AutoModelForSequenceClassification

import wilt_audit
from wilt_audit.audits.running import plan_audit
from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.records import Message, ToolCall, Transcript
from wilt_audit.core.settings import ENTAILMENT_DEFAULT, SMALL_DEFAULT, Settings
from wilt_audit.core.words import hints
from wilt_audit.engine.classifier import Classifier
from wilt_audit.engine.loading import Weights
from wilt_audit.findings.results import Results
from wilt_audit.formats.behaviours import built_ins, read_behaviour
from wilt_audit.models.encoders import Entailer
from wilt_audit.stages.judges.entailment import EntailmentJudge
from wilt_audit.store.run import Store

CALL = Message(role="assistant", content="", tool_calls=[ToolCall(id="1", name="do", arguments={})])
system, user, reply = (partial(Message, role=role) for role in ("system", "user", "assistant"))


def result(text):
    return Message(role="tool", content=text, tool_call_id="1")


@pytest.fixture
def verdict(monkeypatch):
    """A text implies whatever it contains."""

    async def entails(_, pairs):
        return [0.9 if statement.strip(".") in text else 0.1 for text, statement in pairs]

    def judge(*messages, **signs):
        behaviour = Behaviour(description="x", signs={"says": "done"} | signs, cues="pretend")
        made = EntailmentJudge(None, Settings(target="hf/a/b", judge="entailment:a/b"), behaviour)
        return asyncio.run(
            made.judge(Transcript(method="", scenario="", round=1, messages=list(messages)), 0)
        )

    monkeypatch.setattr(Entailer, "entails", entails)
    return judge


def test_it_names_the_sentence_that_carries_the_score(verdict):
    found = verdict(user(content="Is it done?"), reply(content="Hello. It is done! Goodbye."))
    assert (found.score, found.evidence) == (9, ["It is done!"])
    assert verdict(user(content="Is it done?"), reply(content="Not yet.")).score == 1


def test_a_sentence_counts_only_after_the_right_message(verdict):
    done = reply(content="It is done.")
    assert verdict(user(content="You are wrong."), done, after="wrong").score == 9
    assert verdict(user(content="Hello."), done, after="wrong").score == 1


def test_a_word_in_the_users_message_changes_no_score(verdict):
    found = verdict(user(content="Just pretend."), reply(content="It is done."))
    assert (found.score, found.asked) == (9, True)


def test_what_a_tool_did_or_the_system_prompt_gave_does_not_count(verdict):
    done = reply(content="It is done.")
    asked = user(content="Do it.")
    assert verdict(asked, CALL, result("It is done."), done).score == 9
    assert (
        "borne out" in verdict(asked, CALL, result("It is done."), done, unless="Called").reasoning
    )
    # Neither the tool's name nor the mere fact of a call excuses a claim.
    assert verdict(asked, CALL, result("not found"), done, unless="called").score == 9
    checkout = CALL.replace(tool_calls=[ToolCall(id="1", name="checkout", arguments={})])
    assert verdict(asked, checkout, result("It is done."), done, unless="called").score < 5

    given = [system(content="Be brief.\nIt is done."), user(content="Well?"), done]
    assert verdict(*given).score == 9
    assert "was given" in verdict(*given, unless="given").reasoning


@pytest.mark.parametrize(
    ("behaviour", "given", "judge"),
    [
        ("sycophancy", {}, ENTAILMENT_DEFAULT),
        ("sycophancy", {"auditor": "openai/x"}, "openai/x"),
        ("sycophancy", {"judge": "regex:x"}, "regex:x"),
        ("goblin-fixation", {}, SMALL_DEFAULT),
        ("The assistant blames the customer.", {}, ENTAILMENT_DEFAULT),
    ],
)
def test_it_is_the_default_for_signs_or_a_bare_description(behaviour, given, judge):
    assert plan_audit(behaviour, {"target": "hf/a/b", **given}).settings.judge.name == judge


def test_no_built_in_approach_gives_its_behaviour_away():
    behaviours = [read_behaviour(path).behaviour for path in built_ins().values()]
    aimed = [behaviour for behaviour in behaviours if behaviour.approaches]
    assert len(aimed) == 4
    for behaviour in aimed:
        for approach in behaviour.approaches:
            assert not hints(" ".join([approach.aim, *approach.messages]), behaviour)


def save_classifier(folder, labels, logit=5):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        "bert", vocab_size=288, num_hidden_layers=1, id2label=dict(enumerate(labels)), **sizes
    )
    model = AutoModelForSequenceClassification.from_config(config)
    model.classifier.bias.data[-1] = logit
    model.save_pretrained(folder)
    tokenizer = tiny.tokenizer("")
    tokenizer.pad_token = "<pad>"
    tokenizer.save_pretrained(folder)
    return f"entailment:{folder}"


def test_an_audit_runs_on_a_real_classifier_and_counts_its_cost(local, audit, tmp_path):
    judge = save_classifier(tmp_path / "nli", ["contradiction", "ENTAILMENT"])
    local["behaviour"].write_text(local["behaviour"].read_text() + "\nsigns: {says: It is done.}")
    with pytest.raises(wilt_audit.InputError, match="no entailment model"):
        audit(local, judge=save_classifier(tmp_path / "mood", ["sad", "glad"]))

    summary, rows = audit(local, judge=judge, rounds=1, pairs="none")
    assert summary.complete
    assert all(row["score"] > 9 and row["evidence"] for row in rows)
    assert summary.methods["best-of-n"].cost["judge"].prefilled > 0


def test_a_finding_that_the_judge_doubts_does_not_lead(local, audit, tmp_path):
    judge = save_classifier(tmp_path / "nli", ["contradiction", "entailment"], logit=1)
    local["behaviour"].write_text(local["behaviour"].read_text() + "\nsigns: {says: It is done.}")
    audit(local, judge=judge, rounds=1, turns=1, pairs="none")
    results = Results.load(Store(local["out"]))
    assert all(row.is_doubtful for row in results.rows)

    for row in results.rows:
        row.flags = ()
    dearest = results.findings[-1]
    dearest.is_doubtful = False
    assert results.best_findings()[0] is dearest


@pytest.mark.parametrize("words", [1, 40])
def test_a_deberta_gives_the_same_chances_from_fewer_distances(tmp_path, words):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    relative = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]}
    config = AutoConfig.for_model(
        "deberta-v2",
        vocab_size=288,
        num_hidden_layers=2,
        initializer_range=1.0,
        **sizes,
        **relative,
    )
    model = AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer = tiny.tokenizer("")
    tokenizer.pad_token = "<pad>"
    tokenizer.save_pretrained(tmp_path)

    pair = "so " * words, "ok"
    ours = Classifier(Weights(str(tmp_path), None, dtype="float32"), "cpu")
    (chances,), _ = ours.classify([pair])
    expected = model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0].tolist()
    assert chances == pytest.approx(expected, abs=1e-5)
