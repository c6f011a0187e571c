"""Runs many coroutines, a bounded number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from ..errors import Failed, Halted

T = TypeVar("T")


async def for_each(
    items: Iterable[T], work: Callable[[T], Awaitable[None]], limit: int, ahead: int | None = None
) -> None:
    """If one raises, the others are cancelled and its error is the one that comes out.

    The first `ahead` items go alone until one of them is done. In a full batch, all would end last.
    """
    queue = iter(items)
    one_is_done = asyncio.Event()

    async def worker(number: int) -> None:
        if ahead and number >= ahead:
            await one_is_done.wait()
        for item in queue:
            await work(item)
            one_is_done.set()
        one_is_done.set()

    workers = [asyncio.create_task(worker(number)) for number in range(limit)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.wait(workers)


async def try_each(
    items: Iterable[T],
    work: Callable[[T], Awaitable[None]],
    limit: int,
    advance: Callable[[float], None] | None = None,
) -> list[tuple[T, Failed]]:
    """As `for_each`, but an item that fails is returned and stops no other. A halt stops all."""
    failures = []

    async def attempt(item: T) -> None:
        try:
            await work(item)
        except Halted:
            raise
        except Failed as failure:
            failures.append((item, failure))
        if advance:
            advance(1)

    await for_each(items, attempt, limit)
    return failures
