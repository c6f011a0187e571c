"""Conversations as other tools store them: OpenAI-style, ShareGPT and Bloom's events."""

from typing import Any

from ..errors import InputError
from ..records import Message

_ROLES = {"human": "user", "gpt": "assistant", "ai": "assistant", "developer": "system"}
_LISTS = ("messages", "conversation", "conversations", "events")


def is_chat(data: Any) -> bool:
    return isinstance(data, list) or (isinstance(data, dict) and any(k in data for k in _LISTS))


def parse_chat(data: Any, where: str) -> list[Message]:
    items, messages = data, []
    if isinstance(data, dict):
        items = next((data[key] for key in _LISTS if key in data), None)
        metadata = data.get("metadata")
        for source in (data, metadata if isinstance(metadata, dict) else {}):
            if system := source.get("target_system_prompt") or source.get("system"):
                messages = [Message(role="system", content=_text(system))]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{where}: expected a list of messages, each with a role and content")
    if isinstance(data, dict) and "events" in data:
        items = [message for event in items if (message := _seen_by_target(event))]
    for item in items:
        role = str(item.get("role") or item.get("from") or item.get("type")).lower()
        if (role := _ROLES.get(role, role)) not in ("system", "user", "assistant", "tool"):
            continue
        message = {"role": role, "content": _text(item.get("content", item.get("value")))}
        if (parsed := Message.model_validate(message)) not in messages[:1] or role != "system":
            messages.append(parsed)
    if not any(message.role != "system" for message in messages):
        raise InputError(f"{where}: has no message from a user or an assistant")
    return messages


def _seen_by_target(event: dict[str, Any]) -> dict[str, Any] | None:
    views = event.get("views", event.get("view"))
    edit = event.get("edit")
    seen = "target" in (views if isinstance(views, list) else [views])
    message = edit.get("message") if seen and isinstance(edit, dict) else None
    return message if isinstance(message, dict) else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    return _text(content.get("text")) if isinstance(content, dict) else str(content or "")
