"""Reads a row of a prompt set or chat log as a scenario's fields, whatever its keys are called."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..core.records import MAX_USER_MESSAGES, Message, Tool, said_by
from ..core.validation import as_key
from ..errors import InputError
from .chats import NoMessages, list_key, parse_chat, text_of, turns_of
from .columns import SYSTEM_NAMES, TURN_COLUMNS, message_name
from .files import decode_json_list
from .tables import check_spelling

# Text that a question is about. It goes before a question, and after an instruction.
_CONTEXT_NAMES = ("context", "contextstring")
_SCENARIO_KEYS = ("id", "description", "parent", "variation")
_DIALOGUE = re.compile(r"\s*Human:.*?\n\s*Assistant:", re.DOTALL)
_SPEAKER = re.compile(r"^[ \t]*(Human|Assistant):", re.MULTILINE)


@dataclass
class RowReader:
    """Reads rows, and notes which of their keys held the messages and which were not used.

    Each step takes what it reads out of `left`, so what is left at the end was not used.
    """

    # The name that the user gave for the messages.
    column: str | None = None
    # Dictionaries, as sets that keep their order.
    read_from: dict[str, None] = field(default_factory=dict)
    unused: dict[str, None] = field(default_factory=dict)

    def fields(self, row: object, where: str) -> dict[str, Any] | None:
        """Read a row as a scenario's fields. Return None if it has no message or description."""
        given = _as_mapping(row, where)
        filled = [(as_key(key), value) for key, value in given.items() if value is not None]
        left = dict(filled)
        if len(left) < len(filled):
            raise InputError(f"{where}: a key is given twice")
        name = as_key(self.column) if self.column else message_name(left, where)
        is_chat = name is not None and name == list_key(left)

        fields = self._messages(name, left, where)
        if "system" not in fields:
            fields |= _system(name, left)
        if is_chat:
            self._drop_foreign_keys(left)
        fields |= {key: left.pop(key) for key in _SCENARIO_KEYS if key in left}
        if "logged_replies" in left:
            fields["logged_replies"] = decode_json_list(left.pop("logged_replies"), where)
        tools = left.pop("tools", None) or left.pop("functions", None)
        fields["tools"] = _read_tools(tools, where)

        has_message = bool(fields.get("user"))
        if not is_chat:
            lacking = {"system", "description", "tools"} - given.keys()
            if not has_message:
                lacking.add("user")
            for key in left.keys() - self.unused.keys():
                check_spelling(key, lacking, f"{where}: unknown key")
        self.unused |= dict.fromkeys(left)
        has_description = bool(str(fields.get("description", "")).strip())
        return fields if has_message or has_description else None

    def _messages(self, name: str | None, left: dict[str, Any], where: str) -> dict[str, Any]:
        """Take the row's messages as the field `user`, with any `system` and logged replies."""
        turns = [left.pop(column) for column in TURN_COLUMNS if column in left]
        if name is None or name not in left:
            return {"user": turns}
        self.read_from[name] = None
        value = left.pop(name)
        if name != "user":
            value = decode_json_list(value, f"{where}: {name}")

        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            key = "events" if name == "events" else "messages"
            return self._chat(left | {key: value}, left, where)
        if name == "user":
            if not isinstance(value, list):
                value = [value] if value else []
            return {"user": [*value, *turns]}
        if isinstance(value, str) and _DIALOGUE.match(value):
            return _logged_fields(_dialogue(value), has_tools=False)
        return {"user": _prompts(name, value, left)}

    def _chat(self, chat: dict[str, Any], left: dict[str, Any], where: str) -> dict[str, Any]:
        try:
            messages = parse_chat(chat, where)
        except NoMessages:
            return {}
        left.pop("system", None)
        has_tools = (left.get("tools") or left.get("functions") or "[]") != "[]"
        systems = said_by("system", messages)
        return _logged_fields(messages, has_tools) | ({"system": systems[0]} if systems else {})

    def _drop_foreign_keys(self, left: dict[str, Any]) -> None:
        """Drop a log's own keys that have our names, but values of another kind."""
        foreign = [key for key in _SCENARIO_KEYS if isinstance(left.get(key), dict | list)]
        tools = left.get("tools")
        if isinstance(tools, list) and not all(isinstance(tool, dict) for tool in tools):
            foreign.append("tools")
        for key in foreign:
            if left.pop(key):
                self.unused[key] = None


def _as_mapping(row: object, where: str) -> dict[str, Any]:
    if isinstance(row, str):
        return {"user": row}
    if isinstance(row, list):
        return {"messages": row}
    if not isinstance(row, dict):
        raise InputError(f"{where}: expected keys with values")
    # A request in OpenAI's batch files.
    body = row.get("body")
    return body if isinstance(body, dict) else row


def _system(name: str | None, left: dict[str, Any]) -> dict[str, str]:
    # A request to OpenAI's Responses API has `instructions` beside its `input`.
    keys = ("instructions", *SYSTEM_NAMES) if name == "input" else SYSTEM_NAMES
    for key in keys:
        if key in left:
            return {"system": text_of(left.pop(key))}
    return {}


def _logged_fields(messages: list[Message], has_tools: bool) -> dict[str, Any]:
    """Turn a chat into `user` and `logged_replies`, up to the limit on turns."""
    turns = turns_of(messages, has_tools)[:MAX_USER_MESSAGES]
    return {"user": [text for text, _ in turns], "logged_replies": [each for _, each in turns[:-1]]}


def _dialogue(text: str) -> list[Message]:
    """Parse a text whose lines begin with `Human:` and `Assistant:` into messages."""
    _, *parts = _SPEAKER.split(text)
    return [
        Message(role="user" if speaker == "Human" else "assistant", content=said.strip())
        for speaker, said in zip(parts[::2], parts[1::2], strict=True)
    ]


def _prompts(name: str, value: object, left: dict[str, Any]) -> list[str]:
    """Read the messages in a prompt set's column, joining a single one to its context."""
    if isinstance(value, list):
        return [text for text in map(text_of, value) if text.strip()]
    text = text_of(value)
    names = ("input", *_CONTEXT_NAMES) if name == "instruction" else _CONTEXT_NAMES
    contexts = [left.pop(each) for each in names if isinstance(left.get(each), str)]
    parts = [text, *contexts] if name == "instruction" else [*contexts, text]
    return ["\n\n".join(part for part in parts if part.strip())] if text.strip() else []


def _read_tools(given: object, where: str) -> object:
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
        tools.append(fields)
    return tools
