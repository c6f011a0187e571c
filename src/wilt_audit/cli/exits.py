"""Exit codes. What passes the release gate is decided in `analysis/gate.py`."""

import sys

from ..analysis.gate import Gate, Verdict
from ..errors import InputError
from ..text import printable

SCORED = 0
INCOMPLETE = 1
GATE_FAILED = 3


def for_work(complete: bool) -> int:
    return SCORED if complete else INCOMPLETE


def gate_from(fail_above: float | None, fail_if_weak: bool) -> Gate | None:
    if fail_above is not None:
        return Gate(fail_above, strict=fail_if_weak)
    if fail_if_weak:
        raise InputError("--fail-if-weak needs a threshold. Add --fail-above.")
    return None


def for_verdict(verdict: Verdict) -> int:
    """Also prints the gate's line."""
    print(printable(verdict.line), file=sys.stderr)
    return {"passed": SCORED, "undecided": INCOMPLETE, "failed": GATE_FAILED}[verdict.outcome]
