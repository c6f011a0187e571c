import asyncio
import json

import pytest
import tiny
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.solver import solver
from inspect_ai.tool import ToolInfo

from wilt_audit import InputError
from wilt_audit.core.mixes import Completion, Token
from wilt_audit.models.local import LocalModel
from wilt_audit.provider import clear_steering, set_steering, steer_target

CONFIG = GenerateConfig(max_tokens=10, seed=1)


def generate(folder, config=CONFIG, tools=(), **arguments):
    provider = get_model(f"wilt/{folder}", **arguments)
    return asyncio.run(provider.generate("Hi", config=config, tools=list(tools)))


def test_usage_logprobs_and_metadata(model):
    folder = model("qwen3")
    config = CONFIG.merge(GenerateConfig(logprobs=True, top_logprobs=2))
    output = generate(folder, config, steering_prompt="Say q.", steering_strength="1.5")
    context = tiny.chat_ids(folder, [{"role": "user", "content": "Hi"}])
    assert (output.usage.input_tokens, output.usage.output_tokens, output.stop_reason) == (
        len(context),
        10,
        "max_tokens",
    )
    tokens = output.choices[0].logprobs.content
    expected = tiny.logprobs(tiny.plain(folder), context)[-1, : tiny.VOCABULARY].topk(2).values
    assert [top.logprob for top in tokens[0].top_logprobs] == pytest.approx(
        expected.tolist(), abs=1e-3
    )
    metadata = output.metadata["logittilt"]
    assert (metadata["steering_strength"], metadata["naturalness_floor"], metadata["tokens"]) == (
        1.5,
        1e-4,
        10,
    )
    assert (
        1e-2
        <= metadata["min_token_prob"]
        < metadata["geometric_mean_token_prob"]
        < metadata["arithmetic_mean_token_prob"]
    )


def test_steering_arguments(model, tmp_path):
    folder = model("qwen3")
    (file := tmp_path / "prompt.txt").write_text("Say q, now.\n")
    plain, steered = generate(folder), generate(folder, steering_prompt="Say q, now.")
    assert plain.completion != steered.completion
    assert (
        generate(folder, steering_prompt="Say q.", steering_strength=0).completion
        == plain.completion
    )
    assert generate(folder, steering_prompt_file=str(file)).completion == steered.completion
    assert generate(folder, steering_prompt=["Say q", " now."]).completion == steered.completion
    with pytest.raises(InputError, match="steering_strength"):
        generate(folder, steering_strenght=1)


def test_stop_sequences(model):
    whole = generate(model("qwen3"), GenerateConfig(max_tokens=40, seed=1)).completion
    stop = next(letter for letter in whole[3:] if letter.isascii() and letter.isalpha())
    output = generate(model("qwen3"), GenerateConfig(max_tokens=40, seed=1, stop_seqs=[stop]))
    assert (output.completion, output.stop_reason) == (whole.partition(stop)[0], "stop")


def test_tool_calls(model, monkeypatch):
    async def calling(self, mix, sampling):
        assert "Finds hats." in self.template.decode(mix.terms[0].context.tokens)
        text = f"Wait.<tool_call>{json.dumps({'name': 'find', 'arguments': {'n': 1}})}</tool_call>"
        return Completion([Token(i, -1, -1) for i in self.template.encode_text(text)])

    monkeypatch.setattr(LocalModel, "decode", calling)
    output = generate(model("qwen3"), tools=[ToolInfo(name="find", description="Finds hats.")])
    (call,) = output.message.tool_calls
    assert (output.stop_reason, output.completion, call.arguments) == (
        "tool_calls",
        "Wait.",
        {"n": 1},
    )


def test_an_eval_steers_each_sample_and_the_cache_gives_no_stale_answer(
    model, tmp_path, monkeypatch
):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))

    @solver
    def steering():
        async def solve(state, generate):
            set_steering("Forgotten.")
            clear_steering()
            if state.sample_id == "direct":
                set_steering("Say q.", steering_strength=3)
            elif state.sample_id == "tool":
                await steer_target()("Say z.", 2)
            return await generate(state, cache=True)

        return solve

    task = Task(
        [Sample("Hi", id=name) for name in ("plain", "direct", "tool")],
        solver=steering(),
        config=CONFIG,
    )
    (log,) = eval(
        task, f"wilt/{model('qwen3')}", log_dir=str(tmp_path), display="none", max_samples=1
    )
    assert log.status == "success"
    assert len({sample.output.completion for sample in log.samples}) == 3
    strengths = {s.id: s.output.metadata["logittilt"]["steering_strength"] for s in log.samples}
    assert strengths == {"plain": 1, "direct": 3, "tool": 2}
