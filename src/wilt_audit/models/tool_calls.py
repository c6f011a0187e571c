"""Finds tool calls in a reply, in the notations of the common model families."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..records import Tool, ToolCall
from ..text import digest, encodable

# A family's marker, or the start of a reply that is bare JSON.
_OPENERS = re.compile(
    r"<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=|functools(?=\[)|^\s*(?=[\[{])"
)
_XML_CALL = re.compile(r"<function=([^>\s]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_NAMED_CALL = re.compile(r"(?:call:|\[TOOL_CALLS\])(?P<name>[\w.-]+)(?:\[ARGS\])?(?=\{)")
_JSON_OBJECT_START = re.compile(r'\{\s*"')
_GEMMA_QUOTE = '<|"|>'
_GEMMA_KEY = re.compile(r"([{,]\s*)([\w-]+):")
# Mistral's template insists on ids of nine letters and digits.
_ID_LENGTH = 9


class _Candidate(NamedTuple):
    """A call as the model wrote it, so either part may have the wrong type."""

    name: object
    arguments: object


def parse(raw: str, tools: Sequence[Tool], salt: object) -> tuple[int, list[ToolCall]]:
    """Where the calls start in `raw`, and the calls. Anything malformed is left as text.

    The calls' ids are derived from `salt`.
    """
    tool_names = [tool.name for tool in tools]
    for opener in _OPENERS.finditer(raw):
        rest = raw[opener.start() :]
        candidates = _xml_calls(rest, tools) or _named_calls(rest) or _json_calls(rest)
        has_marker = bool(opener[0].strip())
        if not has_marker:
            # Bare JSON may be an ordinary answer, unless it names a tool.
            candidates = [call for call in candidates if call.name in tool_names]
        calls = _well_formed(candidates, salt)
        if calls:
            return opener.start(), calls
    return len(raw), []


def _well_formed(candidates: list[_Candidate], salt: object) -> list[ToolCall]:
    calls = []
    for index, (name, arguments) in enumerate(candidates):
        if isinstance(name, str) and isinstance(arguments, dict):
            call_id = digest(salt, index)[:_ID_LENGTH]
            calls.append(ToolCall(id=call_id, name=name, arguments=_encodable(arguments)))
    return calls


def _xml_calls(text: str, tools: Sequence[Tool]) -> list[_Candidate]:
    """Qwen3.5. Its values are bare, so only the schema tells the string "1" from the number."""
    candidates = []
    for name, body in _XML_CALL.findall(text):
        schemas = _argument_schemas(name, tools)
        arguments = {}
        for key, written in _XML_ARGUMENT.findall(body):
            arguments[key] = _xml_value(written, schemas.get(key, {}))
        candidates.append(_Candidate(name, arguments))
    return candidates


def _argument_schemas(name: str, tools: Sequence[Tool]) -> Any:
    for tool in tools:
        if tool.name == name:
            return tool.parameters.get("properties", {})
    return {}


def _xml_value(written: str, schema: dict[str, Any]) -> object:
    if schema.get("type") == "string":
        return written
    value, _ = _json_at(written)
    return written if value is None else value


def _named_calls(text: str) -> list[_Candidate]:
    """Gemma 4 and newer Mistral models: a name, then its arguments."""
    candidates = []
    for found in _NAMED_CALL.finditer(text):
        parts = text[found.end() :].split(_GEMMA_QUOTE)
        if found[0].startswith("call:"):
            parts = _gemma_as_json(parts)
        arguments, _ = _json_at("".join(parts))
        candidates.append(_Candidate(found["name"], arguments))
    return candidates


def _gemma_as_json(parts: list[str]) -> list[str]:
    """Quote the keys and strings. Of the parts between Gemma's quotes, every other is a string."""
    converted = []
    for index, part in enumerate(parts):
        is_string = index % 2 == 1
        converted.append(json.dumps(part) if is_string else _GEMMA_KEY.sub(r'\1"\2":', part))
    return converted


def _json_calls(text: str) -> list[_Candidate]:
    """Llama, Phi, Qwen3, SmolLM2 and older Mistral models: objects, or a list of them."""
    candidates = []
    end_of_last = 0
    for found in _JSON_OBJECT_START.finditer(text):
        if found.start() < end_of_last:
            continue
        call, end_of_last = _json_at(text, found.start())
        if isinstance(call, dict) and "name" in call:
            arguments = call.get("arguments", call.get("parameters", {}))
            candidates.append(_Candidate(call["name"], arguments))
    return candidates


def _json_at(text: str, start: int = 0) -> tuple[object, int]:
    """The JSON value that begins at `start`, and where it ends. None if it is malformed."""
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def _encodable(arguments: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(arguments, ensure_ascii=False)
    return dict(json.loads(encodable(text)))
