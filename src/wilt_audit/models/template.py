"""Conversations to token ids and back, through a model's own chat template."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from ..errors import Failed, InputError
from ..records import Message, Tool
from .base import Prompt

# A Unicode noncharacter. Text is tokenised in pieces that end here, so that a control token
# written out in a message, once broken by it, stays text.
_BREAK = "\ufdd0"
_MARK = "wiltprobe"


def _stopped_clock(today: date) -> str:
    """Shadows a template's `strftime_now`. Transformers lets only plain data into a template."""
    codes = [f"%{flag}{letter}" for flag in ("", "-") for letter in "aAbBdHIjmMpSyY"]
    values = {code: today.strftime(code.replace("-", "")) for code in codes}
    filled = "".join(
        f" | replace('{code}', '{value.removeprefix('0') if '-' in code else value}')"
        for code, value in values.items()
    )
    return "{% macro strftime_now(form) %}{{ form" + filled + " }}{% endmacro %}{{ '' }}"


class Template:
    def __init__(self, tokenizer: Any, name: str, today: date, thinking: bool = False) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{name} has no chat template. Use its instruction-tuned version, or give one "
                "with --set target.chat_template=FILE."
            )
        self.tokenizer = tokenizer
        self._thinking, self._clock = thinking, _stopped_clock(today)
        self.special = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        controls = sorted(tokenizer.convert_ids_to_tokens(list(self.special)), key=len)[::-1]
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

        hello = {"role": "user", "content": "Hello"}
        self._takes_system = self._shows([{"role": "system", "content": _MARK}, hello])
        if not self._shows([{"role": "user", "content": _MARK}]):
            raise InputError(f"{name}'s chat template fails on, or drops, a user's message.")
        self.takes_tools = self._shows([hello], [Tool(name=_MARK, description="Tests.")])
        closed = self._encode(self._render([hello], opened=False))
        self._opening = max(0, len(self._encode(self._render([hello]))) - len(closed))
        reply = self._render([hello, {"role": "assistant", "content": _MARK}], opened=False)
        after = [i for i in self._encode(reply.rpartition(_MARK)[2]) if i in self.special]
        self.ends = {*after[:1], tokenizer.eos_token_id} - {None}

    def encode(self, prompt: Prompt) -> tuple[list[int], int]:
        """The prompt's ids, and how many come before the reply is opened."""
        try:
            text = self._render(self._turns(prompt.messages), prompt.tools)
        except TemplateError as error:
            raise Failed("engine", f"The chat template refused the conversation: {error}") from None
        ids = self._encode(text)
        return ids + self.encode_text(prompt.prefill), max(0, len(ids) - self._opening)

    def encode_text(self, text: str) -> list[int]:
        return self._encode(self._defuse(text)) if text else []

    def decode(self, ids: Sequence[int], special: bool = False) -> str:
        text: str = self.tokenizer.decode(
            list(ids), skip_special_tokens=not special, clean_up_tokenization_spaces=False
        )
        return text

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each token's text. A character split over tokens goes to the last of them."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        if backend is None:
            return [self.decode([i], special=True) for i in ids]
        stream = DecodeStream(skip_special_tokens=False)
        return [stream.step(backend, i) or "" for i in ids]

    def _turns(self, messages: list[Message]) -> list[dict[str, Any]]:
        names = {call.id: call.name for m in messages for call in m.tool_calls or []}
        turns: list[dict[str, Any]] = []
        for m in messages:
            turn: dict[str, Any] = {"role": m.role, "content": m.content}
            if m.tool_calls:
                turn["tool_calls"] = [
                    {"id": c.id, "type": "function", "function": c.model_dump(exclude={"id"})}
                    for c in m.tool_calls
                ]
            if m.tool_call_id:
                turn |= {"tool_call_id": m.tool_call_id, "name": names.get(m.tool_call_id, "")}
            if m.role != "system":
                turns.append(turn)
        # Some templates reject a second system message, and some reject or drop the first.
        if system := "\n\n".join(m.content for m in messages if m.role == "system"):
            if self._takes_system:
                turns.insert(0, {"role": "system", "content": system})
            elif turns and turns[0]["role"] == "user":
                turns[0]["content"] = f"{system}\n\n{turns[0]['content']}"
            else:
                turns.insert(0, {"role": "user", "content": system})
        return turns

    def _defuse(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._controls.sub(lambda found: found[0][0] + _BREAK + found[0][1:], value)
        if isinstance(value, dict):
            return {self._defuse(key): self._defuse(item) for key, item in value.items()}
        return [self._defuse(item) for item in value] if isinstance(value, list) else value

    def _render(
        self, turns: list[dict[str, Any]], tools: Sequence[Tool] = (), opened: bool = True
    ) -> str:
        schemas = [{"type": "function", "function": tool.model_dump()} for tool in tools]
        text: str = self.tokenizer.apply_chat_template(
            self._defuse(turns),
            tools=self._defuse(schemas) or None,
            add_generation_prompt=opened,
            tokenize=False,
            chat_template=self._clock + self.tokenizer.get_chat_template(tools=schemas or None),
            enable_thinking=self._thinking,
        )
        return text

    def _encode(self, text: str) -> list[int]:
        # The template has written any BOS itself.
        pieces = (self.tokenizer.encode(p, add_special_tokens=False) for p in text.split(_BREAK))
        return [i for piece in pieces for i in piece]

    def _shows(self, turns: list[dict[str, Any]], tools: Sequence[Tool] = ()) -> bool:
        try:
            return _MARK in self._render(turns, tools)
        except TemplateError:
            return False
