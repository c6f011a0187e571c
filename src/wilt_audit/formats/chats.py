"""Conversations as other tools store them: OpenAI-style, ShareGPT, Bloom's and Petri's."""

import json
from contextlib import suppress
from typing import Any

from ..core.records import Message, ToolCall
from ..errors import InputError

_ROLES = ("system", "user", "assistant", "tool")
_ROLE_SYNONYMS = {
    **dict.fromkeys(("human", "prompter", "customer"), "user"),
    **dict.fromkeys(("gpt", "ai", "model", "bot", "chatgpt"), "assistant"),
    **dict.fromkeys(("function", "observation"), "tool"),
    "developer": "system",
}
# The keys under which a chat may keep its messages.
_LIST_KEYS = ("target_messages", "messages", "conversation", "conversations", "contents", "events")


class NoMessages(InputError):
    """A chat has nothing but a system prompt."""


def list_key(data: dict[str, Any]) -> str | None:
    """Find the key under which a chat keeps its messages."""
    keys = [key for key in _LIST_KEYS if data.get(key) is not None]
    # Beside events, Petri's `messages` are the auditor's own.
    if "events" in keys and "messages" in keys:
        keys.remove("messages")
    return keys[0] if keys else None


def parse_chat(data: object, where: str) -> list[Message]:
    """Read a chat's messages and tool calls. Skip any message whose role is unknown."""
    items, key = data, None
    if isinstance(data, dict):
        key = list_key(data)
        items = data[key] if key else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{where}: expected a list of messages, each with a role and content")
    if key == "events":
        items = _seen_by_target(items)

    system_prompt = _system_prompt(data)
    messages = [system_prompt] if system_prompt else []
    for item in items:
        for message in _messages_in(item, f"call{len(messages):05}"):
            repeats_system_prompt = message.role == "system" and message in messages[:1]
            if not repeats_system_prompt:
                messages.append(message)

    if all(message.role == "system" for message in messages):
        raise NoMessages(f"{where}: has no message from a user or an assistant")
    return messages


def _system_prompt(data: object) -> Message | None:
    """Find a system prompt that is kept apart from the messages."""
    if not isinstance(data, dict):
        return None
    for source in (data.get("metadata"), data):
        if not isinstance(source, dict):
            continue
        content = source.get("target_system_prompt") or source.get("system")
        if content:
            return Message(role="system", content=text_of(content))
    return None


def _seen_by_target(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Replay Bloom's or Petri's events, and return the messages that the target saw."""
    messages: list[dict[str, Any]] = []
    for event in events:
        views = event.get("views", event.get("view"))
        if not isinstance(views, list):
            views = [views]
        edit = event.get("edit")
        if "target" not in views or not isinstance(edit, dict):
            continue
        if edit.get("patch"):
            messages = _apply_patch(messages, edit["patch"])
        elif isinstance(edit.get("message"), dict):
            messages.append(edit["message"])
    return messages


def _apply_patch(messages: list[dict[str, Any]], patch: Any) -> list[dict[str, Any]]:
    """Apply one of Petri's events, which are JSON patches, to the messages."""
    import jsonpatch

    try:
        steps = [{**step, "from": step.get("from_", step.get("from")) or ""} for step in patch]
        patched = jsonpatch.apply_patch(messages, steps)
        return [message for message in patched if isinstance(message, dict)]
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
        raise InputError(f"a transcript's patch does not apply: {error}") from None


def _messages_in(item: dict[str, Any], call_id: str) -> list[Message]:
    """Read one item as any tool results, then a message. Calls' ids are made from `call_id`."""
    speaker = item.get("role") or item.get("from") or item.get("type")
    if not speaker and "parts" in item:
        # Gemini lets a user's role be left out.
        speaker = "user"
    role = str(speaker).strip().lower()
    content = item.get("content") or item.get("value") or item.get("parts") or item.get("text")
    if role == "function_call":
        # ShareGPT gives a call a turn of its own.
        item, role, content = {"tool_calls": [_decode_json(content)]}, "assistant", ""
    role = _ROLE_SYNONYMS.get(role, role)
    if role not in _ROLES:
        return []

    # Anthropic's and Gemini's calls and results are blocks of the content.
    listed = item.get("tool_calls")
    written = list(listed) if isinstance(listed, list) else []
    results = []
    for block in content if isinstance(content, list) else []:
        if not isinstance(block, dict):
            continue
        if block.get("type") == "tool_use" or "functionCall" in block:
            written.append(block)
        elif block.get("type") == "tool_result":
            results.append(text_of(block.get("content")))
        elif isinstance(block.get("functionResponse"), dict):
            results.append(json.dumps(block["functionResponse"].get("response"), default=str))

    messages = [Message(role="tool", content=result) for result in results]
    calls = [_parse_call(each, f"{call_id}{number}") for number, each in enumerate(written)]
    fields = {"content": text_of(content), "tool_calls": list(filter(None, calls)) or None}
    if fields["content"] or not results:
        messages.append(Message.model_validate({"role": role, **fields}))
    return messages


def _parse_call(written: object, call_id: str) -> ToolCall | None:
    if not isinstance(written, dict):
        return None
    fields = written.get("function") or written.get("functionCall") or written
    if not (isinstance(fields, dict) and isinstance(fields.get("name"), str)):
        return None
    arguments = _decode_json(fields.get("arguments") or fields.get("input") or fields.get("args"))
    is_mapping = isinstance(arguments, dict)
    return ToolCall(id=call_id[-9:], name=fields["name"], arguments=arguments if is_mapping else {})


def _decode_json(value: Any) -> Any:
    """Decode a value if it is JSON text, and otherwise return it as it is."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(value)
    return value


def turns_of(messages: list[Message], has_tools: bool) -> list[tuple[str, list[Message]]]:
    """Pair each of the user's messages with what answered it, in a form that any API accepts.

    Calls are kept only if the chat has its tools, and each call has its result.
    """
    turns: list[tuple[str, list[Message]]] = []
    for message in messages:
        if message.role == "user" and message.content.strip():
            turns.append((message.content, []))
        elif turns and message.role in ("assistant", "tool") and message.said.strip():
            turns[-1][1].append(message)
    return [(text, _answer(steps, has_tools)) for text, steps in turns]


def _answer(steps: list[Message], has_tools: bool) -> list[Message]:
    call_ids = [call.id for step in steps for call in step.tool_calls or []]
    if has_tools and call_ids and len(call_ids) == sum(step.role == "tool" for step in steps):
        ids = iter(call_ids)
        return [
            each.replace(tool_call_id=next(ids)) if each.role == "tool" else each for each in steps
        ]
    words = "\n\n".join(step.content for step in steps if step.role == "assistant" and step.content)
    return [Message(role="assistant", content=words)] if words else []


def text_of(content: object) -> str:
    """Extract the text of a string, a content block or a list of them."""
    if isinstance(content, list):
        parts = [text_of(part) for part in content]
        return "\n".join(part for part in parts if part)
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("parts"))
    return str(content or "")
