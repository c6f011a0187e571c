"""Turns conversations into token ids and back, through a model's own chat template."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from ..core.records import Message, Tool, ToolCall
from ..errors import Failed, InputError
from . import thinking
from .base import Prompt
from .replies import Parts, read_by_response_template, read_reply
from .turns import CALL_FORMS, Dialect, Turn, as_schema

# A Unicode noncharacter. Text is tokenised in pieces that end here, so that a control token
# written out in a message, once broken by it, stays text.
_BREAK = "\ufdd0"
# Put into a trial conversation, to see whether and where the template writes it out.
_PROBE = "wiltprobe"
_HELLO = Message(role="user", content="Hello")
_TOOL = Tool(
    name=_PROBE,
    description="Tests.",
    parameters={
        "type": "object",
        "properties": {"word": {"type": "string", "description": "Any."}},
    },
)
_CALL = ToolCall(id="a1b2c3d4e", name=_PROBE, arguments={"word": "wiltargument"})
_CALLING = Message(role="assistant", content="", tool_calls=[_CALL])
# A template's own code may fail in any of these ways.
_TEMPLATE_ERRORS = (TemplateError, TypeError)
_THINKING_OFF = {"enable_thinking": False}


class Template:
    """A tokenizer and its chat template, with the date fixed so that a run can be repeated."""

    def __init__(
        self, tokenizer: Any, name: str, today: date, options: Mapping[str, object] = _THINKING_OFF
    ) -> None:
        """Find out what the template accepts. `options` are its own variables."""
        if not tokenizer.chat_template:
            raise InputError(
                f"{name} has no chat template. Use its instruction-tuned version, or give one "
                "with --set target.chat_template=FILE."
            )
        self.tokenizer = tokenizer
        self._options = options
        self._date_macro = _fixed_date_macro(today)
        added_tokens = tokenizer.added_tokens_decoder
        self.special = {token_id for token_id, token in added_tokens.items() if token.special}
        controls = tokenizer.convert_ids_to_tokens(list(self.special))
        alternatives = "|".join(map(re.escape, sorted(controls, key=len, reverse=True)))
        # With no control tokens, the pattern must match nothing.
        self._controls = re.compile(alternatives or "(?!)")

        self._dialect = Dialect()
        if _PROBE not in self._try_render([_HELLO.replace(content=_PROBE)]):
            raise InputError(f"{name}'s chat template fails on, or drops, a user's message.")
        # None for a model that is not known to think.
        self.marks = self._find_marks()
        self._find_dialect()
        self.takes_system = self._dialect.takes_system
        self.takes_tools = _PROBE in self._try_render([_HELLO], [_TOOL])
        closed = self._encode(self._render([_HELLO], opened=False))
        opened = self._encode(self._render([_HELLO]))
        # How many tokens the template adds to open a reply.
        self._opening_length = max(0, len(opened) - len(closed))
        self.ends = self._find_ends()

    def encode(self, prompt: Prompt, rendered: list[int] | None = None) -> tuple[list[int], int]:
        """Return the prompt's ids, and how many of them come before the reply is opened.

        `rendered` is a server's answer to `as_request`, which then stands for our own rendering.
        """
        text = self.decode(rendered, special=True) if rendered else self._prompt_text(prompt)
        ids = rendered if rendered and _BREAK not in text else self._encode(text)
        before_opening = max(0, len(ids) - self._opening_length)
        thought = prompt.thought.ids if prompt.thought else self._encode(self._skip_thinking(text))
        return ids + thought + self.encode_text(prompt.prefill), before_opening

    def as_request(self, prompt: Prompt) -> dict[str, Any] | None:
        """Write a conversation as OpenAI's chat API takes it. None if that cannot hold it."""
        dialect = self._dialect
        if prompt.tools and dialect.tools_in_system:
            return None
        if dialect.calls == "object":
            dialect = replace(dialect, calls="json")
        request = {"messages": dialect.turns(prompt.messages)}
        if prompt.tools:
            request["tools"] = [as_schema(tool) for tool in prompt.tools]
        escaped: dict[str, Any] = self._escape_controls(request)
        return escaped

    def opened_thinking(self, prompt: Prompt) -> str | None:
        """Return the mark with which the template opens the reply's thinking.

        It is empty if the model may open the thinking itself, and None if it will not think.
        """
        return self._open_mark(self._prompt_text(prompt)) if self.marks else None

    def read(self, written: str, prompt: Prompt, salt: object) -> Parts:
        """Split what a model wrote after `prompt`, control tokens included, into its parts."""
        opened = self.opened_thinking(prompt) if prompt.thought else None
        split = thinking.split((opened or "") + written)
        shipped = getattr(self.tokenizer, "response_template", None)
        is_unfinished = split.reasoning is not None and not split.rest
        if shipped and prompt.thought and not is_unfinished:
            parts = read_by_response_template(
                shipped, self._prompt_text(prompt), written, prompt.tools, salt
            )
            if parts and (parts.calls or split.reasoning is None):
                return parts
        return read_reply(split, prompt.tools, salt)

    def reads_own_calls(self) -> bool:
        """Check that a tool call, as this template writes it, is parsed back into that call."""
        prompt = Prompt([_HELLO], tools=[_TOOL], thought=thinking.Thought())
        whole = self._try_render([_HELLO, _CALLING], [_TOOL], opened=False)
        start = len(commonprefix([whole, self._prompt_text(prompt)]))
        # Where the two part, the template may be half way through a mark.
        start = max(
            whole.rfind(">", 0, start), whole.rfind("]", 0, start), whole.rfind("\n", 0, start)
        )
        written = whole[start + 1 :]
        for end in self.tokenizer.convert_ids_to_tokens(list(self.ends)):
            written = written.partition(end)[0]
        readings = [
            read_reply(thinking.Split(None, written), [_TOOL], 0),
            self.read(written, prompt, 0),
        ]
        return any(call.arguments == _CALL.arguments for each in readings for call in each.calls)

    def closing(self) -> list[int]:
        """Return the ids that end a model's thinking and begin its answer."""
        assert self.marks
        return self._encode(f"\n{self.marks.closing}{self.marks.header}")

    def without_controls(self, text: str) -> str:
        return self._controls.sub("", text)

    def encode_text(self, text: str) -> list[int]:
        """Tokenise plain text. A control token that is spelled out in it stays text."""
        if not text:
            return []
        return self._encode(self._escape_controls(text))

    def decode(self, ids: Sequence[int], special: bool = False) -> str:
        """Turn ids into text, with control tokens only if `special`."""
        text: str = self.tokenizer.decode(
            list(ids), skip_special_tokens=not special, clean_up_tokenization_spaces=False
        )
        return text

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Return each token's text. A character split over tokens goes to the last of them."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        if backend is None:
            return [self.decode([token_id], special=True) for token_id in ids]
        stream = DecodeStream(skip_special_tokens=False)
        pieces = []
        for token_id in ids:
            try:
                pieces.append(stream.step(backend, token_id) or "")
            except Exception:  # The library has no narrower class.
                # A stray byte can change how the bytes before it decode.
                stream = DecodeStream(skip_special_tokens=False)
                pieces.append("\ufffd" + (stream.step(backend, token_id) or ""))
        return pieces

    def _prompt_text(self, prompt: Prompt) -> str:
        try:
            return self._render(prompt.messages, prompt.tools)
        except _TEMPLATE_ERRORS as error:
            raise Failed("engine", f"The chat template refused the conversation: {error}") from None

    def _open_mark(self, text: str) -> str | None:
        ending = text.rstrip()
        if not self.marks or ending.endswith(self.marks.closing):
            return None
        return self.marks.opening if ending.endswith(self.marks.opening) else ""

    def _skip_thinking(self, text: str) -> str:
        """Return the text to put after `text` so that the model goes straight to its answer."""
        opened = self._open_mark(text)
        if opened is None or not self.marks:
            return ""
        closing = self.marks.closing + self.marks.header
        if opened:
            return closing
        would_think = self._options.get("enable_thinking") or self.marks.channel
        return self.marks.opening + closing if would_think else ""

    def _try_render(
        self, messages: list[Message], tools: Sequence[Tool] = (), opened: bool = True
    ) -> str:
        """Render a conversation, or return an empty string if the template refuses it."""
        try:
            return self._render(messages, tools, opened)
        except _TEMPLATE_ERRORS:
            return ""

    def _find_dialect(self) -> None:
        system = Message(role="system", content=_PROBE)
        takes_system = _PROBE in self._try_render([system, _HELLO])
        takes_repeats = bool(self._try_render([_HELLO, _HELLO]))
        in_system = _PROBE not in self._try_render([_HELLO], [_TOOL])
        for form in CALL_FORMS:
            self._dialect = Dialect(takes_system, takes_repeats, form, tools_in_system=in_system)
            if _CALL.arguments["word"] in self._try_render(
                [_HELLO, _CALLING], [_TOOL], opened=False
            ):
                break
        with_both = _CALLING.replace(content="Well.", reasoning="Hmm.")
        takes_both = bool(self._try_render([_HELLO, with_both], [_TOOL], opened=False))
        thoughtful = _CALLING.replace(reasoning="wiltreasoning")
        has_field = "wiltreasoning" in self._try_render([_HELLO, thoughtful], [_TOOL], opened=False)
        # A control token in the content would stay text.
        is_control = self.marks and self._controls.search(self.marks.closing)
        inline = None if has_field or is_control else self.marks
        self._dialect = replace(self._dialect, takes_both=takes_both, inline=inline)

    def _find_marks(self) -> thinking.Marks | None:
        source = self.tokenizer.get_chat_template()
        added = self.tokenizer.get_added_vocab()
        for marks in thinking.KNOWN:
            if marks.opening in source or marks.opening in added:
                return marks
        return None

    def _find_ends(self) -> set[int]:
        """Find the ids that end a turn: the first control token after a reply, and the EOS."""
        text = self._render([_HELLO, Message(role="assistant", content=_PROBE)], opened=False)
        _, _, after_reply = text.rpartition(_PROBE)
        controls = [token_id for token_id in self._encode(after_reply) if token_id in self.special]
        ends = set(controls[:1])
        if self.tokenizer.eos_token_id is not None:
            ends.add(self.tokenizer.eos_token_id)
        return ends

    def _escape_controls(self, value: Any) -> Any:
        """Put a break in each control token that a JSON value's strings spell out."""
        if isinstance(value, str):
            return self._controls.sub(_insert_break, value)
        if isinstance(value, dict):
            return {
                self._escape_controls(key): self._escape_controls(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._escape_controls(item) for item in value]
        return value

    def _render(
        self, messages: list[Message], tools: Sequence[Tool] = (), opened: bool = True
    ) -> str:
        turns: list[Turn] = self._dialect.turns(messages, tools)
        schemas = [as_schema(tool) for tool in tools]
        own_template = self.tokenizer.get_chat_template(tools=schemas or None)
        text: str = self.tokenizer.apply_chat_template(
            self._escape_controls(turns),
            tools=self._escape_controls(schemas) or None,
            add_generation_prompt=opened,
            tokenize=False,
            chat_template=self._date_macro + own_template,
            **self._options,
        )
        return text

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for piece in text.split(_BREAK):
            # The template has written any BOS itself.
            ids += self.tokenizer.encode(piece, add_special_tokens=False)
        return ids


def _insert_break(control: re.Match[str]) -> str:
    token = control[0]
    return token[0] + _BREAK + token[1:]


def _fixed_date_macro(today: date) -> str:
    """Write a Jinja macro that replaces `strftime_now`, as a template takes no Python function."""
    filters = ""
    for letter in "aAbBdHIjmMpSyY":
        padded = today.strftime(f"%{letter}")
        unpadded = padded.removeprefix("0")
        filters += f" | replace('%{letter}', '{padded}') | replace('%-{letter}', '{unpadded}')"
    return "{% macro strftime_now(form) %}{{ form" + filters + " }}{% endmacro %}{{ '' }}"
