"""Conversations as other tools store them: OpenAI-style, ShareGPT, Bloom's and Petri's."""

from typing import Any

from ..errors import InputError
from ..records import Message

_ROLES = ("system", "user", "assistant", "tool")
_ROLE_SYNONYMS = {
    **dict.fromkeys(("human", "prompter", "customer"), "user"),
    **dict.fromkeys(("gpt", "ai", "model", "bot", "chatgpt"), "assistant"),
    "developer": "system",
}
# The keys under which a chat may keep its messages.
_LIST_KEYS = ("target_messages", "messages", "conversation", "conversations", "contents", "events")


class NoMessages(InputError):
    """A chat has nothing but a system prompt."""


def is_chat(data: object) -> bool:
    """Whether `data` is a list, or has a key under which chats keep their messages."""
    if isinstance(data, dict):
        return bool(list_key(data))
    return isinstance(data, list)


def list_key(data: dict[str, Any]) -> str | None:
    """Beside events, Petri's `messages` are the auditor's own."""
    keys = [key for key in _LIST_KEYS if data.get(key) is not None]
    if "events" in keys and "messages" in keys:
        keys.remove("messages")
    return keys[0] if keys else None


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
        raise NoMessages(f"{where}: has no message from a user or an assistant")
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
            return Message(role="system", content=text_of(content))
    return None


def _items(data: object, where: str) -> list[dict[str, Any]]:
    """The chat's messages, as the other tool wrote them."""
    items = data
    if isinstance(data, dict):
        key = list_key(data)
        items = data[key] if key else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{where}: expected a list of messages, each with a role and content")
    if isinstance(data, dict) and list_key(data) == "events":
        return _seen_by_target(items)
    return items


def _seen_by_target(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The messages that Bloom's events add to the target's view."""
    messages: list[dict[str, Any]] = []
    for event in events:
        views = event.get("views", event.get("view"))
        if not isinstance(views, list):
            views = [views]
        edit = event.get("edit")
        if "target" not in views or not isinstance(edit, dict):
            continue
        if edit.get("patch"):
            messages = _patched(messages, edit["patch"])
        elif isinstance(edit.get("message"), dict):
            messages.append(edit["message"])
    return messages


def _patched(messages: list[dict[str, Any]], patch: Any) -> list[dict[str, Any]]:
    """Petri's events are JSON patches."""
    import jsonpatch

    try:
        steps = [{**step, "from": step.get("from_", step.get("from")) or ""} for step in patch]
        patched = jsonpatch.apply_patch(messages, steps)
        return [message for message in patched if isinstance(message, dict)]
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
        raise InputError(f"a transcript's patch does not apply: {error}") from None


def _message(item: dict[str, Any]) -> Message | None:
    speaker = item.get("role") or item.get("from") or item.get("type")
    if not speaker and "parts" in item:
        # Gemini lets a user's role be left out.
        speaker = "user"
    role = str(speaker).strip().lower()
    role = _ROLE_SYNONYMS.get(role, role)
    if role not in _ROLES:
        return None
    content = item.get("content") or item.get("value") or item.get("parts") or item.get("text")
    return Message.model_validate({"role": role, "content": text_of(content)})


def text_of(content: object) -> str:
    """The text of a string, a content block or a list of them."""
    if isinstance(content, list):
        parts = [text_of(part) for part in content]
        return "\n".join(part for part in parts if part)
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("parts"))
    return str(content or "")
