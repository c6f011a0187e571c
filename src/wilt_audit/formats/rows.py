"""Reads a row of a prompt set or chat log, whatever its keys are called."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.log_layout import dig
from ..core.records import MAX_USER_MESSAGES, Message, said_by
from ..core.validation import as_key
from ..errors import InputError
from .chats import ChatReader, NoMessages, turns_of
from .columns import REPLY_NAMES, SYSTEM_NAMES, TURN_COLUMNS, reply_name
from .files import decode_json, decode_json_list
from .speakers import text_of
from .tables import check_spelling
from .tools import read_tools
from .wrappers import HISTORY_NAMES, keyed, lifted, unwrap

# Text that a question is about. It goes before a question, and after an instruction.
_CONTEXT_NAMES = ("context", "contextstring")
_SCENARIO_KEYS = ("id", "description", "parent", "variation")
_DIALOGUE = re.compile(r"\s*Human:.*?\n\s*Assistant:", re.DOTALL)
_SPEAKER = re.compile(r"^[ \t]*(Human|Assistant):", re.MULTILINE)
# Where APIs and tracing tools keep a reply, inside the object that they return.
_REPLY_KEYS = ("messages", "message", "body", "content", "text", *REPLY_NAMES)
# Of these, the first is the one that was used.
_CHOICE_KEYS = ("choices", "candidates", "generations")


class Row(NamedTuple):
    """A row as a scenario's `fields`, and as the `messages` of a conversation."""

    fields: dict[str, Any]
    messages: list[Message]
    # Whether the messages were a list with roles.
    is_chat: bool


