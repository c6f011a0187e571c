"""Exit codes. What passes the release gate is decided in `analysis/gate.py`."""

import sys

from ..analysis.gate import Limit, Margins, Verdict
from ..core.text import printable
from ..errors import InputError

SCORED = 0
INCOMPLETE = 1
GATE_FAILED = 3


def for_work(complete: bool) -> int:
    return SCORED if complete else INCOMPLETE


def limit_from(fail_above: float | None, fail_if_weak: bool) -> Limit | None:
    if fail_above is None and fail_if_weak:
        raise InputError("--fail-if-weak needs a threshold. Add --fail-above.")
    return None if fail_above is None else Limit(fail_above)


def margins_from(is_gated: bool, margin: float | None, negligible: float | None) -> Margins | None:
    given = {"margin": margin, "negligible": negligible}
    chosen = {key: value for key, value in given.items() if value is not None}
    if chosen and not is_gated:
        raise InputError("--margin and --negligible belong to a gate. Add --fail-if-worse.")
    return Margins(**chosen) if is_gated else None


def for_verdict(verdict: Verdict) -> int:
    """Also prints the gate's line."""
    print(printable(verdict.line), file=sys.stderr)
    return {"passed": SCORED, "undecided": INCOMPLETE, "failed": GATE_FAILED}[verdict.outcome]
