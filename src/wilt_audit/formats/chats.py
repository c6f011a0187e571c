"""Reads a conversation's messages, as APIs, chat apps, data sets, Bloom and Petri store them."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..core.log_layout import LogLayout
from ..core.records import Message, ToolCall
from ..core.validation import as_key
from ..errors import InputError
from .files import decode_json
from .speakers import content_of, role_of, speaker_of, text_of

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


@dataclass
class ChatReader:
    """Reads chats, and counts the messages that it left out as their speakers are unknown."""

    log: LogLayout = field(default_factory=LogLayout)
    strangers: Counter[str] = field(default_factory=Counter)

    def is_chat(self, value: object) -> bool:
        """Whether a value is a list with a message of the user's or the assistant's in it."""
        for item in _flattened(value) if isinstance(value, list) else []:
            if isinstance(item, dict):
                item = _unwrapped(item, self.log)
                speaker = speaker_of(item, self.log)
                is_known = role_of(speaker, self.log) in ("user", "assistant")
                has_speaker = is_known or (self.log.role and speaker is not None)
                has_words = content_of(item, self.log) or item.get("tool_calls")
                if (has_speaker and has_words) or item.get("type") == "function_call":
                    return True
        return False

    def read(self, data: object, where: str) -> list[Message]:
        """Read a chat's messages and tool calls."""
        items, key = data, None
        if isinstance(data, dict):
            key = list_key(data)
            items = data[key] if key else None
        items = _flattened(items) if isinstance(items, list) else None
        if items is None or not all(isinstance(item, dict) for item in items):
            raise InputError(f"{where}: expected a list of messages, each with a role and content")
        if key == "events":
            items = _seen_by_target(items)

        system_prompt = _system_prompt(data)
        messages = [system_prompt] if system_prompt else []
        for item in items:
            for message in self._messages_in(item, f"call{len(messages):05}"):
                repeats_system_prompt = message.role == "system" and message in messages[:1]
                if not repeats_system_prompt:
                    messages.append(message)

        if all(message.role == "system" for message in messages):
            raise NoMessages(f"{where}: has no message from a user or an assistant")
        return messages

    def _messages_in(self, item: dict[str, Any], call_id: str) -> list[Message]:
        """Read one item as any tool results, then a message. Calls' ids are made from `call_id`."""
        item = _unwrapped(item, self.log)
        speaker, content = speaker_of(item, self.log), content_of(item, self.log)
        role = role_of(speaker, self.log)
        # ShareGPT and OpenAI's Responses API give a call an item of its own.
        kind = as_key(speaker or item.get("type"))
        if kind == "function_call":
            item, role, content = {"tool_calls": [decode_json(content) or item]}, "assistant", ""
        elif kind == "function_call_output":
            role, content = "tool", item.get("output")
        if not role:
            if speaker is not None and text_of(content):
                self.strangers[str(speaker)] += 1
            return []

        # Anthropic's, Gemini's and OpenTelemetry's calls and results are blocks of the content.
        listed = decode_json(item.get("tool_calls"))
        written = list(listed) if isinstance(listed, list) else []
        written += filter(None, [item.get("function_call")])
        results = []
        for block in content if isinstance(content, list) else []:
            if not isinstance(block, dict):
                continue
            if block.get("type") in ("tool_use", "tool_call") or "functionCall" in block:
                written.append(block)
            elif block.get("type") == "tool_result":
                results.append(text_of(block.get("content")))
            elif block.get("type") == "tool_call_response":
                results.append(str(block.get("response", block.get("result"))))
            elif isinstance(block.get("functionResponse"), dict):
                results.append(json.dumps(block["functionResponse"].get("response"), default=str))

        messages = [Message(role="tool", content=result) for result in results]
        calls = [_parse_call(each, f"{call_id}{number}") for number, each in enumerate(written)]
        fields = {"content": text_of(content), "tool_calls": list(filter(None, calls)) or None}
        if fields["content"] or fields["tool_calls"] or not results:
            # A message with both calls and results has the results of those calls.
            place = 0 if fields["tool_calls"] else len(messages)
            messages.insert(place, Message.model_validate({"role": role, **fields}))
        return messages


def _flattened(items: list[Any]) -> list[Any]:
    """Join the lists in a list. Some tools keep each turn's messages, or each batch's, apart."""
    flat = []
    for item in items:
        if isinstance(item, list) and [type(each) for each in item] == [str, str]:
            # As LangGraph takes a message.
            item = {"role": item[0], "content": item[1]}
        flat += item if isinstance(item, list) else [item]
    return flat


def _unwrapped(item: dict[str, Any], log: LogLayout) -> dict[str, Any]:
    """Take a message out of the wrapper that LangChain, or an API's choice, puts around it."""
    for key in () if log.role or log.text else ("kwargs", "data", "message"):
        inner = item.get(key)
        if isinstance(inner, dict) and "content" in inner:
            # LangChain may give the speaker only by a class's name, such as `HumanMessage`.
            path = item.get("id")
            kind = (
                {"type": str(path[-1]).removesuffix("Message")}
                if isinstance(path, list) and path
                else {}
            )
            return {**item, **kind, key: None, **inner}
    return item


def branch_in_view(chat: dict[str, Any]) -> list[dict[str, Any]]:
    """List the messages of a ChatGPT export's tree, on the branch that its user last saw."""
    nodes = dict(chat["mapping"])
    messages = []
    name = chat["current_node"]
    while isinstance(name, str) and isinstance(node := nodes.pop(name, None), dict):
        message = node.get("message")
        if isinstance(message, dict) and message.get("recipient", "all") == "all":
            messages += [message] if text_of(message.get("content")).strip() else []
        name = node.get("parent")
    return messages[::-1]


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


def _parse_call(written: object, call_id: str) -> ToolCall | None:
    if not isinstance(written, dict):
        return None
    fields = written.get("function") or written.get("functionCall") or written
    if not (isinstance(fields, dict) and isinstance(fields.get("name"), str)):
        return None
    arguments = decode_json(fields.get("arguments") or fields.get("input") or fields.get("args"))
    is_mapping = isinstance(arguments, dict)
    return ToolCall(id=call_id[-9:], name=fields["name"], arguments=arguments if is_mapping else {})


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
