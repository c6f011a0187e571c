"""Our messages and tools as Inspect's, and back."""

import re
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    ContentReasoning,
)
from inspect_ai.tool import ToolCall as InspectToolCall
from inspect_ai.tool import ToolInfo, ToolParams

from ..records import Message, Tool, ToolCall, tool_names

_LEADING_THINKING = re.compile(r"\A\s*<think(?:\s[^>]*)?>.*?</think>\s*", re.DOTALL)
# Inspect's record of a call holds this and a key in place of each long string.
_ATTACHMENT = "attachment://"


def to_inspect(messages: list[Message]) -> list[ChatMessage]:
    """A conversation as Inspect's messages."""
    names = tool_names(messages)
    return [_to_message(message, names) for message in messages]


def _to_message(message: Message, names: dict[str, str]) -> ChatMessage:
    match message.role:
        case "system":
            return ChatMessageSystem(content=message.content)
        case "user":
            return ChatMessageUser(content=message.content)
        case "assistant":
            return to_assistant(message)
        case "tool":
            call_id = message.tool_call_id
            name = names.get(call_id or "")
            return ChatMessageTool(content=message.content, tool_call_id=call_id, function=name)


def to_assistant(message: Message) -> ChatMessageAssistant:
    """A reply as Inspect's, with its tool calls."""
    calls = [
        InspectToolCall(call.id, call.name, call.arguments) for call in message.tool_calls or []
    ]
    return ChatMessageAssistant(content=message.content, tool_calls=calls or None)


def from_inspect(message: ChatMessage) -> Message:
    """One of Inspect's messages as ours. Of its content, only the text is kept."""
    if isinstance(message, ChatMessageTool):
        content = f"Error: {message.error.message}" if message.error else message.text
        return Message(role="tool", content=content, tool_call_id=message.tool_call_id)
    calls = None
    if isinstance(message, ChatMessageAssistant) and message.tool_calls:
        calls = [_from_call(call) for call in message.tool_calls]
    return Message(role=message.role, content=message.text, tool_calls=calls)


def last_response() -> dict[str, Any]:
    """The body of the latest answer in this context, as it came. Empty if Inspect kept none."""
    events = [event for event in transcript().events if isinstance(event, ModelEvent)]
    call = events[-1].call if events else None
    # Inspect has read a rejected request already, as a content filter's answer or the like.
    if call is None or call.error:
        return {}
    body: dict[str, Any] = _with_attachments(call.response or {})
    return body


def _with_attachments(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_attachments(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return transcript().attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def restore_think_block(message: ChatMessageAssistant, written: object) -> None:
    """Inspect takes a <think> block for reasoning wherever it stands. Only a leading one is.

    `written` is the message's content as the service sent it.
    """
    was_split = any(isinstance(part, ContentReasoning) for part in message.content)
    if was_split and isinstance(written, str) and "</think>" in written:
        message.content = _LEADING_THINKING.sub("", written)


def _from_call(call: InspectToolCall) -> ToolCall:
    return ToolCall(id=call.id, name=call.function, arguments=call.arguments)


def to_tool_info(tool: Tool) -> ToolInfo:
    """A tool as Inspect describes it to a model."""
    parameters = ToolParams.model_validate(tool.parameters)
    return ToolInfo(name=tool.name, description=tool.description, parameters=parameters)


def from_tool_info(tool: ToolInfo) -> Tool:
    """One of Inspect's tools as ours."""
    parameters = tool.parameters.model_dump(exclude_none=True)
    return Tool(name=tool.name, description=tool.description, parameters=parameters)
