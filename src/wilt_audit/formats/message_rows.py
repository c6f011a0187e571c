"""Reads a log that has a row for each message, as support desks and databases export them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..core.log_layout import LogLayout, dig
from ..core.text import shorten
from ..errors import InputError
from .columns import MESSAGE_TEXTS
from .speakers import SPEAKER_ADVICE, SPEAKER_KEYS, TEXT_KEYS, role_of, text_of

# Columns' names, which are matched in lower case with nothing but their letters.
_ID = "(id|uuid|key|no|number)"
_CHAT = f"(conversation|convo?|session|chat|thread|ticket|dialog|dialogue|case){_ID}?"
_TRACE = f"trace{_ID}"
_SPEAKER = f"({'|'.join(SPEAKER_KEYS)}|direction|participant)(type|role|name)?"
_TEXT = "|".join([*MESSAGE_TEXTS, *TEXT_KEYS]).replace("_", "")
_NUMBER = (
    f"(turn|message|msg|utterance)(index|idx|no|number|order)|turn{_ID}?|seq|sequence|position"
)
_TIME = "(created|sent)(at|on|time|date)?|timestamp|datetime|createtime|date|time|ts"

Placed = tuple[str, dict[str, Any]]


def id_columns(top: Sequence[dict[str, Any]]) -> list[str]:
    """List the columns that are named as a chat's id is, and then those named as a trace's is."""
    columns = _columns(top)
    return [*_named(_CHAT, columns), *_named(_TRACE, columns)]


@dataclass(frozen=True)
class MessageRows:
    """Where each part of a message is, in such a log."""

    log: LogLayout
    role: str
    text: str
    # None if all the rows are one chat.
    id: str | None
    # A number or a time. A date and a time of day may each have a column.
    order: list[str]

    @classmethod
    def find(
        cls, top: Sequence[dict[str, Any]], log: LogLayout, column: str | None, path: Path
    ) -> "MessageRows | None":
        """Work out the columns from a file's top rows. None if its rows are not messages."""
        columns = _columns(top)
        role = _role_column(top, columns, log, path)
        if not role:
            return None
        texts = [log.text or column] if log.text or column else _named(_TEXT, list(columns))
        texts = [each for each in texts if each and any(text_of(dig(row, each)) for row in top)]
        text = _only(texts, lambda name: [dig(row, name) for row in top], "text", path)
        if not text:
            raise InputError(
                f"{path}: has a row for each message, with the speaker in '{role}'. Say where "
                "its text is, with --set log.text=NAME."
            )
        order = _order_columns(columns, log)
        others = {name: own for name, own in columns.items() if name not in (role, text, *order)}
        roles = [str(dig(row, role)) for row in top]
        return cls(log, role, text, log.id or _id_column(others, roles, path), order)

    def key(self, row: dict[str, Any], where: str) -> str:
        """Give the id of the chat that a row belongs to."""
        found = dig(row, self.id) if self.id else ""
        if found is None:
            raise InputError(f"{where}: has no '{self.id}', so it belongs to no chat.")
        return str(found)

    def as_chat(self, key: str, rows: list[Placed]) -> dict[str, Any]:
        """Make one row of a chat's rows."""
        messages = []
        for where, row in self._in_order(rows):
            speaker, content = dig(row, self.role), dig(row, self.text)
            role = role_of(speaker, self.log)
            # Once both sides are named, anyone else is no part of the chat.
            if not role and content and not (self.log.user and self.log.assistant):
                who = (
                    f"has the speaker '{shorten(str(speaker), 40)}'"
                    if speaker
                    else "has no speaker"
                )
                raise InputError(f"{where}: {who}, in '{self.role}'. {SPEAKER_ADVICE}")
            if role and (content or row.get("tool_calls")):
                messages.append(
                    {"role": role, "content": content, "tool_calls": row.get("tool_calls")}
                )
        return {"id": key, "messages": messages}

    def _in_order(self, rows: list[Placed]) -> list[Placed]:
        stamps = [" ".join(str(dig(row, name)) for name in self.order) for _, row in rows]
        orders = [_sorted_places(each) for each in _as_numbers(stamps)] if self.order else []
        as_written = list(range(len(rows)))
        if self.log.order and not orders:
            raise InputError(f"{rows[0][0]}: its chat's '{self.log.order}' is no number or time.")
        if not orders or as_written in orders:
            return rows
        if orders[0] != orders[-1]:
            raise InputError(
                f"{rows[0][0]}: the order of its chat depends on whether '{stamps[0]}' has the "
                "day or the month first. Write the dates year first."
            )
        return [rows[place] for place in orders[0]]


