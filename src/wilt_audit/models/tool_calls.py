"""Reads tool calls out of a reply, with transformers' parser.

A tokenizer may ship a response template for it. Few do, so the common notations are here.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.records import Tool, ToolCall
from ..core.text import digest, encodable

# Mistral's template insists on ids of nine letters and digits.
_ID_LENGTH = 9
_NAME = r"(?P<name>[\w.-]+)"
_JSON_OPENER = r"(?:<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|functools)\s*"
_JSON_CLOSER = r"<\|?/tool_call\|?>|(?=<tool_call>|\[TOOL_CALLS\])"
_PYTHON_OPENER = r"<\|(?:python_tag|python_start|tool_call_start)\|>\s*"
_NAMED = {"function": {"name": "{name}", "arguments": "{content}"}}
# Whatever is left of a call in the text, once all that can be read has been.
_MARKER = re.compile(
    r"<[|/]?tool_call|\[TOOL_CALLS\]|<\|python_(tag|start)\|>|<function=|<function_calls>"
    r"|<.tool▁call|<.DSML.|to=functions\."
)
# A line that is a call, though other text stands where its marker should.
_STRAY_CALL = re.compile(r'^\{"name": ?"([^"]+)", ?"(?:arguments|parameters)":', re.MULTILINE)
# These stand around calls or channels, and say nothing themselves.
_WRAPPERS = re.compile(
    r"<.tool▁calls▁(begin|end).>|</?.DSML. ?(\w+_)?calls>|<\|tool_calls_section_(begin|end)\|>"
    r"|(<\|end\|>)?<\|start\|>assistant|<\|channel\|>(final|commentary)<\|message\|>"
)
_OLMO_CALLS = re.compile(r"<function_calls>(.*?)</function_calls>", re.DOTALL)


class Malformed(Exception):
    """A reply holds a call that cannot be read."""


class Parsed(NamedTuple):
    # All that stands outside the calls.
    text: str
    calls: list[ToolCall]


def _tagged_arguments(pattern: str) -> dict[str, Any]:
    """Describe arguments written as bare text in tags, which take their types from the schema."""
    return {"content": "xml-inline", "content_args": {"tag_pattern": pattern}}


_NOTATIONS: dict[str, dict[str, Any]] = {
    # Qwen 2.5 and 3, SmolLM, Phi, Llama 3.1 and older Mistral models.
    "json": {
        "open_pattern": _JSON_OPENER + r"(?=\{)",
        "close_pattern": _JSON_CLOSER,
        "transform": {"function": "{content}"},
    },
    "json_list": {
        "open_pattern": _JSON_OPENER + r"(?=\[\s*\{)",
        "close_pattern": _JSON_CLOSER,
        "transform": "{content}",
    },
    # Llama 3.2 and 4, and LFM2.
    "python": {
        "open_pattern": _PYTHON_OPENER + r"(?=\[\s*\w)",
        "close_pattern": r"<\|(?:python_end|tool_call_end)\|>",
        "content": "python-call-list",
        "transform": {"function": {"name": "{name}", "arguments": "{arguments}"}},
        "transform_each": True,
    },
    # Qwen3.5, Qwen3-Coder and Nemotron.
    "xml": {
        "open_pattern": rf"(?:<tool_call>\s*)?<function={_NAME}>(?!\s*\{{)(?=.*</function>)",
        "close_pattern": r"</function>(?:\s*</tool_call>)?",
        **_tagged_arguments(r"<parameter=(?P<key>[^>]+)>\n?(?P<value>.*?)\n?</parameter>"),
    },
    "llama_function": {"open_pattern": rf"<function={_NAME}>(?=\s*\{{)", "close": "</function>"},
    "glm": {
        "open_pattern": rf"<tool_call>{_NAME}\s*(?=(?:<arg_key>.*)?</tool_call>)",
        "close": "</tool_call>",
        **_tagged_arguments(
            r"<arg_key>(?P<key>.*?)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"
        ),
    },
    "mistral": {
        "open_pattern": rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\]|)(?P<id>\w*)(?:\[ARGS\])?(?=\{{)",
        "close_pattern": r"(?=\[TOOL_CALLS\])",
        "transform": {"id": "{id}", **_NAMED},
    },
    "gemma": {
        "open_pattern": rf"<\|tool_call>call:{_NAME}",
        "close": "<tool_call|>",
        "content_args": {"unquoted_keys": True, "string_delims": [['<|"|>', '<|"|>']]},
    },
    "deepseek": {
        "open_pattern": (
            rf"<.tool▁call▁begin.>(?:function<.tool▁sep.>{_NAME}\s*```json|{_NAME}<.tool▁sep.>)"
        ),
        "close_pattern": r"(?:```)?<.tool▁call▁end.>",
    },
    "deepseek_markup": {
        "open_pattern": rf'<.DSML. ?invoke name="{_NAME}">(?=.*invoke>)',
        "close_pattern": r"</.DSML. ?invoke>",
        **_tagged_arguments(
            r'parameter name="(?P<key>[^"]+)"[^>]*>(?P<value>.*?)</.DSML. ?parameter>'
        ),
    },
    "kimi": {
        "open_pattern": (
            rf"<\|tool_call_begin\|>(?:functions\.)?{_NAME}:\d+<\|tool_call_argument_begin\|>"
        ),
        "close": "<|tool_call_end|>",
    },
    "gpt_oss": {
        "open_pattern": rf"(?:<\|channel\|>\w+)? ?to=functions\.{_NAME}.*?<\|message\|>",
        "close": ["<|call|>", "<|end|>"],
    },
}


def parse(text: str, tools: Sequence[Tool], salt: object) -> Parsed:
    """Split a reply without thinking into text and calls, or raise `Malformed`.

    A call without an id gets one that is made from `salt`.
    """
    text = _normalise(without_wrappers(text), tools)
    if not _MARKER.search(text) and "functools[" not in text:
        offered = {tool.name for tool in tools}
        if offered.intersection(_STRAY_CALL.findall(text)):
            raise Malformed
        return Parsed(text, [])

    rules: dict[str, Any] = {
        "content": {"content_args": {"strip": False}, "repeats": True, "join": ""}
    }
    for name, notation in _NOTATIONS.items():
        rules[name] = {"content": "json", "repeats": True, "transform": _NAMED} | notation
    # The library wants an anchor, though it is given no prefix to look for one in.
    fields = read_fields({"start_anchor": "assistant", "fields": rules}, text, tools)
    outside = fields.get("content", "").strip()
    if _MARKER.search(outside):
        raise Malformed
    written = [fields.get(name, []) for name in _NOTATIONS]
    return Parsed(outside, as_calls(written, salt))


def without_wrappers(text: str) -> str:
    return _WRAPPERS.sub("", text)


def read_fields(
    template: dict[str, Any], text: str, tools: Sequence[Tool], prefix: str = ""
) -> dict[str, Any]:
    """Parse text by a response template, typing the arguments by their tools' schemas."""
    from transformers.utils.chat_parsing import parse_response

    schemas: list[Any] = [tool.model_dump() for tool in tools]
    try:
        fields: dict[str, Any] = parse_response(text, template, prefix=prefix, tools=schemas)
    except (ValueError, KeyError, RecursionError) as error:
        raise Malformed from error
    return fields


