"""Runs many coroutines, a bounded number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from ..errors import Failed, Halted

T = TypeVar("T")


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[None]], limit: int) -> None:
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
