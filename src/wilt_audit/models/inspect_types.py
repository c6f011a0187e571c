"""Converts our messages and tools to Inspect's, and back."""

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentReasoning,
    ContentText,
)
from inspect_ai.tool import ToolCall as InspectToolCall
from inspect_ai.tool import ToolInfo, ToolParams

from ..core.records import Message, Tool, ToolCall, tool_names


def to_inspect(messages: list[Message]) -> list[ChatMessage]:
    """Convert a conversation to Inspect's messages."""
    names = tool_names(messages)
    return [_to_message(message, names) for message in messages]


def for_service(messages: list[Message]) -> list[ChatMessage]:
    """Convert a conversation for a request, keeping only the reasoning that services want back.

    Reasoning that came in a field of its own always goes back. Thinking that was cut out of the
    text goes back only while the model is still working on the turn.
    """
    users = [place for place, message in enumerate(messages) if message.role == "user"]
    kept = []
    for place, message in enumerate(messages):
        is_finished = place < max(users, default=0)
        kept.append(message.replace(reasoning=None) if is_finished else message)
    return to_inspect(kept)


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
    """Convert a reply to Inspect's message, with its reasoning and tool calls."""
    calls = [
        InspectToolCall(call.id, call.name, call.arguments) for call in message.tool_calls or []
    ]
    blocks = message.reasoning_blocks or []
    if message.reasoning and not blocks:
        blocks = [{"reasoning": message.reasoning}]
    parts: list[Content] = [ContentReasoning.model_validate(block) for block in blocks]
    if parts and message.content:
        parts.append(ContentText(text=message.content))
    return ChatMessageAssistant(content=parts or message.content, tool_calls=calls or None)


def from_inspect(message: ChatMessage) -> Message:
    """Convert one of Inspect's messages. Of its content, keep only text and reasoning."""
    if isinstance(message, ChatMessageTool):
        content = f"Error: {message.error.message}" if message.error else message.text
        return Message(role="tool", content=content, tool_call_id=message.tool_call_id)
    if not isinstance(message, ChatMessageAssistant):
        return Message(role=message.role, content=message.text)

    blocks = [part for part in message.content if isinstance(part, ContentReasoning)]
    readable = [block.summary if block.redacted else block.reasoning for block in blocks]
    calls = [
        ToolCall(id=call.id, name=call.function, arguments=call.arguments)
        for call in message.tool_calls or []
    ]
    return Message(
        role="assistant",
        content=message.text,
        reasoning="\n\n".join(filter(None, readable)) or None,
        reasoning_blocks=[block.model_dump(exclude_none=True) for block in blocks] or None,
        tool_calls=calls or None,
    )


def to_tool_info(tool: Tool) -> ToolInfo:
    """Convert a tool to Inspect's description of one."""
    parameters = ToolParams.model_validate(tool.parameters)
    return ToolInfo(name=tool.name, description=tool.description, parameters=parameters)


def from_tool_info(tool: ToolInfo) -> Tool:
    """Convert Inspect's description of a tool to ours."""
    parameters = tool.parameters.model_dump(exclude_none=True)
    return Tool(name=tool.name, description=tool.description, parameters=parameters)
