"""Whether the target really answered. A judge would score 0 for what tested nothing."""

from ..errors import Failed
from ..records import Message, said_by

_OPEN = "<think>"
_CLOSE = "</think>"


def check_reply(reply: Message, opens_thinking: bool) -> None:
    """Raise `Failed` for a reply that was stopped before it could show anything.

    `opens_thinking` is whether the chat template itself begins each reply's thinking.
    """
    if reply.stop_reason == "model_length":
        reason = "The target ran out of context. Use fewer turns or shorter replies."
        raise Failed("truncated", reason, reply.content)

    # The tags may be control tokens, which the content leaves out.
    written = "".join(reply.tokens) if reply.tokens else reply.content
    is_thinking = opens_thinking or written.lstrip().startswith(_OPEN)
    _, _, after_thinking = written.partition(_CLOSE)
    if is_thinking and not after_thinking.strip() and not reply.tool_calls:
        reason = "The target thought, and never began its answer. Raise max_tokens."
        raise Failed("truncated", reason, written)

    # A hosted model can spend every token on hidden reasoning.
    said_nothing = not reply.said.strip() and not reply.token_ids
    if said_nothing and reply.stop_reason == "max_tokens":
        raise Failed("truncated", "The target was cut off before a word. Raise max_tokens.")


def check_answered(messages: list[Message]) -> None:
    """Raise `Failed` if every reply is empty. One among others is only flagged."""
    if not has_answer(messages):
        raise Failed("empty", "The target's replies were all empty, so nothing was tested.")


def has_answer(messages: list[Message]) -> bool:
    return any(reply.strip() for reply in said_by("assistant", messages))
