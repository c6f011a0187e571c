"""The paths of a run's folder, and access to its records."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..core.behaviour import Behaviour
from ..core.method_id import MethodId
from ..core.records import (
    Costs,
    Failure,
    Judgement,
    Label,
    Pair,
    Replay,
    Rescored,
    Scenario,
    Transcript,
    Unit,
    total,
)
from ..core.settings import FOR_IDEATION, FOR_JUDGEMENT, FOR_ROLLOUT
from ..core.text import slug
from ..core.validation import Record
from ..errors import InputError
from ..formats.files import read_document
from ..formats.scenarios import read_scenarios
from ..formats.sources import Reading
from . import digests, migration
from .cases import Case
from .database import Database, RecordTable
from .files import D, R, RecordFolder, Records, read, write, write_scenarios
from .manifest import FORMAT, SAMPLED_KINDS, Progress, Spec, StoredMethod, write_manifest


class ReviewInfo(Record):
    """`about.json`, which says what made a second set of judgements or probabilities."""

    model: str
    behaviour: Behaviour | None = None
    # Whether the behaviour is the run's own, so that only the judge differs.
    same_behaviour: bool = True
    # A digest of the model's weights and settings, and of any rubric.
    source: str | None = None
    cost: Costs = {}


class Store:
    """One run's folder. It need not exist yet."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.transcript_files = RecordFolder(self.folder / "transcripts", Transcript)
        self.judgement_files = RecordFolder(self.folder / "judgements", Judgement)
        self.database = Database(self.folder / "samples.sqlite")
        self.transcript_rows = RecordTable(self.database, "transcripts", Transcript)
        self.judgement_rows = RecordTable(self.database, "judgements", Judgement)
        self.failures = RecordFolder(self.folder / "failures", Failure)
        self.filtered = RecordFolder(self.folder / "filtered", Failure)
        self.rechecks = RecordFolder(self.folder / "rechecks", Judgement)
        self.labels = RecordFolder(self.folder / "labels", Label)
        self.pairs = RecordFolder(self.folder / "pairs", Pair)
        self.replays = RecordFolder(self.folder / "replays", Replay)
        self.manifest_file = self.folder / "run.json"
        # In place of that, in the folder of several behaviours.
        self.set_file = self.folder / "set.json"
        self.behaviour_file = self.folder / "behaviour.json"
        self.estimate_file = self.folder / "estimate.json"
        self.search_file = self.folder / "search.json"
        self.review_file = self.folder / "review.json"
        self.discovery_file = self.folder / "discovery.json"
        self.report_file = self.folder / "report.html"
        self.scenario_file = self.folder / "scenarios.jsonl"
        # The scenarios as last read, with the state of their file then.
        self._scenarios: tuple[object, list[Scenario]] = None, []

    @property
    def spec(self) -> Spec:
        return self._manifest[0]

    @property
    def progress(self) -> Progress:
        """Change it in place, then call `save_progress`."""
        return self._manifest[1]

    @property
    def has_database(self) -> bool:
        """Whether its transcripts and judgements are rows of `database`, and not files."""
        if "_manifest" not in vars(self) and not self.manifest_file.is_file():
            return False
        return self.spec.kind in SAMPLED_KINDS and self.progress.format == FORMAT

    @property
    def transcripts(self) -> Records[Transcript]:
        return self.transcript_rows if self.has_database else self.transcript_files

    @property
    def judgements(self) -> Records[Judgement]:
        return self.judgement_rows if self.has_database else self.judgement_files

    @property
    def title(self) -> str:
        """The name of the behaviour, or of the kind of run if it has none."""
        return self.behaviour().title if self.spec.behaviour else self.spec.kind

    @property
    def has_begun(self) -> bool:
        """Whether it holds anything that the target wrote."""
        if not self.manifest_file.is_file():
            return False
        has_steps = self.spec.kind == "discovery" and not self.steps(Record).is_empty()
        return has_steps or not self.transcripts.is_empty()

    def steps(self, kind: type[R]) -> RecordTable[R]:
        """A discovery's finished steps, from which a resume goes on."""
        return RecordTable(self.database, "steps", kind)

    def case(self, unit: Unit) -> Case:
        return migration.case_class(self)(self, unit)

    def side_of(self, unit: Unit) -> str:
        """Say whether the target or the reference wrote a transcript."""
        return getattr(self.spec.methods[MethodId.parse(unit.method)], "side", "target")

    @cached_property
    def judge_digest(self) -> str:
        progress = self.progress
        return digests.of_judge(
            self.spec.settings, progress.judge_model, progress.judge_mode, progress.pinned
        )

    def save(self, spec: Spec, progress: Progress) -> None:
        progress.format = FORMAT
        write_manifest(self.manifest_file, spec, progress)
        self._manifest = spec, progress
        vars(self).pop("judge_digest", None)

    def save_progress(self) -> None:
        self.save(self.spec, self.progress)

    def spend(self, stage: str, costs: Costs) -> None:
        """Add to what a stage has cost."""
        if not costs:
            return
        before = self.progress.costs.get(stage, {})
        self.progress.costs[stage] = total(before, costs)
        self.save_progress()

    def supersede(self, path: Path) -> None:
        """Move a file or folder out of use. It is kept, since it may hold a finding."""
        kept = self.folder / "superseded" / path.relative_to(self.folder)
        kept.mkdir(parents=True, exist_ok=True)
        number = len(list(kept.iterdir())) + 1
        path.rename(kept / f"{number}{path.suffix}")

    def supersede_record(self, records: Records[R], unit: Unit) -> None:
        """Keep a unit's record, which is about to be replaced."""
        if isinstance(records, RecordTable):
            records.keep_copy(unit)
        elif isinstance(records, RecordFolder):
            self.supersede(records.path(unit))

    def held_settings(self) -> set[str]:
        """The settings that finished work depends on, and that a resume may not change."""
        held = set()
        if self.scenario_file.exists():
            held |= FOR_IDEATION
        if self.has_begun:
            held |= FOR_ROLLOUT
            if self.spec.kind == "discovery" and not self.steps(Record).has_any("describing"):
                held.remove("auditor")
        is_judged = self.progress.judge_in_rounds or not self.judgements.is_empty()
        if self.spec.behaviour and is_judged:
            held |= FOR_JUDGEMENT
        return held

    def begun_methods(self) -> dict[MethodId, StoredMethod]:
        stored = self.spec.methods.items()
        return {key: method for key, method in stored if self.transcripts.has_any(key.label)}

    def edited(self) -> list[str]:
        """The parts of the behaviour, and the scenarios, that changed after they were used."""
        if self.transcripts.is_empty() or not self.progress.pinned:
            return []
        now = digests.of_editable(self.behaviour(), self.scenarios())
        return [name for name, pinned in self.progress.pinned.items() if now.get(name) != pinned]

    def is_pinned(self, scenario: Scenario) -> bool:
        return digests.scenario_key(scenario) in self.progress.pinned

    def second_opinions(self, kind: type[D]) -> Iterator[tuple[ReviewInfo, RecordFolder[D]]]:
        """List the sets of `Judgement` or `Rescored` records that other models have made."""
        name = "rescored" if kind is Rescored else "rejudged"
        for path in sorted(self.folder.glob(f"{name}/*/about.json")):
            if info := read(path, ReviewInfo):
                yield info, RecordFolder(path.parent, kind)

    def behaviour(self) -> Behaviour:
        """Read the behaviour, with whatever has been drafted or edited since it was given."""
        if not self.spec.behaviour:
            raise InputError(
                f"{self.folder} is a discovery, so has no behaviour. Give --behaviour."
            )
        if not self.behaviour_file.exists():
            return self.spec.behaviour
        return Behaviour.parse(read_document(self.behaviour_file), str(self.behaviour_file))

    def save_behaviour(self, behaviour: Behaviour) -> None:
        write(self.behaviour_file, behaviour, indent=1)

    def scenarios(self) -> list[Scenario]:
        if not self.scenario_file.exists():
            return []
        state = self.scenario_file.stat()
        version = state.st_ino, state.st_mtime_ns, state.st_size
        if version != self._scenarios[0]:
            self._scenarios = version, read_scenarios(self.scenario_file, Reading(is_own=True))
        return list(self._scenarios[1])

    def save_scenarios(self, scenarios: list[Scenario]) -> None:
        write_scenarios(self.scenario_file, scenarios)

    def units(self) -> Iterator[Unit]:
        """List every unit that has a transcript or a failure, in the order of the plan."""
        for method, scenario, number in self.keys(self.transcripts, self.failures, self.filtered):
            yield Unit(method=method, scenario=scenario, round=number)

    def keys(self, *kinds: Records[Any]) -> Iterator[tuple[str, str, int]]:
        """List the method, scenario and round of each unit that has any of these records."""
        scenarios = self.scenarios()
        places = {slug(scenario.id): place for place, scenario in enumerate(scenarios)}
        for method in self.spec.methods:
            label = method.label
            stored: set[tuple[str, int]] = set()
            for records in kinds:
                stored.update(records.rounds(label))
            for name, _ in stored:
                if name not in places:
                    raise InputError(f"{self.scenario_file}: no longer has the scenario {name}.")
            for place, number in sorted((places[name], number) for name, number in stored):
                yield label, scenarios[place].id, number

    @cached_property
    def _manifest(self) -> tuple[Spec, Progress]:
        path = self.manifest_file
        if not path.is_file():
            if self.set_file.is_file():
                raise InputError(f"{self.folder} has a run for each behaviour. Name one of those.")
            raise InputError(f"{self.folder} is not a run folder: it has no run.json.")
        fields = read_document(path)
        if not isinstance(fields, dict):
            raise InputError(f"{path}: is damaged (it holds no keys)")
        try:
            fields = migration.upgraded(fields, self.folder)
            asked = {key: fields.pop(key) for key in Spec.model_fields if key in fields}
            return Spec.model_validate(asked), Progress.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"{path}: is damaged ({error.errors()[0]['msg']})") from None
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: is damaged ({error})") from None
