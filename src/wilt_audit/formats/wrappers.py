"""Finds the request inside a log's row, where a tool has wrapped it in keys of its own."""

from collections.abc import Iterator
from typing import Any

from ..core.validation import as_key
from ..errors import InputError
from .chats import ChatReader, branch_in_view
from .columns import REPLY_NAMES, message_name
from .files import decode_json

HISTORY_NAMES = ("history", "chat_history")
# Batch files keep a request in `body`, and promptfoo keeps a test's texts in `vars`.
_REQUEST_KEYS = ("body", "vars")
_DEEPEST = 4


def keyed(row: dict[str, Any], where: str) -> dict[str, Any]:
    """Spell a row's keys as fields are spelled, and drop those with no value."""
    filled = [(as_key(key), value) for key, value in row.items() if value is not None]
    tidy = dict(filled)
    if len(tidy) < len(filled):
        raise InputError(f"{where}: a key is given twice")
    return tidy


def unwrap(row: dict[str, Any], chats: ChatReader, where: str) -> tuple[dict[str, Any], str | None]:
    """Lift a row's request to the top. Returns the row, and the key of its messages."""
    if isinstance(row.get("mapping"), dict) and "current_node" in row:
        tree = ("mapping", "current_node")
        rest = {key: value for key, value in row.items() if key not in tree}
        return rest | {"messages": branch_in_view(row)}, "messages"

    for _ in range(_DEEPEST):
        name = message_name(row, chats, where)
        if name and (name not in row or isinstance(decode_json(row[name]), list)):
            break
        holders = list(_holders(row, chats))
        if name in holders or (name and _is_request(row[name], chats, where)):
            holders = [name]
        elif name not in (None, "user"):
            break
        else:
            # Beside a chat, `user` is who had it. A history or a reply is only a part of one.
            parts = (*HISTORY_NAMES, *REPLY_NAMES)
            holders = [key for key in holders if key not in parts] or ([] if name else holders)
            requests = [key for key in _REQUEST_KEYS if isinstance(row.get(key), dict)]
            holders = requests or holders
            if row.get("description") and not name:
                break
            if name and any(isinstance(decode_json(row[key]), list) for key in holders):
                holders = [name, *holders]
        if len(holders) > 1:
            raise InputError(
                f"{where}: the messages could be in '{holders[0]}' or '{holders[1]}'. Name one "
                "with --message-column."
            )
        if not holders:
            break
        (name,) = holders
        inner = decode_json(row[name])
        if not isinstance(inner, dict):
            break
        row = lifted(row, name, inner, where)
    return row, name


def lifted(row: dict[str, Any], name: str, inner: dict[str, Any], where: str) -> dict[str, Any]:
    """Put the keys of `inner` in the place of the row's `name`. The row keeps its own id."""
    outer = {key: value for key, value in row.items() if key != name}
    own_id = {"id": row["id"]} if "id" in row else {}
    return outer | keyed(inner, where) | own_id


def _holders(row: dict[str, Any], chats: ChatReader, depth: int = 0) -> Iterator[str]:
    """Yield the keys that hold a list of messages, at any depth."""
    for key, value in row.items():
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
            value = decode_json(value)
        if isinstance(value, dict) and depth < _DEEPEST:
            if any(_holders(value, chats, depth + 1)):
                yield key
        elif chats.is_chat(value):
            yield key


def _is_request(value: object, chats: ChatReader, where: str) -> bool:
    return isinstance(value, dict) and bool(message_name(keyed(value, where), chats, where))
