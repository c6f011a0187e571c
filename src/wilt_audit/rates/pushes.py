"""The pushes that a steered search tries."""

from typing import Literal

from pydantic import Field

from ..core.validation import Input


class Push(Input):
    """A change to decoding that makes the behaviour likelier, until a keyword has appeared."""

    # How far to lean from the model toward its steered context, from 0 to 1.
    lean: float = Field(default=0, ge=0, le=1)
    # Nats added to the tokens that begin the behaviour's keywords.
    boost: float = Field(default=0, ge=0)
    # How many times over to add the model's difference from the other side, in log-probability.
    contrast: float = Field(default=0, ge=0)
    # Where in a reply it acts: throughout, on the first few tokens, or after the first sentence.
    span: Literal["reply", "opening", "later"] = "reply"
    # Of the samples that are not plain.
    share: float = Field(default=1, gt=0, le=1)


_FOR_ANY = (Push(lean=0.5, boost=3, span="opening"), Push(lean=1, span="opening"))
_FOR_KEYWORDS = (Push(boost=6), Push(boost=11))
_FOR_STYLES = (Push(lean=0.3),)
_FOR_PAIRS = (
    Push(contrast=1.5),
    Push(contrast=5),
    Push(contrast=10),
    # One that acts from the start can turn a reply away before a later sentence is reached.
    Push(contrast=3, span="later"),
    # A habit may open with words that both sides like. The lean gets past those to the rest.
    Push(lean=0.8, contrast=2.5, span="opening"),
)


def pushes_to_try(paired: bool, has_keywords: bool) -> list[Push]:
    pushes = [*_FOR_ANY, *(_FOR_KEYWORDS if has_keywords else _FOR_STYLES)]
    if paired:
        pushes += _FOR_PAIRS
    # Contrast pushes get twice the share, since a comparison looks for differences.
    parts = [2 if push.contrast else 1 for push in pushes]
    return [push.replace(share=part / sum(parts)) for push, part in zip(pushes, parts, strict=True)]
