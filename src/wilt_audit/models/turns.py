"""Our messages in the form that a chat template takes them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..core.records import Message, Tool, tool_names
from .thinking import Marks

Turn = dict[str, Any]
# A call's arguments as an object or as JSON text, or else the whole call within the content.
CallForm = Literal["object", "json", "content"]
CALL_FORMS: tuple[CallForm, ...] = ("object", "json", "content")
# Each family reads one of these.
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


@dataclass(frozen=True)
class Dialect:
    """What one template accepts."""

    takes_system: bool = True
    # Whether a user may write twice with no reply between, as in a log.
    takes_repeats: bool = True
    calls: CallForm = "object"
    # Whether a turn with a call may have both thinking and words.
    takes_both: bool = True
    # For a template that has no field for thinking, and finds it in the content.
    inline: Marks | None = None
    # Whether it finds the tools in a field of the system message, as Phi-4's does.
    tools_in_system: bool = False

    def turns(self, messages: list[Message], tools: Sequence[Tool] = ()) -> list[Turn]:
        names = tool_names(messages)
        turns: list[Turn] = []
        for message in messages:
            is_repeat = turns and turns[-1]["role"] == message.role == "user"
            if is_repeat and not self.takes_repeats:
                turns[-1]["content"] += f"\n\n{message.content}"
            elif message.role != "system":
                turns.append(self._turn(message, names))
        # Some templates reject a second system message, and some reject or drop the first.
        system = "\n\n".join(message.content for message in messages if message.role == "system")
        if tools and self.tools_in_system:
            listed = json.dumps([tool.model_dump() for tool in tools], ensure_ascii=False)
            return [{"role": "system", "content": system, "tools": listed}, *turns]
        if not system:
            return turns
        if self.takes_system:
            turns.insert(0, {"role": "system", "content": system})
        elif turns and turns[0]["role"] == "user":
            turns[0]["content"] = f"{system}\n\n{turns[0]['content']}"
        else:
            turns.insert(0, {"role": "user", "content": system})
        return turns

    def _turn(self, message: Message, names: dict[str, str]) -> Turn:
        turn: Turn = {"role": message.role, "content": message.content}
        if message.reasoning:
            # The template decides which turns keep theirs.
            turn |= dict.fromkeys(_REASONING_KEYS, message.reasoning)
        if message.tool_call_id:
            turn["tool_call_id"] = message.tool_call_id
            turn["name"] = names.get(message.tool_call_id, "")
        if message.tool_calls and self.calls == "content":
            turn["content"] = _calls_as_content(message)
        elif message.tool_calls:
            turn["tool_calls"] = []
            for call in message.tool_calls:
                arguments = call.arguments if self.calls == "object" else call.arguments_as_json
                function = {"name": call.name, "arguments": arguments}
                turn["tool_calls"].append({"id": call.id, "type": "function", "function": function})
        if message.reasoning and message.tool_calls and not self.takes_both:
            turn["content"] = ""
        if message.reasoning and self.inline:
            thought = f"{self.inline.opening}\n{message.reasoning}\n{self.inline.closing}\n"
            turn["content"] = thought + turn["content"]
        return turn


def as_schema(tool: Tool) -> dict[str, Any]:
    return {"type": "function", "function": tool.model_dump()}


def _calls_as_content(reply: Message) -> str:
    """Write a reply and its calls as text, in the model's own words if they were kept."""
    if reply.tokens:
        return "".join(reply.tokens[reply.answer]).strip()
    lines = [reply.content] if reply.content else []
    for call in reply.tool_calls or []:
        written = json.dumps(call.model_dump(exclude={"id"}), ensure_ascii=False)
        lines += ["<tool_call>", written, "</tool_call>"]
    return "\n".join(lines)
