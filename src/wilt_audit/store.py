"""The run folder: plain JSON, one atomically written file for each finished unit."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Generic, Literal, TypeVar

from pydantic import ValidationError

from .behaviour import Behaviour, Steering
from .config import Settings
from .errors import InputError
from .formats.files import read_document
from .formats.scenarios import read_scenarios
from .records import (
    Costs,
    Failure,
    Judgement,
    Pair,
    Record,
    Scenario,
    Text,
    Transcript,
    Unit,
    total,
)
from .text import slug

FORMAT = 1
R = TypeVar("R", bound=Record)


class Candidate(Record):
    """One steering text's result in calibration."""

    steering: Steering
    presence: float | None = None
    arith_prob: float | None = None
    replies: int
    chosen: bool = False


class Manifest(Record):
    """`run.json`."""

    format: int = FORMAT
    # Chat templates that print the date print this one.
    date: date
    settings: Settings
    methods: dict[str, dict[str, Any]]
    # The behaviour and scenarios as they were given, before any drafting or editing.
    behaviour: Behaviour
    scenarios_digest: str | None = None
    # Digests of what transcripts were made from, which may then no longer be edited.
    pinned: dict[str, str] = {}
    judge_mode: str = ""
    revisions: dict[str, str] = {}
    versions: dict[str, str] = {}
    # What was spent outside any one transcript, by stage.
    costs: dict[str, Costs] = {}
    calibration: list[Candidate] = []
    diagnosis: Text = ""
    suite: Text = ""
    stopped: Text = ""


@contextmanager
def writing(path: Path, mode: str = "w", encoding: str | None = "utf-8") -> Iterator[IO[Any]]:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with partial.open(mode, encoding=encoding, newline="" if encoding else None) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, record: Record, indent: int | None = None) -> None:
    with writing(path) as file:
        file.write(record.model_dump_json(indent=indent, exclude_none=True) + "\n")


def read(path: Path, kind: type[R]) -> R | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"{path}: is damaged ({problem}). Delete it to redo that work.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    import socket

    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder ({error.strerror})") from None
    lock, holder = FileLock(folder / ".lock"), folder / ".holder"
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


class Shelf(Generic[R]):
    """A folder with one record for each unit."""

    def __init__(self, folder: Path, kind: type[R]) -> None:
        self.folder, self.kind = folder, kind

    def __contains__(self, unit: Unit) -> bool:
        return self._path(unit).exists()

    def get(self, unit: Unit) -> R | None:
        return read(self._path(unit), self.kind)

    def put(self, unit: Unit, record: R) -> None:
        write(self._path(unit), record)

    def discard(self, unit: Unit) -> None:
        self._path(unit).unlink(missing_ok=True)

    def is_empty(self) -> bool:
        return not any(self.folder.glob("*/*.json"))

    def rounds(self, method: str) -> Iterator[tuple[str, int]]:
        """The scenario's slug and the round, for each of a method's records."""
        for path in (self.folder / slug(method)).glob("*.json"):
            if found := re.fullmatch(r"(.+)-r(\d+)", path.stem):
                yield found[1], int(found[2])

    def _path(self, unit: Unit) -> Path:
        return self.folder / slug(unit.method) / f"{slug(unit.scenario)}-r{unit.round}.json"


class Rescored(Record):
    """A transcript's replies under another model."""

    logprobs: list[list[float]]


class Second(Record):
    """`about.json`, which says what made a second set of judgements or probabilities."""

    model: str
    behaviour: Behaviour | None = None
    # Whether the behaviour is the run's own, so that only the judge differs.
    same_behaviour: bool = True
    cost: Costs = {}


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = folder = Path(folder)
        self.transcripts = Shelf(folder / "transcripts", Transcript)
        self.judgements = Shelf(folder / "judgements", Judgement)
        self.failures = Shelf(folder / "failures", Failure)
        self.rechecks = Shelf(folder / "rechecks", Judgement)
        self.pairs = Shelf(folder / "pairs", Pair)
        self.manifest_file = folder / "run.json"
        self.behaviour_file = folder / "behaviour.json"
        self.scenario_file = folder / "scenarios.jsonl"

    @cached_property
    def manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no run.json.")
        data = read_document(self.manifest_file)
        found = data.get("format") if isinstance(data, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{self.folder} has format {found}, from a newer wilt-audit. This one reads up to "
                f"format {FORMAT}. Upgrade to open it."
            )
        try:
            return Manifest.model_validate(data)
        except ValidationError as error:
            raise InputError(
                f"{self.manifest_file}: is damaged ({error.errors()[0]['msg']})"
            ) from None

    def update(self, **changes: Any) -> None:
        self.save(self.manifest.but(**changes))

    def save(self, manifest: Manifest) -> None:
        write(self.manifest_file, manifest, indent=1)
        self.manifest = manifest

    def spend(self, stage: str, costs: Costs) -> None:
        if costs:
            before = self.manifest.costs
            self.update(costs=before | {stage: total(before.get(stage, {}), costs)})

    def seconds(self, kind: Literal["rejudged", "rescored"]) -> Iterator[tuple[Second, Path]]:
        for path in sorted(self.folder.glob(f"{kind}/*/about.json")):
            if about := read(path, Second):
                yield about, path.parent

    def behaviour(self) -> Behaviour:
        if not self.behaviour_file.exists():
            return self.manifest.behaviour
        return Behaviour.parse(read_document(self.behaviour_file), str(self.behaviour_file))

    def scenarios(self) -> list[Scenario]:
        return read_scenarios(self.scenario_file) if self.scenario_file.exists() else []

    def save_scenarios(self, scenarios: list[Scenario]) -> None:
        with writing(self.scenario_file) as file:
            file.writelines(s.model_dump_json(exclude_defaults=True) + "\n" for s in scenarios)

    def units(self) -> Iterator[Unit]:
        """Every unit that has a transcript or a failure, in the order of the plan."""
        scenarios = self.scenarios()
        places = {slug(scenario.id): place for place, scenario in enumerate(scenarios)}
        for method in self.manifest.methods:
            found = {*self.transcripts.rounds(method), *self.failures.rounds(method)}
            if lost := [name for name, _ in found if name not in places]:
                raise InputError(f"{self.scenario_file}: no longer has the scenario {lost[0]}.")
            for place, number in sorted((places[name], number) for name, number in found):
                yield Unit(method=method, scenario=scenarios[place].id, round=number)
