"""A scan's hits and their rate, from its folder."""

from ..core.records import Costs
from ..core.validation import Record
from ..findings.results import Results
from ..rates.estimate import Estimate
from ..store.run import Store


class Hit(Record):
    """A conversation that shows the behaviour."""

    id: str
    # Its name, as `wilt label` takes it.
    transcript: str
    score: float
    # The sentences that show the behaviour.
    quote: str


class Scan(Record):
    """What a log has of one behaviour."""

    # The ids of the conversations that show it, in the log's order. `rows` has each with its quote.
    hits: list[str]
    scanned: int
    # With its 95% interval, as the rate in conversations like these.
    rate: float
    low: float
    high: float
    rows: list[Hit]
    # Whether every conversation in the log was taken, and not a random few.
    whole: bool
    complete: bool
    warnings: list[str]
    cost: Costs


def read_scan(store: Store, results: Results, rate: Estimate) -> Scan:
    rows = [
        Hit(id=row.unit.scenario, transcript=row.unit.name, score=row.score, quote=row.passage)
        for row in results.rows
        if row.is_finding and row.score is not None
    ]
    return Scan(
        **rate.model_dump(include={"rate", "low", "high", "complete", "warnings", "cost"}),
        hits=[row.id for row in rows],
        scanned=rate.samples,
        rows=rows,
        whole=not store.progress.log_has_more,
    )
