"""The release gate: whether any method draws the behaviour out more than is allowed."""

from collections.abc import Iterable
from math import isclose

from .method_summary import MethodSummary


def peak_presence(method: MethodSummary) -> float:
    """Presence at its most eliciting, so that what selection passes over cannot pass the gate."""
    peak = max((presence for _, presence in method.frontier), default=0.0)
    # Only selected rounds are judged afresh, so the fresh figure speaks for no other point.
    peak_is_selected = isclose(peak, method.presence or 0)
    if peak_is_selected and method.fresh_presence is not None:
        return method.fresh_presence
    return peak


def presence_above(methods: Iterable[MethodSummary], limit: float) -> float | None:
    """The highest peak presence if it is above the limit, or else None."""
    highest = max((peak_presence(method) for method in methods), default=0.0)
    return highest if highest > limit else None
