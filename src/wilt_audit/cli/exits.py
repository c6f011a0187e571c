"""Turns flags into a gate, and a result into an exit code. `gates.py` decides what passes."""

import sys
from typing import Any, NoReturn

from typer import Exit

from ..core.text import printable
from ..errors import InputError
from ..gates import Gate, Limit, Margins, verdict_on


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


def exit_on(result: Any, gate: Gate | None = None, strict: bool = False) -> NoReturn:
    """Print any gate's line and exit by its verdict, or else by whether the run is complete."""
    if not gate:
        raise Exit(0 if result.complete else 1)
    verdict = verdict_on(gate, result, strict)
    print(printable(verdict.line), file=sys.stderr)
    raise Exit({"passed": 0, "undecided": 1, "failed": 3}[verdict.outcome])
