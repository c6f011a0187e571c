"""A row's tools, as we or a provider's API would write them."""

from typing import Any

from .files import unquoted

_TOOL_KEYS = ("name", "description", "parameters", "input_schema")


def read_tools(given: object, where: str) -> object:
    """Without a provider's own tools, which have no schema, and keys that only its API knows."""
    listed = unquoted(given or [], f"{where}: tools")
    if not isinstance(listed, list):
        return listed
    tools = []
    for tool in listed:
        declared = _declarations(tool)
        if declared:
            tools += declared
            continue
        function = tool.get("function", tool) if isinstance(tool, dict) else tool
        if not isinstance(function, dict) or "type" not in tool:
            tools.append(function)
        elif "name" in function:
            tools.append({key: function[key] for key in _TOOL_KEYS if key in function})
    return tools


def _declarations(tool: object) -> list[Any]:
    """Gemini gives several functions as one tool."""
    if not isinstance(tool, dict):
        return []
    declared = tool.get("function_declarations") or tool.get("functionDeclarations")
    return declared if isinstance(declared, list) else []
