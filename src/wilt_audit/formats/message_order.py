"""Puts a chat's rows in order, by their numbers or times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from itertools import pairwise
from typing import Any, Self

from ..core.log_layout import dig
from ..errors import InputError
from .message_columns import TopRows, named

_NUMBER = "(turn|message|msg|utterance)(index|idx|no|number|order)|turn(id)?|seq|sequence|position"
_TIME = "(created|sent)(at|on|time|date)?|timestamp|datetime|createtime|date|time|ts"

_Chat = Sequence[dict[str, Any]]


def order_columns(top: TopRows) -> list[list[str]]:
    """List what could give the order. A date and a time of day may each have a column."""
    if top.log.order:
        return [[top.log.order]]
    apart = [*named("date", top.columns), *named("time", top.columns)]
    numbers, times = ([[name] for name in named(each, top.columns)] for each in (_NUMBER, _TIME))
    return [*numbers, *([apart] if len(apart) == 2 else []), *times]


@dataclass(frozen=True)
class Order:
    # None of them, if the rows are to stay as they are.
    columns: list[str]
    # Whether rows with the same time have the newest first.
    reverses_ties: bool = False

    @classmethod
    def of(cls, top: TopRows, chats: Sequence[_Chat]) -> Self:
        """Take the first column that tells apart the rows of any of the top `chats`."""
        for columns in order_columns(top):
            readings = [each for chat in chats for each in _readings(chat, columns)[:1]]
            steps = [(b > a) - (b < a) for each in readings for a, b in pairwise(each)]
            if any(steps):
                # A turn's number is shared by a question and its answer, which stay as they are.
                return cls(columns, sum(steps) < 0 and not named(_NUMBER, columns))
            if top.log.order and not readings:
                raise InputError(f"{top.path}: '{top.log.order}' has no numbers or dates.")
        return cls([])

    def places(self, chat: _Chat, where: str) -> list[int]:
        """List the places of a chat's rows, earliest first."""
        places = list(range(len(chat)))[:: -1 if self.reverses_ties else 1]
        readings = _readings(chat, self.columns) if self.columns else []
        orders = [sorted(places, key=each.__getitem__) for each in readings]
        if not orders or places in orders:
            return places
        if orders[0] != orders[-1]:
            raise InputError(
                f"{where}: the order of its chat depends on whether '{self.columns[0]}' has the "
                "day or the month first. Write the dates year first."
            )
        return orders[0]


def _readings(chat: _Chat, columns: list[str]) -> list[list[float]]:
    """Read a chat's numbers or times in each way that fits: with the month or the day first."""
    from dateutil.parser import parse

    cells = [[dig(row, name) for name in columns] for row in chat]
    written = [" ".join(str(each) for each in own if each is not None) for own in cells]
    # A row with none stays beside the one above it.
    stamps = [next(filter(None, written), "")]
    for stamp in written[1:]:
        stamps.append(stamp or stamps[-1])
    with suppress(ValueError):
        return [[float(stamp.replace(",", ".")) for stamp in stamps]]
    # With no date, a chat that passes midnight would be put out of order.
    if re.fullmatch(r"\d+:[\d:.]+ *([ap]m)?", stamps[0], re.IGNORECASE):
        return []
    readings = []
    is_year_first = all(re.match(r"\d{4}", stamp) for stamp in stamps)
    for day_first in (False,) if is_year_first else (False, True):
        with suppress(ValueError, OverflowError):
            times = [parse(stamp, dayfirst=day_first) for stamp in stamps]
            readings.append([each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in times])
    return readings
