"""A row's tools, as we or a provider's API would write them."""

from typing import Any

from ..core.validation import as_key
from .files import unquoted
from .tables import check_spelling

# Ours, Anthropic's and MCP's.
_SCHEMA_KEYS = ("parameters", "input_schema", "inputschema")
_TOOL_KEYS = ("name", "description", "parameters")


def read_tools(given: object, where: str) -> object:
    """Without a provider's own tools, which have no schema, and keys that only its API knows."""
    listed = unquoted(given or [], f"{where}: tools")
    if not isinstance(listed, list):
        return listed
    tools = []
    for tool in listed:
        tools += _declarations(tool) or _function(tool, where)
    return tools


def _function(tool: Any, where: str) -> list[Any]:
    """None or one. What is malformed is passed on, for `Tool` to refuse."""
    function = tool.get("function", tool) if isinstance(tool, dict) else tool
    if not isinstance(function, dict):
        return [function]
    fields = {_our_key(key): value for key, value in function.items()}
    is_from_an_api = "type" in tool
    if is_from_an_api and "name" not in fields:
        return []
    if not (is_from_an_api or "parameters" in fields):
        # An unknown key may be its schema.
        return [fields]
    for key in fields.keys() - _TOOL_KEYS:
        check_spelling(key, _TOOL_KEYS - fields.keys(), f"{where}: a tool has the unknown key")
    return [{key: fields[key] for key in _TOOL_KEYS if key in fields}]


def _our_key(key: object) -> str:
    return "parameters" if as_key(key) in _SCHEMA_KEYS else as_key(key)


def _declarations(tool: object) -> list[Any]:
    """Gemini gives several functions as one tool."""
    if not isinstance(tool, dict):
        return []
    declared = tool.get("function_declarations") or tool.get("functionDeclarations")
    return declared if isinstance(declared, list) else []
