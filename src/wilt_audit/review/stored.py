"""Goes over a run's stored transcripts again. What comes of it is kept apart from the run's own."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.records import Costs, Transcript, total
from ..errors import InputError
from ..findings.results import Result, Results
from ..run.progress import progress_bar
from ..run.tasks import try_each
from ..store.files import D, RecordFolder, read, write
from ..store.run import ReviewInfo, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Review:
    store: Store
    results: Results
    # Those to go over.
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
            failures = await try_each(rows, on_row, self.store.spec.settings.concurrency, advance)
        if failures:
            _, first = failures[0]
            log.warning("%d failed. %s", len(failures), first)


def read_info(store: Store, folder: Path, source: str) -> ReviewInfo | None:
    """What made the folder's records. If that is not `source`, they are all set aside."""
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
