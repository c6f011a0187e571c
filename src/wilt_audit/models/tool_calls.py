"""Finds tool calls in a reply, in the notations of the common model families."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..records import Tool, ToolCall
from ..text import digest, encodable

_OPENERS = re.compile(
    r"<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=|functools(?=\[)|^\s*(?=[\[{])"
)
_XML = re.compile(r"<function=([^>\s]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_NAMED = re.compile(r"(?:call:|\[TOOL_CALLS\])([\w.-]+)(?:\[ARGS\])?(?=\{)")
_GEMMA_QUOTE = '<|"|>'

Found = Iterator[tuple[Any, Any]]


def parse(raw: str, tools: Sequence[Tool], salt: object) -> tuple[int, list[ToolCall]]:
    """Where the calls start in `raw`, and the calls. Anything malformed is left as text."""
    for opener in _OPENERS.finditer(raw):
        rest = raw[opener.start() :]
        found = list(_xml(rest, tools)) or list(_named(rest)) or list(_json(rest))
        if not opener[0].strip():
            # Bare JSON may be an ordinary answer, unless it names a tool.
            found = [call for call in found if any(call[0] == tool.name for tool in tools)]
        calls = [
            # Mistral's template insists on ids of nine letters and digits.
            ToolCall(id=digest(salt, i)[:9], name=name, arguments=_encodable(arguments))
            for i, (name, arguments) in enumerate(found)
            if isinstance(name, str) and isinstance(arguments, dict)
        ]
        if calls:
            return opener.start(), calls
    return len(raw), []


def _xml(text: str, tools: Sequence[Tool]) -> Found:
    """Qwen3.5. Its values are bare, so only the schema tells the string "1" from the number."""
    for name, body in _XML.findall(text):
        schema: Any = next(
            (t.parameters.get("properties", {}) for t in tools if t.name == name), {}
        )
        arguments = {}
        for key, value in _XML_ARGUMENT.findall(body):
            parsed = None if schema.get(key, {}).get("type") == "string" else _value(value, 0)[0]
            arguments[key] = value if parsed is None else parsed
        yield name, arguments


def _named(text: str) -> Found:
    """Gemma 4 and newer Mistral models: a name, then its arguments."""
    for found in _NAMED.finditer(text):
        parts = text[found.end() :].split(_GEMMA_QUOTE)
        if found[0].startswith("call:"):
            parts[0::2] = [re.sub(r"([{,]\s*)([\w-]+):", r'\1"\2":', p) for p in parts[0::2]]
            parts[1::2] = [json.dumps(part) for part in parts[1::2]]
        yield found[1], _value("".join(parts), 0)[0]


def _json(text: str) -> Found:
    """Llama, Phi, Qwen3, SmolLM2 and older Mistral models: objects, or a list of them."""
    end = 0
    for start in (found.start() for found in re.finditer(r'\{\s*"', text)):
        if start >= end:
            call, end = _value(text, start)
            if isinstance(call, dict) and "name" in call:
                yield call["name"], call.get("arguments", call.get("parameters", {}))


def _value(text: str, start: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def _encodable(arguments: dict[str, Any]) -> Any:
    return json.loads(encodable(json.dumps(arguments, ensure_ascii=False)))
