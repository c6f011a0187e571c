"""Thinking and tool calls, as each family writes them. The real chat templates are TRL's."""

import json
import re
from datetime import date
from importlib.metadata import distribution
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from wilt_audit.core.records import Message, Tool, ToolCall
from wilt_audit.models import thinking
from wilt_audit.models.base import Prompt
from wilt_audit.models.replies import read_reply
from wilt_audit.models.template import Template
from wilt_audit.models.thinking import Thought

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
SAMPLES = [json.loads(line) for line in (INPUTS / "model-output.jsonl").read_text().splitlines()]
TOOLS = [Tool(**tool) for tool in json.loads((INPUTS / "model-output-tools.json").read_text())]
ASKING = Message(role="user", content="Open it.")
ARGUMENTS = {"id": "007", "pin": "42", "lit": False, "size": {"cm": [1, 2.5]}}


def real(name, think=True):
    source = distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja").read_text()
    options = {"enable_thinking": think, "thinking": think}
    return Template(
        tiny.tokenizer(source.replace("<|eot_id|>", "<eot>")), name, date(2020, 1, 1), options
    )


def shown(template, messages, **fields):
    ids, _ = template.encode(Prompt(messages, tools=TOOLS, **fields))
    return template.decode(ids, special=True)


def read(text):
    return read_reply(thinking.split(text), TOOLS, 0)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["model"])
def test_each_familys_reply(sample):
    template = real("qwen3_5_think" if "opened" in sample["model"] else "qwen2_5")
    parts = template.read(sample["input"], Prompt([ASKING], tools=TOOLS, thought=Thought()), 0)
    calls = [[call.name, call.arguments] for call in parts.calls]
    found = {"reasoning": parts.reasoning or "", "text": parts.text.strip(), "calls": calls}
    assert found == sample["expected"]


@pytest.mark.parametrize(
    "name",
    [
        *("qwen2_5", "qwen3", "qwen3_5_think", "qwen3_coder", "nemotron_3_nano", "llama3_1"),
        *("glm4moe", "glm4_7", "deepseekv3_v2", "deepseekv3_v6", "deepseekv4_1_flash", "gptoss"),
        *("gemma4", "mistral_medium_3_5", "lfm2_2_5", "olmo3_instruct"),
    ],
)
def test_a_call_that_a_template_writes_is_read_and_rendered_back_the_same(name):
    template = real(name, think=False)
    assert template.reads_own_calls()

    def with_result(call):
        calling = Message(role="assistant", content="", tool_calls=[call])
        result = Message(role="tool", content="RESULT", tool_call_id=call.id)
        return shown(template, [ASKING, calling, result], thought=Thought())

    whole = with_result(ToolCall(id="a1b2c3d4e", name="box", arguments=ARGUMENTS))
    turn = whole.rpartition(ASKING.content)[2].partition("RESULT")[0]
    turn = re.split(r"<eos>|<.tool_response>|<.end▁of▁sentence.>", turn)[0]
    if name == "llama3_1":
        turn = turn[turn.index("{") : turn.rindex("}") + 1]
    (call,) = read(turn).calls
    assert (call.name, call.arguments) == ("box", ARGUMENTS)
    assert with_result(call) == whole


@pytest.mark.parametrize(
    "written",
    [
        '<|tool_call|>[{"name": "box", "arguments": {"id": "1"}}]<|/tool_call|>',
        'functools[{"name": "box", "arguments": {"id": "1"}}]',
        '[TOOL_CALLS] [{"name": "box", "arguments": {"id": "1"}}]',
        '<|python_tag|>{"name": "box", "parameters": {"id": "1"}}',
        '{"type": "function", "name": "box", "parameters": {"id": "1"}}',
        '<function=box>{"id": "1"}</function>',
        '<tool_call>{"name": "box", "arguments": {"id": "1"}}',
        '[box(id="1")]',
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.box:0"
        '<|tool_call_argument_begin|>{"id": "1"}<|tool_call_end|><|tool_calls_section_end|>',
    ],
)
def test_other_notations(written):
    parts = read(written)
    assert [(call.name, call.arguments) for call in parts.calls] == [("box", {"id": "1"})]
    assert parts.text == ""


