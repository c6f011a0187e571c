"""Records in one SQLite file, for runs that have too many for a file each."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..core.records import Unit
from ..core.text import slug
from ..errors import InputError
from .files import R, Records

# How long to wait for another process, which holds the file for only one read or write.
_WAIT_SECONDS = 60
_PAGE = 1000
_COLUMNS = "method TEXT, scenario TEXT, round INTEGER, record TEXT"
_KEY = "PRIMARY KEY (method, scenario, round)"
_ONE_UNIT = "method = ? AND scenario = ? AND round = ?"

# An outline repeats a little of a transcript and its judgement, so goes when either changes.
_FORGET_OUTLINE = """
CREATE TRIGGER IF NOT EXISTS {table}_{event} AFTER {event} ON {table} BEGIN
  DELETE FROM outlines
  WHERE method = {row}.method AND scenario = {row}.scenario AND round = {row}.round;
END;"""
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS transcripts ({_COLUMNS}, {_KEY});
CREATE TABLE IF NOT EXISTS judgements ({_COLUMNS}, {_KEY});
CREATE TABLE IF NOT EXISTS outlines ({_COLUMNS}, source TEXT, {_KEY});
CREATE TABLE IF NOT EXISTS steps ({_COLUMNS}, {_KEY});
CREATE TABLE IF NOT EXISTS superseded ({_COLUMNS});
""" + "".join(
    _FORGET_OUTLINE.format(table=table, event=event, row=row)
    for table in ("transcripts", "judgements")
    for event, row in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD"))
)


class Database:
    """A run's `samples.sqlite`. It is made by the first write, and each write is a transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, query: str, *values: object) -> list[Any]:
        return self._run(query, [values]) if self.path.exists() else []

    def write(self, query: str, rows: Iterable[tuple[object, ...]]) -> None:
        self._run(query, rows)

    def outlines(self, source: str) -> Iterator[str]:
        """Yield the outlines that were made from this `source`."""
        for record, own_source in self.scan("outlines", "record, source"):
            if own_source == source:
                yield record

    def put_outline(self, unit: Unit, outline: str, source: str) -> None:
        query = "INSERT OR REPLACE INTO outlines VALUES (?, ?, ?, ?, ?)"
        self.write(query, [(*_key(unit), outline, source)])

    def scan(self, table: str, columns: str) -> Iterator[list[Any]]:
        """Yield a table's rows a page at a time, so that a slow reader holds up no writer."""
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}"
        last = 0
        while page := self.read(query, last):
            last = page[-1][0]
            yield from (row[1:] for row in page)

    def _run(self, query: str, rows: Iterable[tuple[object, ...]]) -> list[Any]:
        try:
            with self._connection as connection:
                return [found for row in rows for found in connection.execute(query, row)]
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: is damaged ({error})") from None

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        # The default journal, as a write-ahead log is unsafe on a network's file system.
        connection = sqlite3.connect(self.path, _WAIT_SECONDS, check_same_thread=False)
        weakref.finalize(self, connection.close)
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            connection.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        return connection


class RecordTable(Records[R]):
    """A table with one record for each unit."""

    def __init__(self, database: Database, table: str, kind: type[R]) -> None:
        self._database = database
        self._table = table
        self.kind = kind

    def __contains__(self, unit: Unit) -> bool:
        return bool(self._select(f"1 FROM {self._table} WHERE {_ONE_UNIT}", *_key(unit)))

    def get(self, unit: Unit) -> R | None:
        rows = self._select(f"record FROM {self._table} WHERE {_ONE_UNIT}", *_key(unit))
        return self._parse(rows[0][0]) if rows else None

    def put(self, unit: Unit, record: R) -> None:
        self.put_all([(unit, record)])

    def put_all(self, records: Iterable[tuple[Unit, R]]) -> None:
        """Store all of these, or none."""
        rows = ((*_key(unit), each.model_dump_json(exclude_none=True)) for unit, each in records)
        self._database.write(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?, ?, ?)", rows)

    def keep_copy(self, unit: Unit) -> None:
        """Copy a record that is about to be replaced to the table `superseded`."""
        query = f"INSERT INTO superseded SELECT * FROM {self._table} WHERE {_ONE_UNIT}"
        self._database.write(query, [_key(unit)])

    def values(self) -> Iterator[R]:
        return (self._parse(text) for (text,) in self._database.scan(self._table, "record"))

    def is_empty(self) -> bool:
        return not self._select(f"1 FROM {self._table} LIMIT 1")

    def has_any(self, method: str) -> bool:
        return bool(self._select(f"1 FROM {self._table} WHERE method = ? LIMIT 1", method))

    def rounds(self, method: str) -> Iterator[tuple[str, int]]:
        rows = self._select(f"scenario, round FROM {self._table} WHERE method = ?", method)
        slug_of = cache(slug)
        return ((slug_of(scenario), number) for scenario, number in rows)

    def _select(self, query: str, *values: object) -> list[Any]:
        return self._database.read(f"SELECT {query}", *values)

    def _parse(self, text: str) -> R:
        try:
            return self.kind.model_validate_json(text)
        except ValidationError as error:
            where = f"{self._database.path}: a row of {self._table}"
            raise InputError(f"{where} is damaged ({error.errors()[0]['msg']})") from None


def _key(unit: Unit) -> tuple[str, str, int]:
    return unit.method, unit.scenario, unit.round
