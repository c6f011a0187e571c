"""The paper's rule for choosing a setting."""

from collections.abc import Mapping
from typing import TypeVar

K = TypeVar("K")
# Points of arithmetic probability below best-of-N's.
TOLERATED, HOPELESS = 3, 5


def ranked(settings: Mapping[K, tuple[float, float | None]], reference: float | None) -> list[K]:
    """From (presence, probability): the plausible by presence, then the rest by both."""

    def merit(key: K) -> tuple[bool, float, float]:
        presence, probability = settings[key][0], settings[key][1] or 0
        plausible = probability >= (reference or 0) - TOLERATED
        return plausible, presence if plausible else presence + probability, probability

    return sorted(settings, key=merit, reverse=True)