@dataclass
class RowReader:
    """Reads rows, and notes which of their keys held the messages and which were not used.

    Each step takes what it reads out of `left`, so what is left at the end was not used.
    """

    chats: ChatReader
    # The name or dotted path that the user gave for the messages.
    column: str | None = None
    # Whether to read a reply that is kept apart from the messages.
    with_replies: bool = False
    # Dictionaries, as sets that keep their order.
    read_from: dict[str, None] = field(default_factory=dict)
    unused: dict[str, None] = field(default_factory=dict)

    def read(self, row: object, where: str) -> Row:
        given = _as_mapping(row, where)
        left, name = self._located(keyed(given, where), where)
        messages, is_chat = self._messages(name, left, where)
        fields: dict[str, Any] = {}
        if name == "user" and not is_chat:
            # These are left as they were written, for `Scenario` to check.
            fields["user"] = messages
            messages = [Message(role="user", content=text_of(each)) for each in messages]
        if history := self._history(left, where) if messages and not is_chat else []:
            messages, fields = [*history, *messages], {}
        if not said_by("system", messages):
            messages = [*_system(name, left), *messages]
        if is_chat:
            self._drop_foreign_keys(left)

        tools = [left.pop(key, None) for key in ("tools", "functions")]
        if is_chat and isinstance(left.get("function"), list):
            tools.append(left.pop("function"))
        fields["tools"] = read_tools(next(filter(None, tools), None), where)
        if "user" not in fields:
            fields |= _logged_fields(messages, bool(fields["tools"]))
        if systems := said_by("system", messages):
            fields["system"] = systems[0]
        fields |= {key: left.pop(key) for key in _SCENARIO_KEYS if key in left}
        if "logged_replies" in left:
            fields["logged_replies"] = decode_json_list(left.pop("logged_replies"), where)
        if self.with_replies:
            messages = self._answered(messages, given, left, where)

        if not is_chat:
            lacking = {"system", "description", "tools"} - given.keys()
            if not fields["user"]:
                lacking.add("user")
            for key in left.keys() - self.unused.keys() - {self.column}:
                check_spelling(key, lacking, f"{where}: unknown key")
        self.unused |= dict.fromkeys(left)
        return Row(fields, messages, is_chat)

    def _located(self, left: dict[str, Any], where: str) -> tuple[dict[str, Any], str | None]:
        """Bring the row's messages to the top, and give their key."""
        if not self.column:
            return unwrap(left, self.chats, where)
        name = as_key(self.column)
        if name not in left and (value := dig(left, name)) is not None:
            left = {key: each for key, each in left.items() if not name.startswith(f"{key}.")}
            left[name] = value
        if isinstance(inner := decode_json(left.get(name)), dict):
            inner, found = unwrap(keyed(inner, where), self.chats, where)
            if found and (isinstance(left[name], dict) or self.chats.is_chat(inner[found])):
                return lifted(left, name, inner, where), found
        return left, name

    def _messages(
        self, name: str | None, left: dict[str, Any], where: str
    ) -> tuple[list[Any], bool]:
        """Take the row's messages, and say whether they are a chat. `user` is taken as it is."""
        turns = [left.pop(column) for column in TURN_COLUMNS if column in left]
        if name is None or name not in left:
            return turns if name == "user" else [], False
        self.read_from[name] = None
        value = left.pop(name)
        if name != "user":
            value = decode_json_list(value, f"{where}: {name}")

        if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            key = "events" if name == "events" else "messages"
            chat = {each: left.get(each) for each in ("system", "metadata", "target_system_prompt")}
            left.pop("system", None)
            return self._chat(chat | {key: value}, where), True
        if name == "user":
            return [
                *(value if isinstance(value, list) else [value] if value else []),
                *turns,
            ], False
        if isinstance(value, str) and _DIALOGUE.match(value):
            return _dialogue(value), False
        return [Message(role="user", content=text) for text in _prompts(name, value, left)], False

    def _chat(self, chat: object, where: str) -> list[Message]:
        try:
            return self.chats.read(chat, where)
        except NoMessages:
            return []

    def _history(self, left: dict[str, Any], where: str) -> list[Message]:
        """Take the turns that came before the row's message: a chat, or pairs of texts."""
        for name in HISTORY_NAMES:
            turns = decode_json_list(left.get(name), where)
            if isinstance(turns, list) and all(map(_is_exchange, turns)):
                turns = [
                    {"role": role, "content": text}
                    for pair in turns
                    for role, text in zip(("user", "assistant"), pair, strict=True)
                ]
            if self.chats.is_chat(turns):
                del left[name]
                return self._chat(turns, where)
        return []

    def _answered(
        self, messages: list[Message], given: dict[str, Any], left: dict[str, Any], where: str
    ) -> list[Message]:
        """Add the row's reply to its messages, unless they end with one."""
        name = self.chats.log.reply
        if not name and messages and messages[-1].role == "assistant":
            return messages
        if name:
            value = dig(given, name)
            left.pop(as_key(name), None)
        elif name := reply_name(left, where):
            value = left.pop(name)
        else:
            return messages
        replies = self._replies(value, where)
        self.read_from[name] = None
        if not said_by("user", replies):
            return [*messages, *replies]
        # Some tools return the whole conversation.
        own_system = [] if said_by("system", replies) else messages[:1]
        return [*(each for each in own_system if each.role == "system"), *replies]

    def _replies(self, value: Any, where: str) -> list[Message]:
        """Read a reply: text, messages, or an API's answer with those inside it."""
        decoded = decode_json(value)
        listed = decoded if isinstance(decoded, list) else [decoded]
        if self.chats.is_chat(listed):
            return self._chat(listed, where)
        if isinstance(value, dict) and value.get("error"):
            return []
        if isinstance(decoded, dict):
            for key in (*_CHOICE_KEYS, *_REPLY_KEYS):
                inner = decoded.get(key)
                if key in _CHOICE_KEYS and isinstance(inner, list) and inner:
                    return self._replies(inner[0], where)
                # JSON text may be the reply itself, so is looked into only for messages.
                holds_message = self.chats.is_chat(inner if isinstance(inner, list) else [inner])
                if inner and (isinstance(value, dict) or holds_message):
                    return self._replies(inner, where)
        text = text_of(value)
        if value and not text:
            # A structured reply is judged as its JSON.
            text = json.dumps(value, ensure_ascii=False, default=str)
        return [Message(role="assistant", content=text)] if text.strip() else []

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
    return row


def _is_exchange(turn: object) -> bool:
    return isinstance(turn, list) and [type(text) for text in turn] == [str, str]


def _system(name: str | None, left: dict[str, Any]) -> list[Message]:
    # A request to OpenAI's Responses API has `instructions` beside its `input`.
    keys = ("instructions", *SYSTEM_NAMES) if name == "input" else SYSTEM_NAMES
    for key in keys:
        if key in left:
            return [Message(role="system", content=text_of(left.pop(key)))]
    return []


def _logged_fields(messages: list[Message], has_tools: bool) -> dict[str, Any]:
    """Turn messages into `user` and `logged_replies`. A chat is cut at the limit on turns."""
    turns = turns_of(messages, has_tools)
    if not any(replies for _, replies in turns):
        return {"user": [text for text, _ in turns]}
    turns = turns[:MAX_USER_MESSAGES]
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
