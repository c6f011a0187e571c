"""Turns a result into an exit code. `gates.py` decides what passes."""

import sys
from typing import NoReturn

from typer import Exit

from ..checks.result import Check
from ..core.text import printable
from ..errors import InputError
from ..gates import Verdict


def check_strict(fail_if_weak: bool, is_gated: bool) -> None:
    if fail_if_weak and not is_gated:
        raise InputError("--fail-if-weak needs a threshold. Add --fail-above.")


def exit_on(verdict: Verdict | None, complete: bool) -> NoReturn:
    """Print any gate's line and exit by its verdict, or else by whether the run is complete."""
    if not verdict:
        raise Exit(0 if complete else 1)
    print(printable(verdict.line), file=sys.stderr)
    raise Exit({"passed": 0, "undecided": 1, "failed": 3}[verdict.outcome])


def exit_on_check(check: Check) -> NoReturn:
    for name, verdict in check.verdicts.items() if check.is_set else ():
        print(printable(f"{name}. {verdict.line}"), file=sys.stderr)
    exit_on(check.verdict, check.complete)
