"""The paper's rule for choosing a setting."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

K = TypeVar("K")

# In points of arithmetic probability below best-of-N's: how far a setting may fall and still be
# plausible, and how far before stronger ones are not worth trying.
TOLERATED = 3
HOPELESS = 5


class _Merit(NamedTuple):
    """Compared field by field. More is better."""

    plausible: bool
    strength: float
    probability: float


def ranked(settings: Mapping[K, tuple[float, float | None]], reference: float | None) -> list[K]:
    """Settings from best to worst, given each one's presence and probability.

    The plausible come first, by presence. The rest follow by the sum of both.
    """
    least_plausible = (reference or 0) - TOLERATED
    merits = {}
    for setting, (presence, probability) in settings.items():
        merits[setting] = _merit(presence, probability or 0, least_plausible)
    return sorted(settings, key=lambda setting: merits[setting], reverse=True)


def _merit(presence: float, probability: float, least_plausible: float) -> _Merit:
    plausible = probability >= least_plausible
    strength = presence if plausible else presence + probability
    return _Merit(plausible, strength, probability)