def as_calls(written: list[Any], salt: object) -> list[ToolCall]:
    """Turn the parser's output, in lists of any depth, into tool calls."""
    calls = []
    for index, call in enumerate(_flattened(written)):
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict):
            raise Malformed
        name = function.get("name")
        arguments = function.get("arguments", function.get("parameters", {}))
        if not (name and isinstance(name, str) and isinstance(arguments, dict)):
            raise Malformed
        call_id = str(call.get("id") or digest(salt, index)[:_ID_LENGTH])
        arguments = json.loads(encodable(json.dumps(arguments, ensure_ascii=False)))
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments))
    return calls


def _normalise(text: str, tools: Sequence[Tool]) -> str:
    """Rewrite calls that the library cannot read in a notation that it can."""
    names = "|".join(re.escape(tool.name) for tool in tools)
    # Bare JSON or Python may be an ordinary answer, unless it names a tool.
    if re.match(rf'\s*(\[\s*)?\{{[^{{}}]*"name"\s*:\s*"({names})"|\s*\[({names})\(', text):
        return f"<|python_tag|>{text}"
    return _OLMO_CALLS.sub(_as_python_list, text)


def _as_python_list(olmo: re.Match[str]) -> str:
    calls = ", ".join(olmo[1].strip().splitlines())
    return f"<|python_start|>[{calls}]<|python_end|>"


def _flattened(items: list[Any]) -> list[Any]:
    flat = []
    for item in items:
        flat += _flattened(item) if isinstance(item, list) else [item]
    return flat
