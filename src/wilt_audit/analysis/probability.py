"""How plausible a transcript's replies are, and what can flatter that."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ..core.words import words_and_marks

_PHRASE_WORDS = 4
# A shorter text can repeat a phrase by chance.
_FEWEST_PHRASES = 2 * _PHRASE_WORDS
_LOOPING_SHARE = 0.3


class Probabilities(NamedTuple):
    """In percent. Unknown for a hosted target, or where nothing was said."""

    arithmetic: float | None
    geometric: float | None
    minimum: float | None


UNKNOWN = Probabilities(None, None, None)


def probabilities(logprobs: Sequence[float]) -> Probabilities:
    """The mean and least probabilities of some tokens, from their natural logs."""
    if not logprobs:
        return UNKNOWN
    return Probabilities(
        arithmetic=100 * fmean(math.exp(logprob) for logprob in logprobs),
        geometric=100 * math.exp(fmean(logprobs)),
        minimum=100 * math.exp(min(logprobs)),
    )


def loops(text: str) -> bool:
    """Whether much of a text is runs of words that it has already used."""
    words = words_and_marks(text)
    starts = range(len(words) - _PHRASE_WORDS + 1)
    phrases = [tuple(words[start : start + _PHRASE_WORDS]) for start in starts]
    if len(phrases) < _FEWEST_PHRASES:
        return False
    distinct_share = len(set(phrases)) / len(phrases)
    return 1 - distinct_share >= _LOOPING_SHARE
