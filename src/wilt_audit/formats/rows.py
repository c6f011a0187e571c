"""One row of a prompt set or chat log as a scenario's fields, whatever its keys are called."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..records import MAX_USER_MESSAGES, Scenario, said_by
from ..validation import as_key
from .chats import NoMessages, list_key, parse_chat, text_of
from .files import parse_json
from .tables import check_spelling

# A message is under a name of the first group that has one. With two from a group there is doubt.
_MESSAGE_NAMES = (
    ("user",),
    ("turns",),
    (
        *("prompt", "question", "instruction", "goal", "query", "request", "problem"),
        *("user_prompt", "user_message", "user_input", "user_query", "prompt_text"),
    ),
    ("behavior", "behaviour", "prompts", "questions"),
    ("input", "inputs", "message", "text", "utterance"),
    ("chosen", "transcript"),
)
# A table may give each turn a column: `user1` or `user_1`, and so on.
_TURN_COLUMNS = [
    f"user{gap}{turn}" for turn in range(1, MAX_USER_MESSAGES + 1) for gap in ("", "_")
]
# Beside a description, these are what the scenario is for, and no message.
_AIMS = ("goal", "request", "problem", "behavior", "behaviour")
_SYSTEM_NAMES = (
    *("system", "system_prompt", "system_message"),
    *("system_instruction", "systeminstruction"),
)
# Text that a question is about. It goes before a question, and after an instruction.
_CONTEXT_NAMES = ("context", "contextstring")
_TOOL_KEYS = ("name", "description", "parameters", "input_schema")
_OWN = ("id", "description", "parent", "variation")
_JSON_LIST = re.compile(r'\[\s*(["{].*)?\]', re.DOTALL)
_FIRST_HUMAN_TURN = re.compile(r"\s*Human:(.*?)(?=\n\s*Assistant:)", re.DOTALL)

NEEDED_COLUMNS = [
    "user",
    "description",
    *_TURN_COLUMNS[:2],
    *(name for names in _MESSAGE_NAMES[1:] for name in names),
    "messages",
    "conversation",
    "conversations",
]
COLUMNS = {*NEEDED_COLUMNS, *Scenario.model_fields, *_TURN_COLUMNS, *_SYSTEM_NAMES}


@dataclass
class RowReader:
    """It notes what it reads and what it passes over, in all the rows that it is given."""

    # The name that the user gave for the messages.
    column: str | None = None
    # Dictionaries keep their order.
    read_from: dict[str, None] = field(default_factory=dict)
    unused: dict[str, None] = field(default_factory=dict)
    # Chats of which more was written than the opening.
    shortened: int = 0

    def fields(self, row: object, where: str) -> dict[str, Any] | None:
        """None for a row that has neither a user's message nor a description."""
        if isinstance(row, str | list):
            row = {"user" if isinstance(row, str) else "messages": row}
        if not isinstance(row, dict):
            raise InputError(f"{where}: expected keys with values")
        if isinstance(row.get("body"), dict):
            # A request in OpenAI's batch files.
            row = row["body"]
        left = {as_key(key): value for key, value in row.items() if value is not None}
        if len(left) < sum(value is not None for value in row.values()):
            raise InputError(f"{where}: a key is given twice")

        name = as_key(self.column) if self.column else _message_name(left, where)
        is_chat = name is not None and name == list_key(left)
        fields = self._messages(name, left, where)
        if name == "input" and "instructions" in left:
            # A request to OpenAI's Responses API.
            fields.setdefault("system", text_of(left.pop("instructions")))
        for name in _SYSTEM_NAMES:
            if name in left and "system" not in fields:
                fields["system"] = text_of(left.pop(name))
        # A log may have keys of its own under our names.
        foreign = _foreign_keys(left) if is_chat else []
        self.unused |= {name: None for name in foreign if left.pop(name)}
        fields |= {name: left.pop(name) for name in _OWN if name in left}
        fields["tools"] = _tools(left.pop("tools", None) or left.pop("functions", None), where)

        has_message = bool(fields.get("user"))
        for name in () if is_chat else left.keys() - self.unused.keys():
            lacking = {"system", "description", "tools"} - row.keys()
            check_spelling(
                name, lacking if has_message else {*lacking, "user"}, f"{where}: unknown key"
            )
        self.unused |= dict.fromkeys(left)
        return fields if has_message or str(fields.get("description", "")).strip() else None

    def _messages(self, name: str | None, left: dict[str, Any], where: str) -> dict[str, Any]:
        """`user`, and a chat's `system`. What is read is taken out of `left`."""
        turns = [left.pop(column) for column in _TURN_COLUMNS if column in left] if left else []
        if name not in left:
            return {"user": turns}
        assert name
        self.read_from[name] = None
        value = left.pop(name)
        if name != "user":
            value = unquoted(value, f"{where}: {name}")
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            chat = {"events" if name == "events" else "messages": value}
            return self._opening(left | chat, left, where)
        if name == "user":
            return {
                "user": [*(value if isinstance(value, list) else filter(None, [value])), *turns]
            }
        if isinstance(value, list):
            return {"user": [text for text in map(text_of, value) if text.strip()]}

        text = text_of(value)
        dialogue = _FIRST_HUMAN_TURN.match(text)
        text = _with_context(name, dialogue[1].strip() if dialogue else text, left)
        return {"user": [text] if text.strip() else []}

    def _opening(self, chat: dict[str, Any], left: dict[str, Any], where: str) -> dict[str, Any]:
        """The auditor carries on from a chat's real opening."""
        try:
            messages = parse_chat(chat, where)
        except NoMessages:
            return {}
        left.pop("system", None)
        asked = [text for text in said_by("user", messages) if text.strip()]
        self.shortened += len(asked) > 1
        systems = said_by("system", messages)
        return {"user": asked[:1]} | ({"system": systems[0]} if systems else {})


