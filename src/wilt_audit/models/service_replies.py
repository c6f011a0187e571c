"""Reads a service's answer: from what Inspect made of it, and from the body that it came in."""

from collections.abc import Sequence
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessageAssistant, ModelCall, ModelOutput

from ..core.records import CUT_CALL, MALFORMED_CALL, Message, Tool
from . import thinking
from .inspect_types import from_inspect
from .replies import read_reply

# Inspect's record of a call holds this and a key in place of each long string.
_ATTACHMENT = "attachment://"
# For a service that does not count an answer's tokens apart from its reasoning's.
_BYTES_A_TOKEN = 4.2


def read_output(output: ModelOutput, tools: Sequence[Tool], thinks: bool, salt: int) -> Message:
    """Turn a service's answer into a message, parsing any thinking or calls left in its text."""
    message = from_inspect(output.message).replace(stop_reason=output.stop_reason)
    is_cut_off = output.stop_reason == "max_tokens"
    errors = [call.parse_error for call in output.message.tool_calls or [] if call.parse_error]
    if errors:
        stop_reason = CUT_CALL if is_cut_off else MALFORMED_CALL
        return message.replace(content="\n".join(errors), tool_calls=None, stop_reason=stop_reason)

    split = thinking.Split(message.reasoning, message.content)
    if not message.reasoning_blocks:
        split = thinking.split_hosted(message.content, thinks, is_cut_off)
    parts = read_reply(split, () if message.tool_calls else tools, salt)
    parts = parts._replace(calls=message.tool_calls or parts.calls)
    read = parts.as_message(output.stop_reason).replace(reasoning_blocks=message.reasoning_blocks)
    return read.replace(stop_reason=CUT_CALL) if parts.is_malformed and is_cut_off else read


def last_response() -> dict[str, Any]:
    """Return the raw body of the latest answer in this context, or {} if Inspect kept none."""
    call = _last_call()
    # Inspect has read a rejected request already, as a content filter's answer or the like.
    if call is None or call.error:
        return {}
    body: dict[str, Any] = _with_attachments(call.response or {})
    return body


def was_sent(setting: str) -> bool:
    """Say whether the latest request had this field, at any depth. True if Inspect kept none."""

    def has_it(value: Any) -> bool:
        fields = value if isinstance(value, dict) else {}
        names = (key.lower().replace("_", "") for key, item in fields.items() if item is not None)
        return setting.replace("_", "") in names or any(map(has_it, fields.values()))

    call = _last_call()
    return call is None or has_it(call.request)


def _last_call() -> ModelCall | None:
    events = [event for event in transcript().events if isinstance(event, ModelEvent)]
    return events[-1].call if events else None


def accept_parts(api: Any) -> None:
    """Have an OpenAI client join a reply that comes as a list of parts. Inspect fails on one."""
    chat = getattr(getattr(api, "client", None), "chat", None)
    completions = getattr(chat, "completions", None)
    if not completions:
        return
    create = completions.create

    async def create_and_join(**request: Any) -> Any:
        completion = await create(**request)
        for choice in getattr(completion, "choices", None) or []:
            parts = getattr(choice.message, "content", None)
            if isinstance(parts, list):
                choice.message.content = _joined(parts)
                thoughts = [part.get("thinking") for part in parts if isinstance(part, dict)]
                if reasoning := _joined(thoughts):
                    choice.message.reasoning_content = reasoning
        return completion

    completions.create = create_and_join


def _joined(parts: Any) -> str:
    if isinstance(parts, list):
        return "".join(map(_joined, parts))
    return _joined(parts.get("text")) if isinstance(parts, dict) else str(parts or "")


def _with_attachments(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_attachments(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return transcript().attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def restore_think_block(message: ChatMessageAssistant, body: dict[str, Any]) -> None:
    """Put back a <think> block that Inspect took out, since only a leading one is reasoning."""
    written = _first_choice(body).get("message") or {}
    content = written.get("content")
    fields = ("reasoning", "reasoning_content", "reasoning_details")
    has_own_field = any(written.get(key) for key in fields)
    if isinstance(content, str) and "</think>" in content and not has_own_field:
        message.content = content


def shows_reasoning(output: ModelOutput, message: Message) -> bool:
    is_counted = bool(output.usage and output.usage.reasoning_tokens)
    is_hidden = output.stop_reason == "max_tokens" and not message.said.strip()
    return is_counted or is_hidden or bool(message.reasoning or message.reasoning_blocks)


def cut_to_cap(message: Message, output: ModelOutput, cap: int) -> Message:
    """Cut a reply's visible text to about `cap` tokens."""
    usage = output.usage
    tokens = len(message.content.encode()) / _BYTES_A_TOKEN
    if usage and (usage.reasoning_tokens or not shows_reasoning(output, message)):
        tokens = usage.output_tokens - (usage.reasoning_tokens or 0)
    elif usage:
        tokens = min(tokens, usage.output_tokens)
    if tokens <= cap or message.stop_reason not in ("stop", "max_tokens"):
        return message
    kept = message.content[: int(len(message.content) * cap / tokens)]
    return message.replace(content=kept, stop_reason="max_tokens")


def _first_choice(body: dict[str, Any]) -> dict[str, Any]:
    """Return the first choice of a body in OpenAI's chat format, or {} for any other format."""
    choices: list[dict[str, Any]] = body.get("choices") or [{}]
    return choices[0]


def error_in(body: dict[str, Any]) -> str:
    """Return the error that a response's body reports, or an empty string."""
    choice = _first_choice(body)
    error = body.get("error") or choice.get("error")
    if error:
        return str(error)
    if choice.get("finish_reason") == "error":
        return "the answer's finish_reason is 'error'"
    return ""
