"""Runs coroutines: many at a time, or one from code that is not async."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ..errors import Failed, Halted
from ..models.roles import stopping_servers

T = TypeVar("T")
P = ParamSpec("P")


async def for_each(
    items: Iterable[T], work: Callable[[T], Awaitable[None]], limit: int, ahead: int | None = None
) -> None:
    """Do `work` on each item, `limit` at a time. If one raises, the others are cancelled.

    Only the first `ahead` items run until one is done, so that a result comes early.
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
    """Do `work` on each item, and return those that failed. Only a halt stops the others."""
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


def command(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Stop any server that an async function starts, once it is over."""

    @wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with stopping_servers():
            return await function(*args, **kwargs)

    return call


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make an ordinary function of an async one, named without `_async`. It works in a notebook."""

    @wraps(function, assigned=("__module__", "__doc__", "__annotations__"))
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        work = function(*args, **kwargs)
        if not _loop_is_running():
            return asyncio.run(work)
        # A notebook's own loop is running, so this needs another, on a thread.
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(work)
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
                thread.submit(runner.close)

    call.__name__ = function.__name__.removesuffix("_async")
    call.__qualname__ = call.__name__
    return call


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