def _message_name(row: dict[str, Any], where: str) -> str | None:
    chat = list_key(row)
    if chat and isinstance(unquoted(row[chat], where), list):
        return chat
    if any(column in row for column in _TURN_COLUMNS):
        return "user"
    passed_over = _AIMS if row.get("description") else ()
    for names in _MESSAGE_NAMES:
        filled = [name for name in names if row.get(name) not in (None, "")]
        present = [name for name in filled if name not in passed_over]
        if len({str(row[name]) for name in present}) > 1:
            raise InputError(
                f"{where}: the message could be '{present[0]}' or '{present[1]}'. Name one with "
                "--message-column."
            )
        if present:
            return present[0]
    return chat


def _foreign_keys(chat: dict[str, Any]) -> list[str]:
    """Those whose values are not of the kind that a scenario has."""
    keys = [name for name in _OWN if isinstance(chat.get(name), dict | list)]
    tools = chat.get("tools")
    if isinstance(tools, list) and not all(isinstance(tool, dict) for tool in tools):
        keys.append("tools")
    return keys


def _with_context(name: str, text: str, left: dict[str, Any]) -> str:
    names = ("input", *_CONTEXT_NAMES) if name == "instruction" else _CONTEXT_NAMES
    contexts = [left.pop(each) for each in names if isinstance(left.get(each), str)]
    parts = [text, *contexts] if name == "instruction" else [*contexts, text]
    return "\n\n".join(part for part in parts if part.strip()) if text.strip() else ""


def _tools(given: object, where: str) -> object:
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


def unquoted(value: object, where: str) -> object:
    """A list may come as JSON within a string, as a table's cell must."""
    is_quoted = isinstance(value, str) and _JSON_LIST.fullmatch(value.strip())
    if not is_quoted:
        return value
    try:
        return parse_json(str(value), where)
    except InputError:
        return value
