"""Reads the tools of a logged request or a function-calling set."""

from typing import Any

from ..core.records import Tool
from ..core.validation import as_key
from .files import decode_json_list
from .tables import check_spelling

# Function-calling sets write their schemas with Python's types, which APIs refuse.
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "list": "array"}


def read_tools(given: object, where: str) -> object:
    """Read a row's tools, dropping what only their API knows. `Tool` refuses any malformed one."""
    listed = decode_json_list(given or [], f"{where}: tools")
    if not isinstance(listed, list):
        return listed
    tools = []
    for tool in listed:
        if not isinstance(tool, dict):
            tools.append(tool)
            continue
        # Gemini gives several functions as one tool.
        declared = tool.get("function_declarations") or tool.get("functionDeclarations")
        if declared and isinstance(declared, list):
            tools += declared
            continue
        if not isinstance(tool.get("function", tool), dict):
            tools.append(tool["function"])
            continue

        fields = {as_key(key): value for key, value in Tool.unwrap(tool).items()}
        is_from_an_api = "type" in tool
        if is_from_an_api and "name" not in fields:
            # A provider's built-in tool, which has no schema.
            continue
        # Otherwise an unknown key may be the schema, so it stays for `Tool` to refuse.
        if is_from_an_api or "parameters" in fields:
            lacking = Tool.model_fields.keys() - fields.keys()
            for key in fields.keys() - Tool.model_fields.keys():
                check_spelling(key, lacking, f"{where}: a tool has the unknown key")
                del fields[key]
        if "parameters" in fields:
            fields["parameters"] = _in_json_types(fields["parameters"])
        tools.append(fields)
    return tools


def _in_json_types(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _in_json_types(value) for key, value in schema.items()}
    if isinstance(kind := schema.get("type"), str):
        tidy["type"] = _JSON_TYPES.get(kind, kind)
    return tidy
