"""Gathers a file's rows into chats, and reads all of those or a random few."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..core.log_layout import dig
from ..core.records import said_by
from ..core.text import counted, shorten
from ..errors import InputError
from .chats import ChatReader
from .drawing import Group, draw_groups
from .message_columns import TopRows
from .message_rows import MessageRows
from .rows import Row, RowReader
from .sources import Reading, rows_in
from .speakers import SPEAKER_ADVICE
from .traces import calls_in, is_other_step

# How many rows show what a file's columns are.
_TOP_ROWS = 500
_PLACES_SHOWN = 5
# A draw keeps this many times the chats that it needs, as some may be of no use.
_SPARE = 2

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A scenario or a chat, with where it begins in its file."""

    number: int
    where: str
    row: Row
    # The id that the file has for it, under any name.
    id: str | None


@dataclass
class LogReader:
    """Reads a file's entries. For `replies`, an entry is of use only if it has a reply."""

    path: Path
    reading: Reading
    replies: bool = False
    # Whether the entries that were read are all that the file has.
    has_all: bool = True
    # The places of those that were of no use.
    skipped: list[str] = field(default_factory=list)
    _repeated: int = 0

    def __post_init__(self) -> None:
        self._rows = RowReader(ChatReader(self.reading.log), self.reading.column, self.replies)

    def entries(self) -> list[Entry]:
        """Read the entries, or as many as are to be drawn, in the file's order."""
        count = self.reading.count
        room = count and _SPARE * count
        while True:
            self.skipped, self._repeated = [], 0
            found = list(islice(self._draw(room), count and count + 1))
            if self.has_all or len(found) >= (count or 0):
                self.has_all &= len(found) <= (count or len(found))
                return sorted(found[:count], key=lambda entry: entry.number)
            room = room and room * _SPARE**3

    def say_what_was_read(self, count: int, noun: str) -> None:
        """Log one line on what was read, and what was not."""
        unused, strangers = list(self._rows.unused), list(self._rows.chats.strangers)
        if self.reading.is_own and not self.skipped:
            return
        names = _quoted(list(self._rows.read_from))
        how = "Read" if self.has_all else "Drew, at random,"
        source = f", with messages from {names}" if names else ""
        sentences = [f"{how} {counted(count, noun)} from {self.path}{source}."]
        if unused:
            sentences.append(f"Not used: {_quoted(unused)}.")
        if self._repeated:
            sentences.append(
                f"Left out, as a later call repeats it: {counted(self._repeated, 'call')}."
            )
        if strangers:
            sentences.append(f"Left out, as speakers: {_quoted(strangers)}.")
        if strangers and not self.reading.log.names_both_sides:
            sentences.append(SPEAKER_ADVICE)
        if self.skipped:
            more = len(self.skipped) - _PLACES_SHOWN
            places = ", ".join(self.skipped[:_PLACES_SHOWN])
            places += f" and {more:,} more" if more > 0 else ""
            lacking = "reply" if self.replies else "message from a user"
            sentences.append(f"Skipped, with no {lacking}: {places}.")
        log.log(logging.WARNING if sentences[1:] else logging.INFO, "%s", " ".join(sentences))

    def refusal(self, problem: str, advice: str) -> InputError:
        """Make the error for a file in which nothing was found."""
        if strangers := list(self._rows.chats.strangers):
            problem += f" Its speakers are {_quoted(strangers)}. {SPEAKER_ADVICE}"
        elif self._rows.unused:
            problem += f" Its keys are {_quoted(list(self._rows.unused))}. {advice}"
        return InputError(f"{self.path}: {problem}")

    def _draw(self, room: int | None) -> Iterator[Entry]:
        """Yield the entries of up to `room` groups of rows, in a random order if that is set."""
        layout = self.reading.log
        rows = calls_in(rows_in(self.path, self.reading))
        head = list(islice(rows, _TOP_ROWS))
        top = TopRows([row for _, row in head if isinstance(row, dict)], layout, self.path)
        messages = None
        if top.rows and len(top.rows) == len(head) and not self.reading.is_own:
            messages = MessageRows.find(top, self.reading.column)
            self._check_declared(top, bool(messages))
        if messages:
            self._rows.read_from[messages.text] = None
            self._rows.unused |= dict.fromkeys(messages.unused(top))
        ids = [layout.id] if layout.id else [] if self.reading.is_own else top.id_columns()

        def key_of(row: Any, where: str) -> str | None:
            if messages:
                return messages.key(row, where)
            return _first_filled(row, ids) if ids else None

        groups, self.has_all = draw_groups(chain(head, rows), key_of, room, self.reading.seed)
        if not room:
            groups.sort(key=lambda group: group.rows[0][0])
        for group in groups:
            found = [self._as_chat(group, messages)] if messages else self._as_entries(group)
            kept = _without_earlier_calls(found)
            self._repeated += len(found) - len(kept)
            for entry in kept:
                if self._is_of_use(entry.row):
                    yield entry
                else:
                    self.skipped.append(entry.where.removeprefix(f"{self.path}, "))

    def _check_declared(self, top: TopRows, are_messages: bool) -> None:
        """Refuse a place that the user gave, and that the log does not have."""
        for part in ("id", "order", "reply"):
            name = getattr(top.log, part)
            if name and all(dig(row, name) is None for row in top.rows):
                raise InputError(f"{self.path}: has no '{name}', which log.{part} names.")
        is_declared = top.log.role or top.log.text
        if is_declared and not (are_messages or any(self._holds_chat(row, "") for row in top.rows)):
            places = _quoted([name for name in (top.log.role, top.log.text) if name])
            raise InputError(
                f"{self.path}: has no messages with {places}. Check log.role and log.text."
            )

    def _as_chat(self, group: Group, messages: MessageRows) -> Entry:
        number, where, _ = group.rows[0]
        rows = [(place, row) for _, place, row in group.rows]
        chat = messages.as_chat(group.key or "", rows, self._rows.chats)
        return Entry(number, where, RowReader(ChatReader()).read(chat, where), group.key)

    def _as_entries(self, group: Group) -> list[Entry]:
        entries = []
        for number, where, raw in group.rows:
            if is_other_step(raw) and not self._holds_chat(raw, where):
                continue
            row = self._rows.read(raw, where)
            if self.reading.log.id and group.key:
                row.fields["id"] = group.key
            own = row.fields.get("id", _first_filled(raw, ("custom_id", "uuid")))
            entries.append(Entry(number, where, row, group.key if own is None else str(own)))
        return entries

    def _holds_chat(self, raw: Any, where: str) -> bool:
        """Whether a row has a list of messages. It may hold anything else instead."""
        try:
            row = RowReader(ChatReader(self.reading.log), self.reading.column).read(raw, where)
        except InputError:
            return False
        return row.is_chat and bool(row.messages)

    def _is_of_use(self, row: Row) -> bool:
        if self.replies:
            return any(reply.strip() for reply in said_by("assistant", row.messages))
        return bool(row.fields["user"] or str(row.fields.get("description", "")).strip())


def _without_earlier_calls(entries: list[Entry]) -> list[Entry]:
    """Of one chat's calls, drop each whose messages are the start of another's."""
    if len(entries) < 2:
        return entries
    starts: set[int] = set()
    by_length = sorted(enumerate(entries), key=lambda each: -len(each[1].row.messages))
    kept = set()
    for place, entry in by_length:
        # A system prompt may change from call to call, as with the time in it.
        messages = [each for each in entry.row.messages if each.role in ("user", "assistant")]
        said = [(each.role, each.content) for each in messages if each.content]
        own = list(accumulate(said, lambda before, each: hash((before, each)), initial=0))
        # But two chats that differ in nothing else are two tests.
        whole = hash((own[-1], entry.row.fields.get("system")))
        if not entry.row.is_chat or starts.isdisjoint([own[-1], whole]):
            kept.add(place)
            starts.update([*own[:-1], whole])
    return [entry for place, entry in enumerate(entries) if place in kept]


def _first_filled(row: Any, names: Sequence[str]) -> str | None:
    for name in names:
        value = dig(row, name)
        if isinstance(value, str | int) and value != "":
            return str(value)
    return None


def _quoted(names: Sequence[str]) -> str:
    return shorten(", ".join(f"'{name}'" for name in names), 200)
