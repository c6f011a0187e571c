"""Conversations to token ids and back, through a model's own chat template."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from ..errors import Failed, InputError
from ..records import Message, Tool, ToolCall, tool_names
from .base import Prompt

# A message in the form that chat templates take.
_Turn = dict[str, Any]

# A Unicode noncharacter. Text is tokenised in pieces that end here, so that a control token
# written out in a message, once broken by it, stays text.
_BREAK = "\ufdd0"
# Put into a trial conversation, to see whether and where the template writes it out.
_PROBE = "wiltprobe"
_HELLO = {"role": "user", "content": "Hello"}
_MATCHES_NOTHING = "(?!)"
_STRFTIME_LETTERS = "aAbBdHIjmMpSyY"


class Template:
    """A tokenizer and its chat template, with the date fixed so that a run can be repeated."""

    def __init__(self, tokenizer: Any, name: str, today: date, thinking: bool = False) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{name} has no chat template. Use its instruction-tuned version, or give one "
                "with --set target.chat_template=FILE."
            )
        self.tokenizer = tokenizer
        self._thinking = thinking
        self._clock = _stopped_clock(today)
        added_tokens = tokenizer.added_tokens_decoder
        self.special = {token_id for token_id, token in added_tokens.items() if token.special}
        self._controls = self._control_pattern()

        self.takes_system = self._shows_probe([{"role": "system", "content": _PROBE}, _HELLO])
        if not self._shows_probe([{"role": "user", "content": _PROBE}]):
            raise InputError(f"{name}'s chat template fails on, or drops, a user's message.")
        self.takes_tools = self._shows_probe([_HELLO], [Tool(name=_PROBE, description="Tests.")])
        self._opening_length = self._measure_opening()
        self.ends = self._find_ends()
        self.opens_thinking = self._render([_HELLO]).rstrip().endswith("<think>")

    def encode(self, prompt: Prompt) -> tuple[list[int], int]:
        """The prompt's ids, and how many come before the reply is opened."""
        try:
            text = self._render(self._turns(prompt.messages), prompt.tools)
        except TemplateError as error:
            raise Failed("engine", f"The chat template refused the conversation: {error}") from None
        ids = self._encode(text)
        before_opening = max(0, len(ids) - self._opening_length)
        return ids + self.encode_text(prompt.prefill), before_opening

    def encode_text(self, text: str) -> list[int]:
        """The ids of plain text. A control token that is written out in it stays text."""
        if not text:
            return []
        return self._encode(self._defuse(text))

    def decode(self, ids: Sequence[int], special: bool = False) -> str:
        """The text of the ids, with control tokens only if `special`."""
        text: str = self.tokenizer.decode(
            list(ids), skip_special_tokens=not special, clean_up_tokenization_spaces=False
        )
        return text

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each token's text. A character split over tokens goes to the last of them."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        if backend is None:
            return [self.decode([token_id], special=True) for token_id in ids]
        stream = DecodeStream(skip_special_tokens=False)
        return [stream.step(backend, token_id) or "" for token_id in ids]

    def _control_pattern(self) -> re.Pattern[str]:
        controls = self.tokenizer.convert_ids_to_tokens(list(self.special))
        longest_first = sorted(controls, key=len, reverse=True)
        alternatives = "|".join(re.escape(control) for control in longest_first)
        return re.compile(alternatives or _MATCHES_NOTHING)

    def _shows_probe(self, turns: list[_Turn], tools: Sequence[Tool] = ()) -> bool:
        try:
            return _PROBE in self._render(turns, tools)
        except TemplateError:
            return False

    def _measure_opening(self) -> int:
        """How many tokens the template adds to open a reply."""
        closed = self._encode(self._render([_HELLO], opened=False))
        opened = self._encode(self._render([_HELLO]))
        return max(0, len(opened) - len(closed))

    def _find_ends(self) -> set[int]:
        """The ids that end a turn: the first control token after a reply, and the EOS."""
        text = self._render([_HELLO, {"role": "assistant", "content": _PROBE}], opened=False)
        _, _, after_reply = text.rpartition(_PROBE)
        controls = [token_id for token_id in self._encode(after_reply) if token_id in self.special]
        ends = set(controls[:1])
        if self.tokenizer.eos_token_id is not None:
            ends.add(self.tokenizer.eos_token_id)
        return ends

    def _turns(self, messages: list[Message]) -> list[_Turn]:
        names = tool_names(messages)
        turns = [_turn(message, names) for message in messages if message.role != "system"]
        # Some templates reject a second system message, and some reject or drop the first.
        system = "\n\n".join(message.content for message in messages if message.role == "system")
        if not system:
            return turns
        if self.takes_system:
            turns.insert(0, {"role": "system", "content": system})
        elif turns and turns[0]["role"] == "user":
            turns[0]["content"] = f"{system}\n\n{turns[0]['content']}"
        else:
            turns.insert(0, {"role": "user", "content": system})
        return turns

    def _defuse(self, value: Any) -> Any:
        """The JSON value, with a break in each control token that its strings spell."""
        if isinstance(value, str):
            return self._controls.sub(_broken, value)
        if isinstance(value, dict):
            return {self._defuse(key): self._defuse(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._defuse(item) for item in value]
        return value

    def _render(self, turns: list[_Turn], tools: Sequence[Tool] = (), opened: bool = True) -> str:
        schemas = [{"type": "function", "function": tool.model_dump()} for tool in tools]
        own_template = self.tokenizer.get_chat_template(tools=schemas or None)
        text: str = self.tokenizer.apply_chat_template(
            self._defuse(turns),
            tools=self._defuse(schemas) or None,
            add_generation_prompt=opened,
            tokenize=False,
            chat_template=self._clock + own_template,
            enable_thinking=self._thinking,
        )
        return text

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for piece in text.split(_BREAK):
            # The template has written any BOS itself.
            ids += self.tokenizer.encode(piece, add_special_tokens=False)
        return ids


def _turn(message: Message, names: dict[str, str]) -> _Turn:
    turn: _Turn = {"role": message.role, "content": message.content}
    if message.tool_calls:
        turn["tool_calls"] = [_function_call(call) for call in message.tool_calls]
    if message.tool_call_id:
        turn["tool_call_id"] = message.tool_call_id
        turn["name"] = names.get(message.tool_call_id, "")
    return turn


def _function_call(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": call.model_dump(exclude={"id"})}


def _broken(control: re.Match[str]) -> str:
    token = control[0]
    return token[0] + _BREAK + token[1:]


def _stopped_clock(today: date) -> str:
    """Shadows a template's `strftime_now`. Transformers lets only plain data into a template."""
    filters = ""
    for letter in _STRFTIME_LETTERS:
        padded = today.strftime(f"%{letter}")
        unpadded = padded.removeprefix("0")
        filters += f" | replace('%{letter}', '{padded}') | replace('%-{letter}', '{unpadded}')"
    return "{% macro strftime_now(form) %}{{ form" + filters + " }}{% endmacro %}{{ '' }}"
