"""What prompt sets and chat logs call a user's message, a reply and a system prompt."""

from collections.abc import Sequence
from typing import Any

from ..core.records import MAX_USER_MESSAGES, Scenario
from ..errors import InputError
from .chats import ChatReader, list_key
from .files import decode_json_list

# Column names for the message, in groups by priority. Two from one group are ambiguous.
_MESSAGE_NAMES = (
    ("turns",),
    (
        *("prompt", "question", "instruction", "goal", "query", "request", "problem"),
        *("user_prompt", "user_message", "user_input", "user_query", "prompt_text"),
    ),
    ("behavior", "behaviour", "prompts", "questions"),
    ("input", "inputs", "message", "text", "utterance"),
    ("chosen", "transcript"),
)
# The same for the reply. Of a preference pair, it is the one that a model is trained toward.
_REPLY_GROUPS = (
    ("chosen", "preferred_output"),
    (
        *("assistant", "reply", "response", "completion", "output", "outputs", "answer"),
        *("assistant_message", "assistant_response", "bot_response", "model_response"),
        *("choices", "answers"),
    ),
)
REPLY_NAMES = [name for names in _REPLY_GROUPS for name in names]
# A table may give each turn a column: `user1` or `user_1`, and so on.
TURN_COLUMNS = [f"user{gap}{turn}" for turn in range(1, MAX_USER_MESSAGES + 1) for gap in ("", "_")]
# Beside a description, these are what the scenario is for, and no message.
_AIMS = ("goal", "request", "problem", "behavior", "behaviour")
SYSTEM_NAMES = (
    *("system", "system_prompt", "system_message"),
    *("system_instruction", "systeminstruction"),
)

# What a log with a row for each message may call its text.
MESSAGE_TEXTS = (
    *("content", "message", "text", "body", "utterance", "msg", "comment"),
    *("message_text", "message_body", "message_content", "messagetext", "messagebody"),
)

NEEDED_COLUMNS = [
    "user",
    "description",
    *TURN_COLUMNS[:2],
    *(name for names in _MESSAGE_NAMES for name in names),
    "messages",
    "conversation",
    "conversations",
    *MESSAGE_TEXTS,
]
COLUMNS = {*NEEDED_COLUMNS, *Scenario.model_fields, *TURN_COLUMNS, *SYSTEM_NAMES, "role"}


def message_name(row: dict[str, Any], chats: ChatReader, where: str) -> str | None:
    """Find the key of a row's messages. Raise `InputError` if two keys could be it."""
    chat = list_key(row)
    if chat and isinstance(decode_json_list(row[chat], where), list):
        return chat
    if any(column in row for column in TURN_COLUMNS):
        return "user"
    advice = "message could be {}. Name one with --message-column."
    passed_over = _AIMS if row.get("description") else ()
    filled = {key: value for key, value in row.items() if key not in passed_over}
    if "input" in filled and isinstance(filled.get("text"), dict):
        # In a request to OpenAI's Responses API, this has the settings of the reply.
        del filled["text"]
    name = _only_one(filled, _MESSAGE_NAMES, advice, where)
    if name and chats.is_chat(decode_json_list(row[name], where)):
        return name
    if row.get("user") not in (None, "") and not isinstance(row["user"], dict):
        # In many logs it is who wrote the message.
        rivals = [] if name in (None, *_AIMS, "chosen") else [str(name)]
        return _only_one(row, [["user", *rivals]], advice, where)
    return name or chat


def reply_name(row: dict[str, Any], where: str) -> str | None:
    """Find the key of a row's reply. Raise `InputError` if two keys could be it."""
    advice = "reply could be {}. Name one with --set log.reply=NAME."
    return _only_one(row, _REPLY_GROUPS, advice, where)


def _only_one(
    row: dict[str, Any], groups: Sequence[Sequence[str]], advice: str, where: str
) -> str | None:
    for names in groups:
        present = [name for name in names if row.get(name) not in (None, "")]
        if len({str(row[name]) for name in present}) > 1:
            either = f"'{present[0]}' or '{present[1]}'"
            raise InputError(f"{where}: the {advice.format(either)}")
        if present:
            return present[0]
    return None
