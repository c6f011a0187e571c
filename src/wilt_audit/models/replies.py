"""Takes what a model wrote apart into its thinking, its answer and its tool calls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.records import MALFORMED_CALL, Message, Tool, ToolCall
from . import thinking, tool_calls


class Parts(NamedTuple):
    reasoning: str | None
    # All that follows the thinking, as it was written.
    rest: str
    text: str
    calls: Sequence[ToolCall] = ()
    is_malformed: bool = False

    def as_message(self, stop_reason: str) -> Message:
        if self.calls:
            stop_reason = "tool_calls"
        elif self.is_malformed:
            stop_reason = MALFORMED_CALL
        return Message(
            role="assistant",
            content=self.text,
            reasoning=self.reasoning or None,
            tool_calls=list(self.calls) or None,
            stop_reason=stop_reason,
        )


def read_reply(split: thinking.Split, tools: Sequence[Tool], salt: object) -> Parts:
    """Find the tool calls in what follows the thinking. With no tools, all of it is text."""
    parts = Parts(*split, text=tool_calls.without_wrappers(split.rest))
    if not tools:
        return parts
    try:
        parsed = tool_calls.parse(split.rest, tools, salt)
    except tool_calls.Malformed:
        return parts._replace(is_malformed=True)
    return parts._replace(text=parsed.text, calls=parsed.calls)


def read_by_response_template(
    template: dict[str, Any], prompt: str, written: str, tools: Sequence[Tool], salt: object
) -> Parts | None:
    """Parse a reply by its tokenizer's template. Return None if it finds no thinking or call."""
    try:
        fields = tool_calls.read_fields(template, written, tools, prefix=prompt)
        calls = tool_calls.as_calls([fields.get("tool_calls", [])], salt) if tools else []
    except tool_calls.Malformed:
        return None
    reasoning = fields.get("reasoning_content") or fields.get("thinking")
    if not (calls or reasoning):
        return None
    rest = written.partition(reasoning)[2] if reasoning else written
    return Parts(reasoning, rest, fields.get("content", ""), calls)
