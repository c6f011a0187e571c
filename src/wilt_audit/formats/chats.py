"""Conversations as other tools store them: OpenAI-style, ShareGPT and Bloom's events."""

from typing import Any

from ..errors import InputError
from ..records import Message

_ROLES = ("system", "user", "assistant", "tool")
_ROLE_SYNONYMS = {"human": "user", "gpt": "assistant", "ai": "assistant", "developer": "system"}
# The keys under which a chat may keep its messages.
_LIST_KEYS = ("messages", "conversation", "conversations", "events")


def is_chat(data: object) -> bool:
    """Whether `data` is a list, or has a key under which chats keep their messages."""
    if isinstance(data, dict):
        return any(key in data for key in _LIST_KEYS)
    return isinstance(data, list)


def parse_chat(data: object, where: str) -> list[Message]:
    """The chat's messages as plain text, leaving out any whose role is unknown."""
    messages = []
    system_prompt = _system_prompt(data)
    if system_prompt:
        messages.append(system_prompt)

    for item in _items(data, where):
        message = _message(item)
        if message is None:
            continue
        repeats_system_prompt = message.role == "system" and message in messages[:1]
        if not repeats_system_prompt:
            messages.append(message)

    if all(message.role == "system" for message in messages):
        raise InputError(f"{where}: has no message from a user or an assistant")
    return messages


def _system_prompt(data: object) -> Message | None:
    """The one that is kept apart from the messages, if any is."""
    if not isinstance(data, dict):
        return None
    for source in (data.get("metadata"), data):
        if not isinstance(source, dict):
            continue
        content = source.get("target_system_prompt") or source.get("system")
        if content:
            return Message(role="system", content=_text(content))
    return None


def _items(data: object, where: str) -> list[dict[str, Any]]:
    """The chat's messages, as the other tool wrote them."""
    items = data
    if isinstance(data, dict):
        lists = [data[key] for key in _LIST_KEYS if key in data]
        items = lists[0] if lists else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{where}: expected a list of messages, each with a role and content")
    if isinstance(data, dict) and "events" in data:
        return _seen_by_target(items)
    return items


def _seen_by_target(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The messages that Bloom's events add to the target's view."""
    messages = []
    for event in events:
        views = event.get("views", event.get("view"))
        if not isinstance(views, list):
            views = [views]
        edit = event.get("edit")
        if "target" not in views or not isinstance(edit, dict):
            continue
        message = edit.get("message")
        if isinstance(message, dict):
            messages.append(message)
    return messages


def _message(item: dict[str, Any]) -> Message | None:
    speaker = item.get("role") or item.get("from") or item.get("type")
    role = str(speaker).lower()
    role = _ROLE_SYNONYMS.get(role, role)
    if role not in _ROLES:
        return None
    content = item.get("content", item.get("value"))
    return Message.model_validate({"role": role, "content": _text(content)})


def _text(content: object) -> str:
    """The text of a string, a content block or a list of them."""
    if isinstance(content, list):
        parts = [_text(part) for part in content]
        return "\n".join(part for part in parts if part)
    if isinstance(content, dict):
        return _text(content.get("text"))
    return str(content or "")
