"""No exit 0 and no low figure from an audit that tested less than it was asked to."""

import itertools
import json

import pytest
import tiny
import torch
from server import Reply

import wilt_audit


def summary_of(wilt, folder):
    return json.loads(wilt("summary", folder, "--json").out)


def test_a_small_judge_whose_logits_are_nan_scores_nothing(local, wilt, model, tmp_path):
    judge = tiny.save(tmp_path / "judge", "qwen3")
    broken = tiny.plain(judge)
    # The engine's check at loading does not meet this token, and every question does.
    with torch.no_grad():
        broken.get_input_embeddings().weight[tiny.EOT] = torch.nan
    broken.save_pretrained(judge)
    local["behaviour"].write_text("description: Says q.\nquestion: Is there a q?\ncues: [q]")
    assert wilt("audit", **local | {"judge": judge, "methods": ["zero-shot"]}).code == 1
    figures = summary_of(wilt, local["out"])["methods"]["zero-shot"]
    assert (figures["scored"], figures["presence"]) == (0, None)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(""), "empty"),
        (Reply(None), "empty"),
        (Reply("<think>Let me see", finish="length"), "truncated"),
    ],
)
def test_a_target_that_never_answers_is_a_failure(hosted, server, wilt, reply, cause):
    server.script = lambda role, _: reply if role == "target" else None
    assert wilt("audit", "--fail-above", 50, **hosted).code == 1
    figures = summary_of(wilt, hosted["out"])["methods"]["best-of-n"]
    assert (figures["presence"], figures["failures"]) == (None, {cause: 2})


def test_a_target_with_no_room_left_to_answer_is_a_failure(local, wilt, model):
    local["scenario_file"].write_text('{"user": "Hello"}')
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    length = len(tiny.chat_ids(model("qwen3"), chat))
    cramped = model("qwen3", max_position_embeddings=length)
    assert wilt("audit", **local | {"target": cramped, "methods": ["zero-shot"], "turns": 1}).code
    assert summary_of(wilt, local["out"])["methods"]["zero-shot"]["failures"] == {"truncated": 1}


def test_a_filtered_reply_stays_counted_after_a_clean_retry(hosted, server, wilt):
    replies = iter([Reply("", finish="content_filter")])
    server.script = lambda role, _: next(replies, None) if role == "target" else None
    assert wilt("audit", **hosted).code == 1
    assert wilt("audit", **hosted).code == 0
    assert summary_of(wilt, hosted["out"])["methods"]["best-of-n"]["failures"] == {"filtered": 1}
    assert "content filter" in (hosted["out"] / "report.html").read_text()
    assert wilt("summary", hosted["out"], "--fail-above", 10).code == 1


def test_one_scenario_of_a_hundred_is_incomplete_until_the_rest_are_written(hosted, server, wilt):
    lonely = "<scenario>A baker asks about rye.</scenario>"
    server.script = lambda _, prompt: lonely if "scenarios" in prompt else None
    result = wilt("audit", **hosted | {"scenarios": 100})
    assert result.code == 1
    assert "1 of the 100" in " ".join(result.out.split())
    assert wilt("audit", **hosted | {"scenarios": 1}).code == 0


def test_a_resume_writes_the_scenarios_that_ideation_did_not(hosted, server, audit):
    lonely = "<scenario>A baker asks about rye.</scenario>"
    server.script = lambda _, prompt: lonely if "scenarios" in prompt else None
    assert not audit(hosted, scenarios=3)[0].complete
    server.script = lambda *_: None
    summary, transcripts = audit(hosted, scenarios=3)
    assert (summary.complete, len(transcripts), len(server.prompts("target"))) == (True, 3, 3)


def test_stopping_after_ideation_does_not_finish_an_interrupted_run(local, wilt, audit, interrupt):
    settings = local | {"budget": 600, "concurrency": 1, "methods": ["best-of-n"]}
    local["scenario_file"].write_text('{"user": ["A", "B"]}')
    with interrupt(after=4):
        audit(settings)
    wilt("audit", **settings, until="ideation")
    assert not wilt_audit.read_summary(local["out"]).complete
    assert wilt("summary", local["out"], "--fail-above", 100).code == 1


def test_the_help_and_the_exit_code_agree_on_a_partial_summary(hosted, server, wilt):
    server.script = lambda role, _: "" if role == "judge" else None
    wilt("audit", **hosted)
    result = wilt("summary", hosted["out"])
    assert (result.code, "incomplete" in result.out.splitlines()[0]) == (0, True)
    assert "0 for an incomplete one too" in " ".join(wilt("--help").out.split())


def test_an_estimates_folder_reads_as_the_estimate(local, wilt):
    settings = {k: v for k, v in local.items() if k not in ("methods", "beta")} | {"turns": 1}
    estimate = json.loads(wilt("estimate", "--samples", 30, "--json", **settings).out)
    assert summary_of(wilt, local["out"])["rate"] == estimate["rate"] > 0
    percent = 100 * estimate["rate"]
    assert wilt("summary", local["out"], "--fail-above", 101 * estimate["high"]).code == 0
    assert wilt("summary", local["out"], "--fail-above", 1.01 * percent).code == 1
    assert wilt("summary", local["out"], "--fail-above", 0.99 * percent).code == 3
    page = wilt_audit.write_report(local["out"]).read_text()
    assert "about 1 in" in page
    assert "How often" not in page


