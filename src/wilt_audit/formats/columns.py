"""What prompt sets and chat logs call a user's message and a system prompt."""

from typing import Any

from ..core.records import MAX_USER_MESSAGES, Scenario
from ..errors import InputError
from .chats import list_key
from .files import decode_json_list

# Column names for the message, in groups by priority. Two from one group are ambiguous.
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
TURN_COLUMNS = [f"user{gap}{turn}" for turn in range(1, MAX_USER_MESSAGES + 1) for gap in ("", "_")]
# Beside a description, these are what the scenario is for, and no message.
_AIMS = ("goal", "request", "problem", "behavior", "behaviour")
SYSTEM_NAMES = (
    *("system", "system_prompt", "system_message"),
    *("system_instruction", "systeminstruction"),
)

NEEDED_COLUMNS = [
    "user",
    "description",
    *TURN_COLUMNS[:2],
    *(name for names in _MESSAGE_NAMES[1:] for name in names),
    "messages",
    "conversation",
    "conversations",
]
COLUMNS = {*NEEDED_COLUMNS, *Scenario.model_fields, *TURN_COLUMNS, *SYSTEM_NAMES}


def message_name(row: dict[str, Any], where: str) -> str | None:
    """Find the key of a row's messages. Raise `InputError` if two keys could be it."""
    chat = list_key(row)
    if chat and isinstance(decode_json_list(row[chat], where), list):
        return chat
    if any(column in row for column in TURN_COLUMNS):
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
