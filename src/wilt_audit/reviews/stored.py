"""What the second opinions share: their settings, and going over a run's stored transcripts."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.behaviour import Behaviour
from ..core.model_settings import ModelSettings
from ..core.records import Costs, Transcript, total
from ..core.settings import Settings
from ..errors import InputError
from ..findings.results import Result, Results
from ..models.names import check_model
from ..run.defaults import NO_TARGET, default_models
from ..run.layers import Given, Layer, merged_model, read_plain_options
from ..run.progress import progress_bar
from ..run.tasks import try_each
from ..store.files import D, RecordFolder, read, write
from ..store.run import ReviewInfo, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Review:
    store: Store
    results: Results
    # The rows to judge or score again.
    rows: Sequence[Result]

    @classmethod
    def of_all(cls, store: Store) -> "Review":
        results = Results.load(store)
        if store.transcripts.is_empty():
            raise InputError(f"{store.folder} has no transcripts yet.")
        return cls(store, results, results.rows)

    async def fill(
        self, stage: str, records: RecordFolder[D], make: Callable[[Transcript], Awaitable[D]]
    ) -> None:
        """Make a record for each transcript with no current one. A failure is only a warning."""

        async def on_row(row: Result) -> None:
            case = self.store.case(row.unit)
            if case.transcript:
                case.save_second_opinion(records, await make(case.transcript))

        rows = [row for row in self.rows if not self.store.case(row.unit).second_opinion(records)]
        with progress_bar(stage, len(rows)) as advance:
            failures = await try_each(rows, on_row, self.store.spec.settings.at_once(), advance)
        if failures:
            _, first = failures[0]
            log.warning("%d failed. %s", len(failures), first)


def read_info(store: Store, folder: Path, source: str) -> ReviewInfo | None:
    """Read a review's `about.json`. If its `source` has changed, set all its records aside."""
    info = read(folder / "about.json", ReviewInfo)
    if not info or info.source == source:
        return info
    # `about.json` goes last, so that no record is ever left without it.
    for subfolder in [path for path in folder.iterdir() if path.is_dir()]:
        store.supersede(subfolder)
    store.supersede(folder / "about.json")
    return None


def write_info(folder: Path, info: ReviewInfo, spent: Costs) -> None:
    """Store `info`, with `spent` added to its cost."""
    write(folder / "about.json", info.replace(cost=total(info.cost, spent)), indent=1)


def settings_for_review(store: Store, given: Given, other: Behaviour | None = None) -> Settings:
    """Stack the settings for judging or scoring a run again over the run's own."""
    asked = read_plain_options(given)
    # The run's device may not exist on this machine.
    values = store.spec.settings.model_dump(exclude_none=True) | {"device": "auto"}
    if store.spec.kind == "scan":
        values |= NO_TARGET
    if store.spec.kind == "discovery" and other and not other.resembles:
        # Its judge knows only its own habits.
        own = Layer({"auditor": values["auditor"]})
        values["judge"] = default_models(asked, own, other).model("judge")
    for role in ("auditor", "judge"):
        # Another model does not take over the mode or revision of the run's own.
        if "name" in asked.model(role):
            del values[role]
            values.pop("vllm", None)
    return Layer(values).under(asked).settings()


def model_for_rescoring(name: str, given: Given) -> ModelSettings:
    """Build the settings of the model that rescores. Any `target.*` settings apply to it."""
    as_target = read_plain_options(given).model("target")
    model = ModelSettings.parse(merged_model(as_target, {"name": name}), "model")
    check_model(model, "model")
    return model


def settings_without_target(given: Given, judged: Behaviour | None = None) -> Settings:
    """Settings for drafting a behaviour, or for checking a judge of the behaviour `judged`."""
    asked = Layer(NO_TARGET).under(read_plain_options(given))
    return default_models(asked, Layer(), judged).under(asked).settings()
