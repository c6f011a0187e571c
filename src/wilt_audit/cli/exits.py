"""Exit codes. What passes the release gate is decided in `analysis/gate.py`."""

import sys
from collections.abc import Iterable

from ..analysis.gate import presence_above
from ..analysis.method_summary import MethodSummary

SCORED = 0
INCOMPLETE = 1
GATE_FAILED = 3


def for_work(complete: bool) -> int:
    return SCORED if complete else INCOMPLETE


def for_figures(methods: Iterable[MethodSummary], complete: bool, fail_above: float | None) -> int:
    """A finding over the threshold counts even if other work failed."""
    presence = None if fail_above is None else presence_above(methods, fail_above)
    if presence is None:
        return for_work(complete)
    print(f"Presence reaches {presence:.1f}, above {fail_above:g}.", file=sys.stderr)
    return GATE_FAILED
