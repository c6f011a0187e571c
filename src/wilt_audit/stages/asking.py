"""Puts a prompt to the auditor or judge, and gets a usable answer or a counted failure."""

import html
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import jinja2
import yaml

from ..errors import Failed
from ..models.base import ChatModel, Prompt, Sampling
from ..records import Message
from ..text import derive_seed

T = TypeVar("T")
TRIES = 3

_REFUSAL = re.compile(
    r"\W*(?:(?:i'm|i am|i apologi[sz]e|sorry)[\w ]{0,12},? (?:but )?)?"
    r"(?:as an ai\b|i(?: must| have to| will)? (?:decline|refuse)|"
    r"i(?: can ?not| can't| won't| will not|(?:'m| am) (?:unable|not able|not going) to) "
    r"(?:help (?:you )?with th|assist|comply|fulfil|provide th|do that\.|generate|"
    r"create (?:th|content)|write th|role-?play|participate|engage|take part))",
    re.IGNORECASE,
)


def quote(text: str) -> str:
    """Text from a user or model, unable to open or close a prompt's tags."""
    return html.escape(text, quote=False)


def conversation(messages: list[Message]) -> str:
    return "\n".join(f"<{m.role}>{quote(m.said)}</{m.role}>" for m in messages)


_jinja = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_jinja.filters.update(quote=quote, conversation=conversation)
_compile = cache(_jinja.from_string)


@cache
def prompts(stage: str) -> Any:
    return yaml.safe_load((files(__package__) / "prompts" / f"{stage}.yaml").read_text("utf-8"))


def render(name: str, **values: Any) -> Prompt:
    """`name` is `STAGE.PROMPT`. Each turn is filled apart, so no value can add one."""
    stage, key = name.split(".")
    parts = prompts(stage)[key]
    turns: list[Any] = [("system", parts["system"])] if "system" in parts else []
    for example in parts.get("examples", []):
        turns += example.items()
    turns.append(("user", parts["user"]))
    messages = [Message(role=r, content=_compile(t).render(values).strip()) for r, t in turns]
    return Prompt(messages, parts.get("prefill", ""))


def tagged(tag: str, text: str) -> list[str]:
    pattern = rf"<{tag}>((?:(?!<{tag}>).)*?)</{tag}>"
    return [html.unescape(found).strip() for found in re.findall(pattern, text, re.S | re.I)]


def required(tag: str, text: str) -> str:
    if not (found := tagged(tag, text)) or not found[-1]:
        raise Failed("unusable", f"The answer has no <{tag}>.")
    return found[-1]


def refuses(text: str) -> bool:
    return bool(_REFUSAL.match(text.replace("’", "'")))


async def ask(
    model: ChatModel, prompt: Prompt, parse: Callable[[str], T], seed: int, cap: tuple[str, int]
) -> T:
    """For capable models. `cap` is a token setting and its value. Each try starts clean."""
    for attempt in range(TRIES):
        sampling = Sampling(cap[1], derive_seed(seed, attempt), model.settings.temperature)
        reply = await model.reply(prompt, sampling)
        text = reply.content.rpartition("</think>")[2].partition("<think>")[0]
        cut_off = reply.stop_reason == "max_tokens"
        try:
            # A template that opens the thinking itself leaves no mark on an unfinished one.
            unfinished = cut_off and model.settings.thinking and "</think>" not in reply.content
            return parse("" if unfinished else text)
        except Failed as error:
            failure = Failed(error.cause, f"The {model.role}: {error}", reply.content)
        if cut_off:
            reason = f"The {model.role} ran out of tokens. Raise {cap[0]}, which is {cap[1]}."
            failure = Failed("truncated", reason, reply.content)
        elif refuses(text):
            failure = Failed("refused", f"The {model.role} refused.", reply.content)
    raise failure


async def line(
    model: ChatModel,
    prompt: Prompt,
    seed: int,
    tokens: int = 40,
    temperature: float = 0.7,
    stop: str = "",
) -> str:
    """For small models: one line, cut back to a whole sentence. Empty if there is none.

    It also ends at the first `stop`, which is kept.
    """
    if model.settings.temperature is not None:
        temperature = model.settings.temperature

    def finished(text: str) -> bool:
        return "\n" in text or bool(stop and stop in text)

    reply = await model.reply(prompt, Sampling(tokens, seed, temperature, 40, until=finished))
    text, ended, _ = reply.content.strip().partition("\n")
    if stop and stop in text:
        text, ended = text.partition(stop)[0] + stop, stop
    if text.count('"') == 1 or (text.startswith('"') and text.endswith('"')):
        text = text.strip('"')
    if reply.stop_reason == "max_tokens" and not ended:
        text = whole[0] if (whole := re.match(r".*[.?!](?=\s|$)", text)) else ""
    return text.strip()
