"""Runs many coroutines, a bounded number at a time, behind a progress bar."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")
_LOG_EVERY = 30

log = logging.getLogger(__name__)


async def each(items: Iterable[T], work: Callable[[T], Awaitable[None]], limit: int) -> None:
    """If one raises, the others are cancelled and its error is the one that comes out."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    workers = [asyncio.create_task(worker()) for _ in range(limit)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.wait(workers)


@contextmanager
def bar(stage: str, total: int | None = None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. Off a terminal, progress is an occasional line."""
    console = Console(stderr=True)
    columns = progress.Progress.get_default_columns()[:3]
    display = progress.Progress(
        *columns,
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

    def advance(amount: float) -> None:
        nonlocal logged
        display.advance(task, amount)
        now, done = time.monotonic(), display.tasks[0].percentage / 100
        if display.disable and now - logged > _LOG_EVERY and 0 < done < 1:
            logged = now
            # Work in a batch ends together, so the first few units say little about the pace.
            left = f", about {(now - began) * (1 / done - 1):.0f} s left" if done >= 0.2 else ""
            log.info("%s: %.0f%%%s", stage, 100 * done, left)

    if display.disable:
        yield advance
    else:
        with display:
            yield advance
    if (seconds := time.monotonic() - began) > 1:
        log.info("%s: done in %.0f s", stage, seconds)
