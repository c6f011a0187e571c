"""Records on disk: written whole or not at all, by one process at a time."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import yaml
from pydantic import ValidationError

from ..core.behaviour import Behaviour
from ..core.records import Derived, Scenario, Unit
from ..core.text import slug
from ..core.validation import Record
from ..errors import InputError

R = TypeVar("R", bound=Record)
D = TypeVar("D", bound=Derived)


@contextmanager
def writing(path: Path, mode: str = "w", encoding: str | None = "utf-8") -> Iterator[IO[Any]]:
    """Open a file that appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    newline = "" if encoding else None
    try:
        with partial.open(mode, encoding=encoding, newline=newline) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_through(
    path: Path, mode: str = "w", encoding: str | None = "utf-8"
) -> Iterator[IO[Any]]:
    """Open a path that a user names. A file appears whole, and a link or pipe is kept."""
    is_plain_file = path.is_file() and path.stat().st_nlink == 1
    if not path.is_symlink() and (is_plain_file or not path.exists()):
        with writing(path, mode, encoding) as file:
            yield file
    else:
        with path.open(mode, encoding=encoding, newline="" if encoding else None) as file:
            yield file


def write(path: Path, record: Record, indent: int | None = None) -> None:
    with writing(path) as file:
        file.write(record.model_dump_json(indent=indent, exclude_none=True) + "\n")


def write_scenarios(path: Path, scenarios: Iterable[Scenario]) -> None:
    with writing(path) as file:
        for scenario in scenarios:
            file.write(scenario.model_dump_json(exclude_defaults=True) + "\n")


def write_behaviour(path: Path, behaviour: Behaviour, header: str = "") -> None:
    """Write a behaviour as YAML, for a person to edit."""
    fields = behaviour.model_dump(exclude_defaults=True)
    with writing(path) as file:
        file.write(header)
        yaml.safe_dump(fields, file, sort_keys=False, allow_unicode=True, width=100)


def read(path: Path, kind: type[R]) -> R | None:
    """The record in a file, or None if there is no such file."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"{path}: is damaged ({problem}). Delete it to redo that work.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder and hold it, or say which process already does."""
    import socket

    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder ({error.strerror})") from None
    lock = FileLock(folder / ".lock")
    holder = folder / ".holder"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        who = holder.read_text() if holder.exists() else "another process"
        raise InputError(f"{folder} is in use by {who}.") from None
    try:
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


class Records(ABC, Generic[R]):
    """One record for each unit."""

    @abstractmethod
    def __contains__(self, unit: Unit) -> bool: ...

    @abstractmethod
    def get(self, unit: Unit) -> R | None: ...

    @abstractmethod
    def put(self, unit: Unit, record: R) -> None: ...

    @abstractmethod
    def values(self) -> Iterator[R]: ...

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def has_any(self, method: str) -> bool: ...

    @abstractmethod
    def rounds(self, method: str) -> Iterator[tuple[str, int]]:
        """Yield the scenario's slug and the round, for each of a method's records."""


class RecordFolder(Records[R]):
    """A folder with a file for each unit."""

    def __init__(self, folder: Path, kind: type[R]) -> None:
        self.folder = folder
        self.kind = kind

    def __contains__(self, unit: Unit) -> bool:
        return self.path(unit).exists()

    def get(self, unit: Unit) -> R | None:
        return read(self.path(unit), self.kind)

    def put(self, unit: Unit, record: R) -> None:
        write(self.path(unit), record)

    def discard(self, unit: Unit) -> None:
        self.path(unit).unlink(missing_ok=True)

    def items(self) -> Iterator[tuple[Path, R]]:
        for path in sorted(self.folder.glob("*/*.json")):
            record = read(path, self.kind)
            if record:
                yield path, record

    def values(self) -> Iterator[R]:
        return (record for _, record in self.items())

    def is_empty(self) -> bool:
        return not any(self.folder.glob("*/*.json"))

    def has_any(self, method: str) -> bool:
        return any(self.rounds(method))

    def rounds(self, method: str) -> Iterator[tuple[str, int]]:
        for path in (self.folder / slug(method)).glob("*.json"):
            name = re.fullmatch(r"(.+)-r(\d+)", path.stem)
            if name:
                yield name[1], int(name[2])

    def path(self, unit: Unit) -> Path:
        return self.folder / f"{slug(unit.method)}/{slug(unit.scenario)}-r{unit.round}.json"