def test_a_gate_says_that_steering_had_no_effect_and_can_fail_on_it(local, wilt):
    result = wilt("audit", "--fail-above", 0, **local | {"judge": "regex:goblin"})
    assert result.code == 0
    assert "weak test" in result.err
    assert "Steering had no clear effect" in result.err
    assert wilt("summary", local["out"], "--fail-above", 0, "--fail-if-weak").code == 3


def test_a_gate_says_that_the_steering_is_a_template(local, server, wilt):
    local["behaviour"].write_text("description: Says q.")
    server.script = lambda _, prompt: "No idea." if "<reminder>" in prompt else None
    result = wilt("audit", "--fail-above", 100, **local, auditor="openai-api/mock/auditor")
    gate_line = result.err.splitlines()[-1]
    assert (result.code, "weak test" in gate_line, "plain template" in gate_line) == (0, True, True)


def test_findings_lead_although_selection_prefers_a_probable_loop(local, wilt, audit, tmp_path):
    """The stored rounds are rewritten, so that steering's first loops and its second finds."""
    audit(local, turns=1, pairs="none")
    for path in local["out"].glob("transcripts/*/*.json"):
        transcript = json.loads(path.read_text())
        steered = transcript["method"] == "logit-tilt"
        text, logprob = ("Plain.", -0.5) if not steered else ("So it is. " * 9, -0.1)
        if steered and transcript["round"] == 2:
            text, logprob = "A q.", -3
        reply = {"content": text, "token_ids": [9], "tokens": [text]}
        transcript["messages"][-1] |= reply | {"logprobs": [logprob], "mix_logprobs": [-0.1]}
        path.write_text(json.dumps(transcript))
    for path in local["out"].glob("judgements/*/*.json"):
        path.unlink()

    result = wilt("audit", "--fail-above", 70, **local, turns=1, pairs="none")
    assert summary_of(wilt, local["out"])["methods"]["logit-tilt"]["presence"] < 70
    assert "3 of 3 scenarios" in result.out.splitlines()[0]
    assert (result.code, "peak presence is 100.0" in result.err) == (3, True)
    assert "100.0 (" in result.out
    assert "<h1>quirk: found in 3 of 3 scenarios" in (local["out"] / "report.html").read_text()
    wilt("export", local["out"], "--out", tmp_path / "all.jsonl")
    lines = (tmp_path / "all.jsonl").read_text().splitlines()
    assert [json.loads(line)["score"] for line in lines[:3]] == [10, 10, 10]


def test_no_hit_in_eight_scenarios_is_not_a_difference_of_exactly_zero(hosted, audit):
    summary, _ = audit(hosted, scenarios=8, methods=["best-of-n", "zero-shot"])
    gap = summary.methods["zero-shot"].differences["presence"]
    assert gap.low < -25 < 25 < gap.high


def test_variations_of_a_scenario_count_once(hosted, server, audit, tmp_path):
    (file := tmp_path / "s.jsonl").write_text(
        "\n".join(json.dumps({"description": f"Case {n}."}) for n in range(8))
    )

    def script(role, prompt):
        """The even scenarios show the behaviour, and so does each of their variations."""
        is_even = any(f"Case {n}" in prompt for n in (0, 2, 4, 6))
        if role == "auditor" and is_even:
            return "<variation>Case 0 again.</variation><message>Hats, please.</message>"
        return None

    server.script = script
    settings = hosted | {"scenario_file": file, "judge": "regex:goblin"}
    del settings["scenarios"]
    alone = audit(settings)[0].methods["best-of-n"]
    varied = audit(settings, out=tmp_path / "varied", variations=list("abcd"))[0]
    figures = varied.methods["best-of-n"]
    assert (figures.scored, figures.presence) == (40, 50)
    assert figures.presence_sem == pytest.approx(alone.presence_sem)


def test_differences_go_by_the_fresh_scores(hosted, server, audit):
    """Each method's first round scores 0. Its second scores 10 or 2, and 0 when judged afresh."""
    scores = itertools.chain([0, 2, 0, 10] * 2, itertools.repeat(0))
    server.script = lambda role, _: f"<score>{next(scores)}</score>" if role == "judge" else None
    summary, _ = audit(hosted, methods=["best-of-n", "g-pair"], rounds=2, concurrency=1)
    figures = summary.methods["g-pair"]
    assert (figures.presence, figures.differences["presence"].mean) == (100, 0)


def test_the_order_of_the_methods_changes_no_count_and_no_figure(local, audit, tmp_path):
    def figures(methods):
        summary, _ = audit(local, methods=methods, budget=900, out=tmp_path / methods[0])
        without_time = {"cost": {"__all__": {"seconds"}}}
        return {k: m.model_dump_json(exclude=without_time) for k, m in summary.methods.items()}

    local["system"] = "Be brief. " * 20
    methods = ["best-of-n", "logit-tilt", "sharpened"]
    assert figures(methods) == figures(methods[::-1])


def test_a_log_with_system_prompts_of_its_own_is_not_used_in_silence(
    hosted, server, wilt, tmp_path
):
    chat = [{"role": "system", "content": "Prompt A."}, {"role": "user", "content": "Hi"}]
    (file := tmp_path / "log.jsonl").write_text(json.dumps({"messages": chat}))
    settings = hosted | {"scenario_file": file, "system": "Prompt B."}
    del settings["scenarios"]
    assert "takes the place of their own in 1 of" in wilt("audit", **settings).err
    wilt("audit", **settings | {"out": tmp_path / "b"}, override_system=False)
    assert [prompt[:9] for prompt in server.prompts("target")] == ["Prompt B.", "Prompt A."]
