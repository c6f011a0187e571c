"""A progress bar on a terminal, and lines elsewhere, as in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress
from rich.console import Console

from ..models.base import metered
from ..store.run import Store

_SECONDS_BETWEEN_LINES = 10
# Work in a batch ends together, so until this share is done it says little about the pace.
_PACE_KNOWN = 0.2

log = logging.getLogger(__name__)


@contextmanager
def progress_bar(stage: str, total: int | None = None) -> Iterator[Callable[[float], None]]:
    """Show a stage's progress. Yields a function that advances it."""
    console = Console(stderr=True)
    name_bar_and_percent = progress.Progress.get_default_columns()[:3]
    display = progress.Progress(
        *name_bar_and_percent,
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        disable=not (console.is_terminal or console.is_jupyter),
        redirect_stdout=False,
        speed_estimate_period=3600,
        transient=True,
    )
    task = display.add_task(stage, total=total)
    began = logged = time.monotonic()
    if display.disable and total != 0:
        log.info("%s: started", stage)

    def advance(amount: float) -> None:
        nonlocal logged
        display.advance(task, amount)
        now = time.monotonic()
        done = display.tasks[0].percentage / 100
        if display.disable and now - logged > _SECONDS_BETWEEN_LINES and 0 < done < 1:
            logged = now
            left = f", about {(now - began) * (1 / done - 1):.0f} s left"
            log.info("%s: %.0f%%%s", stage, 100 * done, left if done >= _PACE_KNOWN else "")

    with nullcontext() if display.disable else display:
        yield advance
    seconds = time.monotonic() - began
    if seconds > 1:
        log.info("%s: done in %.0f s", stage, seconds)


@contextmanager
def tracked(
    store: Store, stage: str, total: int | None = None
) -> Iterator[Callable[[float], None]]:
    """Show a stage's progress and store its cost, even if it fails."""
    with progress_bar(stage, total) as advance, metered() as costs:
        try:
            yield advance
        finally:
            store.spend(stage, costs)