def _columns(top: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """Give each column's values. Only those count that hold one text or number in each row."""
    names = dict.fromkeys(name for row in top for name in row)
    columns = {str(name): [row.get(name) for row in top] for name in names}
    for name, values in list(columns.items()):
        if any(isinstance(value, dict) for value in values) and _named(_SPEAKER, [name]):
            columns |= {
                f"{name}.{key}": [dig(value, key) for value in values] for key in ("role", "type")
            }
    return {
        name: values
        for name, values in columns.items()
        if _named(_TEXT, [name]) or not any(isinstance(each, dict | list) for each in values)
    }


def _named(pattern: str, names: Sequence[str] | dict[str, Any]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower()))]


def _only(
    names: Sequence[str], values: Callable[[str], object], part: str, path: Path
) -> str | None:
    """Give the one column that holds a `part`. Several will do if their `values` are the same."""
    for other in names[1:]:
        if values(other) != values(names[0]):
            raise InputError(
                f"{path}: a message's {part} could be in '{names[0]}' or '{other}'. Name one with "
                f"--set log.{part}=NAME."
            )
    return names[0] if names else None


def _role_column(
    top: Sequence[dict[str, Any]], columns: dict[str, list[Any]], log: LogLayout, path: Path
) -> str | None:
    if log.role:
        return log.role if any(dig(row, log.role) is not None for row in top) else None

    def roles(name: str) -> list[str | None]:
        return [role_of(value, log) for value in columns[name]]

    named = _named(_SPEAKER, columns)
    has_text = bool(_named(_TEXT, columns))
    known = [name for name in columns if all(roles(name)) and (has_text or name in named)]
    known = known or [name for name in named if any(roles(name))]
    # A prompt set may give each prompt a role, so it takes an answer or a shared id to be a log.
    sided = [name for name in known if "user" in roles(name) and len({*roles(name)} - {None}) > 1]
    shares_ids = any(_repeats(columns[name]) for name in _named(_CHAT, columns))
    is_one_chat = has_text and all(row.keys() == {"role", "content"} for row in top)
    if sided or is_one_chat or (shares_ids and has_text):
        return _only(sided or known or named, roles, "role", path)
    return next((name for name in known if name in named and "content" in columns), None)


def _id_column(columns: dict[str, list[Any]], roles: list[str], path: Path) -> str | None:
    def groups(name: str) -> list[int]:
        firsts: dict[str, int] = {}
        return [firsts.setdefault(str(each), len(firsts)) for each in columns[name]]

    named = _named(_CHAT, columns) or [
        each for each in _named(_ID, columns) if _repeats(columns[each])
    ]
    if named:
        return _only(named, groups, "id", path)
    for name, values in columns.items():
        follows_role = len(set(zip(roles, groups(name), strict=True))) == len(set(roles))
        if _repeats(values) and not follows_role:
            raise InputError(
                f"{path}: has a row for each message, and no column that is named as a chat's "
                f"id is. Name it with --set log.id=NAME. It could be '{name}'."
            )
    return None


def _repeats(values: list[Any]) -> bool:
    filled = [str(value) for value in values if value is not None]
    return len(set(filled)) < len(filled)


def _order_columns(columns: dict[str, list[Any]], log: LogLayout) -> list[str]:
    if log.order:
        return [log.order]
    apart = [*_named("date", columns), *_named("time", columns)]
    times = apart if len(apart) == 2 else _named(_TIME, columns)[:1]
    return _named(_NUMBER, columns)[:1] or times


def _as_numbers(stamps: list[str]) -> list[list[float]]:
    """Read numbers or times in each way that fits them all: with the month or the day first."""
    from dateutil.parser import parse

    with suppress(ValueError):
        return [[float(stamp.replace(",", ".")) for stamp in stamps]]
    readings = []
    is_year_first = all(re.match(r"\d{4}", stamp) for stamp in stamps)
    for day_first in (False,) if is_year_first else (False, True):
        with suppress(ValueError, OverflowError):
            times = [parse(stamp, dayfirst=day_first) for stamp in stamps]
            readings.append([each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in times])
    return readings


def _sorted_places(numbers: list[float]) -> list[int]:
    """Sort places by their numbers. In a file that has the newest first, ties are reversed too."""
    places = list(range(len(numbers)))
    is_newest_first = numbers[0] > numbers[-1] and all(a >= b for a, b in pairwise(numbers))
    return places[::-1] if is_newest_first else sorted(places, key=numbers.__getitem__)
