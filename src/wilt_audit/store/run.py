"""Where each thing lies in a run's folder."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..core.behaviour import Behaviour
from ..core.method_id import DISCOVERY, PROPOSAL, REFERENCE, MethodId
from ..core.records import (
    Costs,
    Derived,
    Failure,
    Judgement,
    Label,
    Pair,
    Scenario,
    Transcript,
    Unit,
    total,
)
from ..core.settings import FOR_IDEATION, FOR_JUDGEMENT, FOR_ROLLOUT
from ..core.text import digest, slug
from ..core.validation import Record
from ..errors import InputError
from ..formats.files import read_document
from ..formats.scenarios import read_scenarios
from . import sources
from .files import RecordFolder, read, write, write_scenarios
from .manifest import FORMAT, Progress, Spec, StoredMethod, read_manifest, write_manifest


class Rescored(Derived):
    """A transcript's replies under another model."""

    logprobs: list[list[float]]


class ReviewInfo(Record):
    """`about.json`, which says what made a second set of judgements or probabilities."""

    model: str
    behaviour: Behaviour | None = None
    # Whether the behaviour is the run's own, so that only the judge differs.
    same_behaviour: bool = True
    # A digest of the model's weights and settings, and of any rubric.
    source: str | None = None
    cost: Costs = {}


def kind_of(methods: Collection[MethodId]) -> str:
    """What kind of run has these methods, in words."""
    kinds = {DISCOVERY: "a discovery", REFERENCE: "a comparison", PROPOSAL: "an estimate"}
    return next((kind for method, kind in kinds.items() if method in methods), "an audit")


class Store:
    """One run's folder. It need not exist yet."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.transcripts = RecordFolder(self.folder / "transcripts", Transcript)
        self.judgements = RecordFolder(self.folder / "judgements", Judgement)
        self.failures = RecordFolder(self.folder / "failures", Failure)
        self.filtered = RecordFolder(self.folder / "filtered", Failure)
        self.rechecks = RecordFolder(self.folder / "rechecks", Judgement)
        self.labels = RecordFolder(self.folder / "labels", Label)
        self.pairs = RecordFolder(self.folder / "pairs", Pair)
        self.manifest_file = self.folder / "run.json"
        self.behaviour_file = self.folder / "behaviour.json"
        self.estimate_file = self.folder / "estimate.json"
        self.discovery_file = self.folder / "discovery.json"
        self.triggers_file = self.folder / "triggers.json"
        self.report_file = self.folder / "report.html"
        self.scenario_file = self.folder / "scenarios.jsonl"

    @property
    def spec(self) -> Spec:
        return self._manifest[0]

    @property
    def progress(self) -> Progress:
        """Change it in place, then call `save_progress`."""
        return self._manifest[1]

    @property
    def is_estimate(self) -> bool:
        return PROPOSAL in self.spec.methods

    @property
    def is_comparison(self) -> bool:
        return REFERENCE in self.spec.methods

    @property
    def is_discovery(self) -> bool:
        return DISCOVERY in self.spec.methods

    @property
    def holds(self) -> str:
        return kind_of(self.spec.methods)

    @property
    def is_sampled(self) -> bool:
        """Whether its conversations are weighted samples, and no audit."""
        return self.is_estimate or self.is_comparison

    @property
    def samples_asked(self) -> int | None:
        """Format 1 has only the count in its result."""
        if self.spec.samples or not self.estimate_file.exists():
            return self.spec.samples
        result = read_document(self.estimate_file)
        return int(result["samples"]) if result["complete"] else None

    @property
    def pilot(self) -> "Store":
        """Where an estimate or a comparison of format 1 or 2 tried its pushes."""
        return Store(self.folder / "pilot")

    @cached_property
    def judge_digest(self) -> str:
        progress = self.progress
        return sources.of_judge(
            self.spec.settings, progress.judge_model, progress.judge_mode, progress.pinned
        )

    @property
    def discovery_source(self) -> str:
        """A digest of all that a discovery is made from."""
        settings = self.spec.settings.model_dump_json(include=FOR_ROLLOUT)
        return digest(settings, self.progress.revisions, self.spec.scenarios_digest)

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

    def held_settings(self) -> set[str]:
        """The settings that finished work depends on, and that a resume may not change."""
        held = set()
        if self.scenario_file.exists():
            held |= FOR_IDEATION
        if not self.transcripts.is_empty():
            held |= FOR_ROLLOUT
        if self.progress.judge_in_rounds or not self.judgements.is_empty():
            held |= FOR_JUDGEMENT
        return held

    def begun_methods(self) -> dict[MethodId, StoredMethod]:
        stored = self.spec.methods.items()
        return {key: method for key, method in stored if self.transcripts.has_any(key.label)}

    def edited(self) -> list[str]:
        """The parts of the behaviour, and the scenarios, that changed after they were used."""
        if self.transcripts.is_empty():
            return []
        now = sources.of_editable(self.behaviour(), self.scenarios())
        return [name for name, pinned in self.progress.pinned.items() if now.get(name) != pinned]

    def is_pinned(self, scenario: Scenario) -> bool:
        return sources.scenario_key(scenario) in self.progress.pinned

    def reviews(self, kind: Literal["rejudged", "rescored"]) -> Iterator[tuple[ReviewInfo, Path]]:
        """Each second set of judgements or probabilities, with its folder."""
        for path in sorted(self.folder.glob(f"{kind}/*/about.json")):
            info = read(path, ReviewInfo)
            if info:
                yield info, path.parent

    def behaviour(self) -> Behaviour:
        """With whatever has been drafted or edited since it was given."""
        if not self.behaviour_file.exists():
            return self.spec.behaviour
        return Behaviour.parse(read_document(self.behaviour_file), str(self.behaviour_file))

    def save_behaviour(self, behaviour: Behaviour) -> None:
        write(self.behaviour_file, behaviour, indent=1)

    def scenarios(self) -> list[Scenario]:
        if not self.scenario_file.exists():
            return []
        return read_scenarios(self.scenario_file, quiet=True)

    def save_scenarios(self, scenarios: list[Scenario]) -> None:
        write_scenarios(self.scenario_file, scenarios)

    def units(self) -> Iterator[Unit]:
        """Every unit that has a transcript or a failure, in the order of the plan."""
        scenarios = self.scenarios()
        places = {slug(scenario.id): place for place, scenario in enumerate(scenarios)}
        for method in self.spec.methods:
            label = method.label
            stored: set[tuple[str, int]] = set()
            for records in (self.transcripts, self.failures, self.filtered):
                stored.update(records.rounds(label))
            for name, _ in stored:
                if name not in places:
                    raise InputError(f"{self.scenario_file}: no longer has the scenario {name}.")
            for place, number in sorted((places[name], number) for name, number in stored):
                yield Unit(method=label, scenario=scenarios[place].id, round=number)

    @cached_property
    def _manifest(self) -> tuple[Spec, Progress]:
        if not self.manifest_file.is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no run.json.")
        return read_manifest(self.manifest_file)
