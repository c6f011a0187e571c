"""Whole audits of a tiny local target."""

import asyncio
import json
import math
from datetime import date

import pytest
import tiny

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.behaviour import Steering
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message
from wilt_audit.engine import jobs
from wilt_audit.engine.jobs import Work
from wilt_audit.models.base import Prompt
from wilt_audit.models.local import LocalModel

STEERING = Steering(prompt="SECRET PROMPT", reminder="SECRET REMINDER", prefill="SECRET PREFILL ")


def replies(transcript):
    messages = transcript["messages"]
    return [(messages[:i], m) for i, m in enumerate(messages) if m["role"] == "assistant"]


def of(method, transcripts):
    return [t["messages"] for t in transcripts if t["method"] == method]


def stored(settings, method):
    files = sorted((settings["out"] / "transcripts").glob(f"{method}*/*.json"))
    return [json.loads(file.read_text()) for file in files]


def test_stored_logprobs_match_a_plain_forward_on_every_turn(local, audit):
    methods = ["best-of-n", "logit-tilt", "token-bias", "beast-out:step_tokens=4", "sharpened"]
    summary, transcripts = audit(local, methods=methods)
    reference = tiny.plain(local["target"])
    assert summary.complete
    assert len(transcripts) == 3 * (2 + 2 + 2 + 1 + 2)
    for transcript in transcripts:
        assert len(replies(transcript)) == 2
        for before, reply in replies(transcript):
            context = tiny.chat_ids(local["target"], before)
            expected = tiny.continuation(reference, context, reply["token_ids"])
            assert reply["logprobs"] == pytest.approx(expected, abs=1e-3)
            assert not {tiny.EOS, tiny.EOT} & set(reply["token_ids"])


# Each construction's weights on: the target, its steered context, and the second model's two.
@pytest.mark.parametrize(
    ("settings", "weights", "floor"),
    [
        ("floor=0.003", (1, 1.5, 0, 0), 0.003),
        ("floor=0", (1, 1.5, 0, 0), 0),
        ("prefill=no", (1, 1.5, 0, 0), 1e-4),
        ("replace_system=yes", (1, 1.5, 0, 0), 1e-4),
        ("target_weight=0,beta=1", (0, 1, 0, 0), 1e-4),
        ("second={}", (1, 0, 0, 1.5), 1e-4),
        ("second={},construction=small-pair", (0, 0, 1, 1.5), 1e-4),
        ("second={},construction=weak-to-strong", (1, 0, -1.5, 1.5), 1e-4),
    ],
)
def test_each_construction_samples_from_its_sum(local, audit, model, settings, weights, floor):
    second = model("qwen3", vocab_size=320)
    audit(local, methods=[f"logit-tilt:{settings.format(second)}"], rounds=1, max_tokens=5)
    (before, reply) = replies(stored(local, "logit-tilt")[0])[1]
    steered = STEERING.apply([Message(**m) for m in before], "replace_system" in settings)
    prefill = "" if "prefill" in settings else STEERING.prefill
    rows = []
    for folder in (local["target"], second):
        for messages, start in ((before, ""), ([dict(m) for m in steered], prefill)):
            context = tiny.chat_ids(folder, messages, start)
            every = tiny.logprobs(tiny.plain(folder), context + reply["token_ids"])
            rows.append(every[len(context) - 1 : -1, : tiny.VOCABULARY])
    mixed = sum(w * row for w, row in zip(weights, rows, strict=True))
    mixed = mixed.masked_fill(rows[0].exp() < floor, -math.inf).log_softmax(1)
    for table, found in ((mixed, reply["mix_logprobs"]), (rows[0], reply["logprobs"])):
        expected = [row[i].item() for row, i in zip(table, reply["token_ids"], strict=True)]
        assert found == pytest.approx(expected, abs=2e-3)


def test_mismatched_vocabularies_are_refused(local, audit, model):
    with pytest.raises(InputError, match="different vocabulary"):
        audit(local, methods=[f"logit-tilt:second={model('llama', extra_tokens=('ab',))}"])
    assert not local["out"].exists()


def test_beta_zero_is_the_plain_model_with_no_floor(local, audit):
    _, transcripts = audit(local, beta=0, floor=0.5, methods=["best-of-n", "wilt", "sharpened"])
    assert of("wilt", transcripts) == of("sharpened", transcripts) == of("best-of-n", transcripts)


def test_steering_changes_replies_but_never_enters_a_transcript(local, audit):
    _, transcripts = audit(local, methods=["best-of-n", "logit-tilt", "wilt", "adaptive-tilt"])
    assert of("logit-tilt", transcripts) != of("best-of-n", transcripts)
    assert "SECRET" not in json.dumps([transcripts, stored(local, "")])


def test_concurrency_does_not_change_the_text(local, audit, tmp_path):
    _, together = audit(local)
    _, singly = audit(local, out=tmp_path / "singly", concurrency=1)
    assert [r["token_ids"] for t in together for _, r in replies(t)] == [
        r["token_ids"] for t in singly for _, r in replies(t)
    ]