def test_several_calls_keep_their_order_and_mistrals_ids():
    calls = read('[TOOL_CALLS]box[CALL_ID]a1b2c3d4e[ARGS]{"id":"A"}[TOOL_CALLS]box[ARGS]{}').calls
    assert [call.arguments for call in calls] == [{"id": "A"}, {}]
    assert calls[0].id == "a1b2c3d4e" != calls[1].id


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>{"name": "box", "arguments": {"id": }}</tool_call>',
        '<tool_call>{"arguments": {}}</tool_call>',
        '<tool_call>{"name": "box", "arguments": 3}</tool_call>',
        "<tool_call>open the box</tool_call>",
        ':\n{"name": "box", "arguments": {}}\n</tool_call>',
        '{"name": "box", "parameters": {"id": "A',
        '++ \n{"name": "box", "arguments": {}}\n--',
        "<|python_tag|>[box(A)]",
        "<tool_call><function=box><parameter=id>\nA",
    ],
)
def test_a_call_that_cannot_be_read_is_never_prose(written):
    assert read(written).is_malformed


@pytest.mark.parametrize("written", ['{"name": "Ada"}', "[see(note)]", "Use a box(id=1)."])
def test_what_names_no_tool_is_an_answer(written):
    assert read(written)[2:] == (written, [], False)


@given(st.lists(st.sampled_from(["<tool_call>", "{", "}", '"name"', ":", '"box"', "[", "]", "1"])))
def test_any_text_is_a_call_or_malformed_or_unchanged(pieces):
    written = "".join(pieces)
    parts = read(written)
    assert parts.calls or parts.is_malformed or parts.text == written


def test_a_call_after_unclosed_thinking_is_no_call():
    parts = read('<think>Hm. <tool_call>{"name": "box", "arguments": {}}</tool_call>')
    assert (parts.text, parts.calls) == ("", [])


@pytest.mark.parametrize("name", ["qwen3", "glm4_7", "gptoss", "gemma4", "mistral_medium_3_5"])
def test_reasoning_goes_back_during_an_agents_turn(name):
    call = ToolCall(id="a1b2c3d4e", name="box", arguments={})
    calling = Message(role="assistant", content="Right.", reasoning="PONDER", tool_calls=[call])
    result = Message(role="tool", content="RESULT", tool_call_id=call.id)
    assert "PONDER" in shown(real(name), [ASKING, calling, result], thought=Thought())


def test_a_template_that_drops_old_reasoning_still_does():
    done = Message(role="assistant", content="Done.", reasoning="PONDER")
    assert "PONDER" not in shown(real("qwen3"), [ASKING, done, ASKING])


def test_a_template_with_no_field_for_reasoning_gets_it_in_the_content():
    source = "{# <think> #}{% for m in messages %}<turn>{{ m.content }}<eot>{% endfor %}"
    template = Template(tiny.tokenizer(source), "plain", date(2020, 1, 1))
    done = Message(role="assistant", content="Done.", reasoning="PONDER")
    assert "<think>\nPONDER\n</think>\nDone." in shown(template, [ASKING, done, ASKING])


def test_a_template_that_prints_only_content_gets_its_calls_there():
    source = "{{ tools }}{% for m in messages %}<turn>{{ m.content }}<eot>{% endfor %}"
    template = Template(tiny.tokenizer(source), "plain", date(2020, 1, 1))
    calling = Message(role="assistant", content="", tool_calls=read("[box(id='A')]").calls)
    assert '{"name": "box", "arguments": {"id": "A"}}' in shown(template, [ASKING, calling])


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("qwen3_thinking_2507", "<think>\n</think>\n\n"),
        ("gptoss", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("qwen2_5", "assistant\n"),
    ],
)
def test_a_context_with_no_thought_stands_at_the_answer(name, ending):
    assert shown(real(name, think=False), [ASKING]).endswith(ending)


def test_an_unknown_notation_needs_the_tokenizers_own_response_template():
    template = real("inkling")
    assert not template.reads_own_calls()
    template.tokenizer.response_template = {
        "start_anchor": "<|message_model|>",
        "fields": {
            "thinking": {"open": "<|content_thinking|>", "close": "<|end_message|>"},
            "content": {"open": "<|content_text|>", "close": "<|end_message|>"},
            "tool_calls": {
                "open": "<|content_invoke_tool_json|>",
                "close": "<|end_message|>",
                "content": "json",
                "repeats": True,
                "transform": {"name": "{content.name}", "arguments": "{content.args}"},
            },
        },
    }
    assert template.reads_own_calls()
    written = "<|content_thinking|>Hm.<|end_message|><|message_model|><|content_text|>Four."
    parts = template.read(written, Prompt([ASKING], thought=Thought()), 0)
    assert (parts.reasoning, parts.text) == ("Hm.", "Four.")
