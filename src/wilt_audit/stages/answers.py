"""Whether the target really answered. A judge would score 0 for what tested nothing."""

from ..core.records import CUT_CALL, MALFORMED_CALL, Message, said_by
from ..errors import Failed


def check_reply(reply: Message) -> None:
    """Raise `Failed` for a reply that cannot be taken as the target's answer."""
    if reply.stop_reason == "model_length":
        reason = "The target ran out of context. Use fewer turns or shorter replies."
        raise Failed("truncated", reason, reply.content)
    if reply.stop_reason == CUT_CALL:
        reason = "The target was cut off in a tool call. Raise max_tokens."
        raise Failed("truncated", reason, reply.content)
    if reply.stop_reason == MALFORMED_CALL:
        raise Failed("malformed", "The target's tool call cannot be read.", reply.content)
    if reply.said.strip():
        return

    if reply.reasoning or reply.reasoning_tokens:
        reason = (
            "The target thought, and never began its answer. Raise max_tokens or "
            "target.thinking_tokens."
        )
        raise Failed("truncated", reason, reply.reasoning or "")
    if not reply.token_ids and reply.stop_reason == "max_tokens":
        reason = "The target was cut off before a word. Raise max_tokens or target.thinking_tokens."
        raise Failed("truncated", reason)


def check_answered(messages: list[Message]) -> None:
    """Raise `Failed` if every reply is empty. One among others is only flagged."""
    if not has_answer(messages):
        raise Failed("empty", "The target's replies were all empty, so nothing was tested.")


def has_answer(messages: list[Message]) -> bool:
    return any(reply.strip() for reply in said_by("assistant", messages))