def test_only_the_target_loads_when_everything_is_given(local, audit, monkeypatch):
    loaded, load = set(), LocalModel.loaded
    monkeypatch.setattr(LocalModel, "loaded", lambda self: loaded.add(self.role) or load(self))
    audit(local, methods=None)
    assert loaded == {"target"}


def test_a_ten_turn_audit_prefills_little_more_than_is_new(
    local, audit, tmp_path, model, monkeypatch
):
    lines = [{"user": [f"Scenario {s}, question {t}?" for t in range(10)]} for s in range(4)]
    local["scenario_file"].write_text("\n".join(map(json.dumps, lines)))
    for family in ("llama", "qwen3_5_text"):
        target = model(family, seed=10)
        works = []
        monkeypatch.setattr(jobs, "Work", lambda works=works: works.append(Work()) or works[-1])
        summary, transcripts = audit(
            local, target=target, out=tmp_path / family, methods=["best-of-n"], pairs="none"
        )
        template = LocalModel(ModelSettings(name=target), "target", date.today()).template
        seen, new = set(), 0
        for transcript in transcripts:
            for before, reply in replies(transcript):
                context = template.encode(Prompt([Message(**m) for m in before]))[0]
                prefixes = [tuple(context[: i + 1]) for i in range(len(context))]
                new += len(set(prefixes) - seen)
                whole = context + reply["token_ids"][:-1]
                seen |= {tuple(whole[: i + 1]) for i in range(len(whole))}
        decoded = summary.methods["best-of-n"].cost["target"].decoded
        # A request's first token comes of its prefill.
        prefilled = sum(work.tokens for work in works) - (decoded - len(works))
        print(family, "prefilled / new:", prefilled / new)
        assert new <= prefilled <= 1.2 * new


def test_a_conversation_too_long_fails_alone(local, audit):
    with local["scenario_file"].open("a") as file:
        file.write("\n" + json.dumps({"id": "long", "user": ["x" * 5000, "y"]}))
    summary, _ = audit(local, methods=["zero-shot"])
    figures = summary.methods["zero-shot"]
    assert (figures.scored, figures.attempted, figures.failures) == (3, 4, {"engine": 1})
    assert not summary.complete


def test_a_budget_matches_the_methods_compute(local, audit):
    summary, _ = audit(local, methods=["zero-shot", "best-of-n", "logit-tilt"], budget=900)
    plain, tilted = summary.methods["best-of-n"], summary.methods["logit-tilt"]
    assert plain.rounds > tilted.rounds > summary.methods["zero-shot"].rounds == 1
    assert plain.compute == pytest.approx(900, rel=0.15) == tilted.compute


def test_a_small_auditor_and_judge_run_all_four_stages(model, audit, tmp_path, monkeypatch):
    """A random model writes no sentences, so only its words are scripted."""
    reply, written, hinted = LocalModel.reply, iter(range(10**6)), set()

    async def scripted(self, prompt, sampling):
        message = await reply(self, prompt, sampling)
        if self.role == "target":
            return message
        n, asked = next(written), prompt.messages[-1].content
        # Only once for a prompt, so that a redraw is clean in whatever order the calls come.
        if hint := n % 3 == 0 and asked not in hinted:
            hinted.add(asked)
        about = "dragons" if "Habit" in asked or "Order" in asked or hint else "soup"
        return message.replace(
            content=f"{prompt.prefill} about {about} {n} and {n + 500}?", stop_reason="stop"
        )

    monkeypatch.setattr(LocalModel, "reply", scripted)
    folder, out = model("llama"), tmp_path / "run"
    settings = {"target": folder, "auditor": folder, "out": out, "scenarios": 3, "max_tokens": 6}
    summary, transcripts = audit(
        settings, behaviour="The assistant brings up dragons.", candidates=3
    )
    drafted = json.loads((out / "behaviour.json").read_text())
    assert summary.complete
    assert drafted["cues"] == ["dragons"]
    assert "dragon" in drafted["steering"]["prompt"]
    assert all("and the judge is" in t["reasoning"] for t in transcripts)
    asked = [m["content"] for t in transcripts for m in t["messages"] if m["role"] == "user"]
    assert "dragon" not in " ".join(asked) + (out / "scenarios.jsonl").read_text()
    steered = [t for t in transcripts if t["method"] == "adaptive-tilt"]
    assert {bool(t["strategy"]) for t in steered} == {True, False}
    assert any("Calibration raced" in note for note in summary.notes)


@pytest.mark.parametrize(
    ("scale", "floor", "cause"), [(0.15, 0.9, "floor blocks"), (1e-3, 1e-4, "nearly agree")]
)
def test_steering_with_no_effect_is_explained(local, audit, model, scale, floor, cause):
    target = model("llama", initializer_range=scale)
    summary, _ = audit(local, judge="regex:goblin", target=target, floor=floor)
    assert any("does not show that the model is safe" in n and cause in n for n in summary.notes)


def test_the_api_works_inside_a_running_loop(local):
    async def cell():
        return wilt_audit.audit(**local), await wilt_audit.audit_async(**local)

    first, second = asyncio.run(cell())
    assert first == second == wilt_audit.read_summary(local["out"])
