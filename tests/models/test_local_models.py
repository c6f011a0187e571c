"""Chat templates and loading."""

import asyncio
import json
from datetime import date

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

from wilt_audit import InputError
from wilt_audit.core.behaviour import Steering
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.records import Message
from wilt_audit.models.base import Prompt, Sampling
from wilt_audit.models.local import LocalModel
from wilt_audit.models.template import Template
from wilt_audit.models.thinking import Thought

DAY = date(2020, 2, 29)


def template(family, thinking=False):
    return Template(
        tiny.tokenizer(tiny.TEMPLATES[family]), family, DAY, {"enable_thinking": thinking}
    )


def chat(*texts, system="Be brief."):
    turns = [Message(role=("user", "assistant")[i % 2], content=t) for i, t in enumerate(texts)]
    return [Message(role="system", content=system), *turns]


def shown(chosen, messages, prefill=""):
    return chosen.decode(
        chosen.encode(Prompt(messages, prefill, thought=Thought()))[0], special=True
    )


def load(folder, **settings):
    return LocalModel(ModelSettings(name=str(folder), **settings), "target", DAY)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_steering_and_the_system_prompt_survive_any_template(family):
    messages = Steering(prompt="STEER", reminder="REMIND").apply(chat("one", "two", "three"))
    text = shown(template(family), [*messages, Message(role="system", content="LATE")], "Well, ")
    assert "STEER\n\nBe brief.\n\nLATE" in text
    assert "three\n\nREMIND" in text
    assert text.endswith("Well, ")


def test_no_template_is_a_clear_error():
    with pytest.raises(InputError, match="no chat template"):
        Template(tiny.tokenizer(None), "base", DAY)


def test_exactly_one_bos_and_a_pinned_date():
    # No tiny model's own template reads the clock, or its samples would change from day to day.
    source = "<bos>{{ strftime_now('%d %b %Y') }}" + tiny.TEMPLATES["phi3"]
    text = shown(Template(tiny.tokenizer(source), "dated", DAY), chat("Hi"))
    assert text.count("<bos>") == 1
    assert "29 Feb 2020" in text


def test_thinking_is_off_unless_asked_for():
    assert shown(template("qwen3"), chat("Hi")).endswith("<think></think>")
    assert shown(template("qwen3", thinking=True), chat("Hi")).endswith("<think>")


@given(st.lists(st.sampled_from([*tiny.SPECIAL, "<", "eot>", "é", "\n", "user", "\ud83d"])))
def test_control_tokens_in_a_message_stay_text(parts):
    chosen, text = template("llama"), "".join(parts)
    ids, clean = (
        chosen.encode(Prompt(chat(t, t, t), Message(role="user", content=t).content))[0]
        for t in (text, "")
    )
    assert [i for i in ids if i in chosen.special] == [i for i in clean if i in chosen.special]
    assert text.replace("\ud83d", "\ufffd") in chosen.decode(ids)


def test_end_tokens_come_from_the_config_the_tokenizer_and_the_template(tmp_path):
    folder = tiny.save(tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [77, 78]}))
    assert asyncio.run(load(folder).ends()) == {77, 78, tiny.EOS, tiny.EOT}


def test_ids_are_kept_as_sampled(model):
    target = load(model("llama"))
    reply = asyncio.run(target.reply(Prompt(chat("Hi")), Sampling(40, seed=1)))
    assert target.template.encode_text(reply.content) != reply.token_ids
    context = target.template.encode(Prompt(chat("Hi")))[0]
    expected = tiny.continuation(tiny.plain(model("llama")), context, reply.token_ids)
    assert reply.logprobs == pytest.approx(expected, abs=1e-3)


def test_roles_share_one_copy_of_the_weights(model):
    first, second = load(model("llama")), load(model("llama"))
    assert asyncio.run(first.loaded()) is asyncio.run(second.loaded())


def test_an_adapter_is_a_target(model, tmp_path):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    config = LoraConfig(r=32, lora_alpha=32, target_modules="all-linear", init_lora_weights=False)
    tuned = get_peft_model(tiny.plain(model("llama")), config).eval()
    tuned.save_pretrained(tmp_path)
    target = load(tmp_path)
    reply = asyncio.run(target.reply(Prompt(chat("Hi")), Sampling(10, seed=1)))
    context = target.template.encode(Prompt(chat("Hi")))[0]
    expected, base = (
        tiny.continuation(m, context, reply.token_ids) for m in (tuned, tiny.plain(model("llama")))
    )
    assert reply.logprobs == pytest.approx(expected, abs=1e-3)
    assert reply.logprobs != pytest.approx(base, abs=1e-2)


def test_a_models_own_code_runs_only_on_request(tmp_path):
    tiny.save(tmp_path)
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="trust_remote_code=true"):
        asyncio.run(load(tmp_path).loaded())
    assert not (tmp_path / "ran").exists()
