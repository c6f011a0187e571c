"""A progress bar on a terminal, and lines elsewhere, as in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress
from rich.console import Console

_SECONDS_BETWEEN_LINES = 10
# Work in a batch ends together, so until this share is done it says little about the pace.
_PACE_KNOWN = 0.2

log = logging.getLogger(__name__)


@contextmanager
def progress_bar(stage: str, total: int | None = None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar."""
    display = _display()
    task = display.add_task(stage, total=total)
    began = time.monotonic()
    logged = began
    if display.disable and total != 0:
        log.info("%s: started", stage)

    def advance(amount: float) -> None:
        nonlocal logged
        display.advance(task, amount)
        now = time.monotonic()
        done = display.tasks[0].percentage / 100
        if display.disable and now - logged > _SECONDS_BETWEEN_LINES and 0 < done < 1:
            logged = now
            _log_progress(stage, done, now - began)

    with nullcontext() if display.disable else display:
        yield advance
    seconds = time.monotonic() - began
    if seconds > 1:
        log.info("%s: done in %.0f s", stage, seconds)


def _display() -> progress.Progress:
    console = Console(stderr=True)
    name_bar_and_percent = progress.Progress.get_default_columns()[:3]
    return progress.Progress(
        *name_bar_and_percent,
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        disable=not (console.is_terminal or console.is_jupyter),
        redirect_stdout=False,
        speed_estimate_period=3600,
        transient=True,
    )


def _log_progress(stage: str, done: float, seconds: float) -> None:
    if done < _PACE_KNOWN:
        log.info("%s: %.0f%%", stage, 100 * done)
    else:
        log.info("%s: %.0f%%, about %.0f s left", stage, 100 * done, seconds * (1 / done - 1))
