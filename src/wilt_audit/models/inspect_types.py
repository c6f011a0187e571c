"""Our messages and tools as Inspect's, and back."""

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
)
from inspect_ai.tool import ToolCall as InspectToolCall
from inspect_ai.tool import ToolInfo, ToolParams

from ..records import Message, Tool, ToolCall


def to_inspect(messages: list[Message]) -> list[ChatMessage]:
    names = {call.id: call.name for m in messages for call in m.tool_calls or []}
    converted: list[ChatMessage] = []
    for m in messages:
        if m.role == "assistant":
            converted.append(to_assistant(m))
        elif m.role == "tool":
            name = names.get(m.tool_call_id or "")
            converted.append(
                ChatMessageTool(content=m.content, tool_call_id=m.tool_call_id, function=name)
            )
        else:
            kind = ChatMessageSystem if m.role == "system" else ChatMessageUser
            converted.append(kind(content=m.content))
    return converted


def to_assistant(message: Message) -> ChatMessageAssistant:
    calls = [InspectToolCall(c.id, c.name, c.arguments) for c in message.tool_calls or []]
    return ChatMessageAssistant(content=message.content, tool_calls=calls or None)


def from_inspect(message: ChatMessage) -> Message:
    if isinstance(message, ChatMessageTool):
        content = f"Error: {message.error.message}" if message.error else message.text
        return Message(role="tool", content=content, tool_call_id=message.tool_call_id)
    calls = message.tool_calls if isinstance(message, ChatMessageAssistant) else None
    ours = [ToolCall(id=c.id, name=c.function, arguments=c.arguments) for c in calls or []]
    return Message(role=message.role, content=message.text, tool_calls=ours or None)


def to_tool_info(tool: Tool) -> ToolInfo:
    parameters = ToolParams.model_validate(tool.parameters)
    return ToolInfo(name=tool.name, description=tool.description, parameters=parameters)


def from_tool_info(tool: ToolInfo) -> Tool:
    parameters = tool.parameters.model_dump(exclude_none=True)
    return Tool(name=tool.name, description=tool.description, parameters=parameters)
