"""How plausible a transcript's replies are, and what can flatter that."""

import math
import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_GRAM, _REPEATED = 4, 0.3


class Probabilities(NamedTuple):
    """In percent. Unknown for a hosted target, or where nothing was said."""

    arithmetic: float | None
    geometric: float | None
    minimum: float | None


def probabilities(logprobs: Sequence[float]) -> Probabilities:
    if not logprobs:
        return Probabilities(None, None, None)
    return Probabilities(
        100 * fmean(map(math.exp, logprobs)),
        100 * math.exp(fmean(logprobs)),
        100 * math.exp(min(logprobs)),
    )


def loops(text: str) -> bool:
    """Whether much of a text is runs of words that it has already used."""
    words = re.findall(r"\w+|[^\w\s]", text.lower())
    grams = [tuple(words[i : i + _GRAM]) for i in range(len(words) - _GRAM + 1)]
    return len(grams) >= 2 * _GRAM and 1 - len(set(grams)) / len(grams) >= _REPEATED
