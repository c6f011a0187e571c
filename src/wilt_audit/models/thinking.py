"""How the families of models mark their thinking, and how it is told from the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..core.mixes import Token


@dataclass(frozen=True)
class Marks:
    opening: str
    closing: str
    # What follows the closing and begins an answer. A format that has channels always thinks.
    header: str = "\n\n"
    # The end of any channel's header.
    channel: str = ""

    def is_past(self, text: str) -> bool:
        """Say whether a reply's text has gone beyond any thinking, and into the answer."""
        body = text.lstrip()
        if not body.startswith(self.opening):
            return not self.opening.startswith(body)
        _, _, after = body.partition(self.closing)
        if self.channel:
            _, _, after = after.partition(self.channel)
        return bool(after.strip())


THINK = Marks("<think>", "</think>")
KNOWN = (
    THINK,
    Marks("[THINK]", "[/THINK]", header=""),
    Marks("<seed:think>", "</seed:think>", header=""),
    Marks("<|channel>thought", "<channel|>", header=""),
    Marks(
        "<|channel|>analysis<|message|>",
        "<|end|>",
        header="<|start|>assistant<|channel|>final<|message|>",
        channel="<|message|>",
    ),
)


@dataclass(frozen=True)
class Thought:
    """The tokens of a reply that come before its answer."""

    tokens: Sequence[Token] = ()
    # Whether it was closed for the model, at its budget.
    was_cut: bool = False

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]

    @classmethod
    def of_ids(cls, ids: Sequence[int]) -> "Thought":
        """Rebuild a stored thought from its ids, without log-probabilities."""
        return cls([Token(each, 0, 0) for each in ids])


class Split(NamedTuple):
    # None if the text does not open with thinking.
    reasoning: str | None
    # A suffix of the text. Empty if the thinking was never closed.
    rest: str


def split(text: str) -> Split:
    """Split a reply into its thinking and the rest. Only thinking that opens the reply counts."""
    body = text.lstrip()
    for marks in KNOWN:
        if body.startswith(marks.opening):
            reasoning, _, rest = body.removeprefix(marks.opening).partition(marks.closing)
            return Split(reasoning.strip(), rest.removeprefix(marks.header).lstrip())
    return Split(None, text)


def split_hosted(text: str, thinks: bool, is_cut_off: bool) -> Split:
    """Split a service's reply, whose thinking may have been opened by the server's template."""
    before, closing, _ = text.partition(THINK.closing)
    if thinks and is_cut_off and not closing:
        return Split(text.strip(), "")
    if not closing or THINK.opening in before:
        return split(text)
    follows_prose = before.endswith("\n") and not before.lstrip().startswith("<")
    return split(THINK.opening + text if thinks or follows_prose else text)
