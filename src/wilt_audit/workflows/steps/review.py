"""Goes over a run's stored transcripts again. What comes of it is kept apart from the run's own."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...analysis.results import Result, Results
from ...concurrency.progress import progress_bar
from ...concurrency.tasks import try_each
from ...errors import InputError
from ...records import Costs, Transcript, total
from ...store import RecordFolder, ReviewInfo, Store, read, write
from ...store.files import R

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
        self, stage: str, records: RecordFolder[R], make: Callable[[Transcript], Awaitable[R]]
    ) -> None:
        """Make a record for each transcript that has none yet. A failure is only a warning."""

        async def on_row(row: Result) -> None:
            transcript = self.store.transcripts.get(row.unit)
            if transcript:
                records.put(row.unit, await make(transcript))

        rows = [row for row in self.rows if row.unit not in records]
        with progress_bar(stage, len(rows)) as advance:
            failures = await try_each(rows, on_row, self.store.spec.settings.concurrency, advance)
        if failures:
            _, first = failures[0]
            log.warning("%d failed. %s", len(failures), first)


def read_info(folder: Path) -> ReviewInfo | None:
    return read(folder / "about.json", ReviewInfo)


def write_info(folder: Path, info: ReviewInfo, spent: Costs) -> None:
    """Store `info`, with `spent` added to its cost."""
    write(folder / "about.json", info.replace(cost=total(info.cost, spent)), indent=1)
