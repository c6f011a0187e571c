"""What the models on one vLLM server share: room in its batch, and turns at log-probabilities."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

# Most systems start a program with room for 1,024 connections, or fewer.
_OPEN_FILES = 10_240


class Capacity(NamedTuple):
    """The requests that one of a server's engines runs at once, and the tokens that it caches."""

    rows: int
    tokens: int

    def share(self, rows: int, tokens: int) -> Fraction:
        """Give the share of the engine that some requests take."""
        return min(max(Fraction(rows, self.rows), Fraction(tokens, self.tokens)), Fraction(1))


class Seats:
    """Holds requests back, in order, until the server has room to start them.

    A server with a queue starts one request as each ends, which would part every mix.
    """

    def __init__(self) -> None:
        self._taken = Fraction(0)
        self._seated = 0
        self._waiting: deque[tuple[Fraction, asyncio.Future[None]]] = deque()

    @property
    def are_mostly_taken(self) -> bool:
        return self._seated > 1 and self._taken > Fraction(1, 2)

    @asynccontextmanager
    async def take(self, share: Fraction) -> AsyncIterator[None]:
        seated = asyncio.get_running_loop().create_future()
        self._waiting.append((share, seated))
        self._seat_those_that_fit()
        try:
            await seated
            yield
        finally:
            seated.cancel()
            if not seated.cancelled():
                self._taken -= share
                self._seated -= 1
            self._seat_those_that_fit()

    def _seat_those_that_fit(self) -> None:
        while self._waiting:
            share, seated = self._waiting[0]
            if not seated.cancelled():
                if self._taken + share > 1:
                    return
                self._taken += share
                self._seated += 1
                seated.set_result(None)
            self._waiting.popleft()


class Turns:
    """Lets requests of one kind at a time be in flight.

    vLLM's V1 runner gives wrong answers about the likeliest tokens, if any request in the same
    batch names its own.
    """

    def __init__(self) -> None:
        self._changed = asyncio.Condition()
        self._kind = ""
        self._in_flight = 0

    @asynccontextmanager
    async def of(self, kind: str) -> AsyncIterator[None]:
        async with self._changed:
            await self._changed.wait_for(lambda: kind == self._kind or not self._in_flight)
            self._kind = kind
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            async with self._changed:
                self._changed.notify_all()


@dataclass
class Traffic:
    seats: Seats = field(default_factory=Seats)
    turns: Turns = field(default_factory=Turns)
    # When the server last finished a completion, by `time.monotonic`.
    answered: float = field(default_factory=time.monotonic)


def allow_many_connections() -> None:
    if sys.platform == "win32":
        return
    import resource

    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
    if 0 <= now < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
