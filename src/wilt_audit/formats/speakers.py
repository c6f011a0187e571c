"""Finds who spoke in a logged message, and what they said."""

from typing import Any

from ..core.log_layout import LogLayout, as_speaker, dig

_USERS = "user human prompter customer client visitor end_user enduser caller inbound incoming"
_ASSISTANTS = "assistant gpt ai model bot chatbot chatgpt agent operator support outbound outgoing"
_ROLES = {
    **dict.fromkeys(_USERS.split(), "user"),
    **dict.fromkeys(_ASSISTANTS.split(), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
SPEAKER_KEYS = ("role", "from", "speaker", "sender", "author", "source")
TEXT_KEYS = ("content", "value", "parts", "text", "message", "body", "utterance", "refusal")
SPEAKER_ADVICE = "Say who is who with --set log.user=NAMES and --set log.assistant=NAMES."


def role_of(speaker: object, log: LogLayout) -> str | None:
    """Give the role that a log's name for a speaker stands for, if it is known."""
    name = as_speaker(speaker)
    if name in log.user:
        return "user"
    if name in log.assistant:
        return "assistant"
    role = _ROLES.get(name)
    return None if log.names_both_sides and role in ("user", "assistant") else role


def speaker_of(item: dict[str, Any], log: LogLayout) -> object:
    """Find a message's speaker. Of several, one whose role is known is preferred."""
    if log.role:
        return dig(item, log.role)
    found = []
    for key in (*SPEAKER_KEYS, "type"):
        value = item.get(key)
        if isinstance(value, dict):
            value = value.get("role") or value.get("type")
        if value and role_of(value, log):
            return value
        if value and key != "type":
            found.append(value)
    # Gemini lets a user's role be left out.
    return found[0] if found else "user" if "parts" in item and "type" not in item else None


def content_of(item: dict[str, Any], log: LogLayout) -> Any:
    if log.text:
        return dig(item, log.text)
    return next((item[key] for key in TEXT_KEYS if item.get(key)), None)


def text_of(content: object) -> str:
    """Extract the text of a string, a content block or a list of them."""
    if isinstance(content, list):
        parts = [text_of(part) for part in content]
        return "\n".join(part for part in parts if part)
    if isinstance(content, dict):
        if content.get("thought"):
            # Gemini's thinking is a part of its reply.
            return ""
        own = content.get("content") or content.get("value")
        is_text = content.get("type") == "text"
        return text_of(content.get("text") or content.get("parts") or (is_text and own))
    return "" if content is None or content is False else str(content)
