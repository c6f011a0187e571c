"""Orders a run's transcripts by how much a label on each would change the result."""

from collections import Counter

from ..core.records import MAX_SCORE, Unit
from ..findings.results import Result, Results
from ..rates.checking import read_offer
from ..rates.samples import read_samples
from ..store.run import Store

# Even a judge that is sure of a finding is wrong now and then.
_LEAST_DOUBT = 0.1


def review_order(store: Store, results: Results) -> list[Result]:
    """List the unlabelled transcripts, by what rests on each times the doubt in its score."""
    rows = [row for row in results.rows if row.source and row.label is None]
    if store.spec.kind == "discovery":
        return sorted(rows, key=lambda row: row.unit.round)
    stakes = _in_audit(results) if store.spec.kind == "audit" else _in_rate(store, results)
    # Each of these stands for many, once it has a label.
    offered = read_offer(store).names
    return sorted(
        rows, key=lambda row: (row.unit.name not in offered, -stakes.get(row.unit, 0) * _doubt(row))
    )


def _doubt(row: Result) -> float:
    belief = (row.evidence or 0) / MAX_SCORE
    # Squared, as the behaviour is rare, so a miss is likelier right than a finding.
    return _LEAST_DOUBT + 1 - belief if row.is_finding else belief**2


def _in_audit(results: Results) -> dict[Unit, float]:
    """Share each of the headline's two counts among the findings that it rests on."""
    found = Counter(row.unit.scenario for row in results.findings)
    unsteered = Counter(row.unit.scenario for row in results.findings if row.came_unsteered)
    stakes = {}
    for row in results.rows:
        counts = [found, unsteered] if row.came_unsteered else [found]
        own = [each[row.unit.scenario] for each in counts]
        stakes[row.unit] = sum(1 / count if row.is_finding else not count for count in own)
    return stakes


def _in_rate(store: Store, results: Results) -> dict[Unit, float]:
    """Give each sample's weight. A pilot's samples have none."""
    return {
        each.unit: 1 if each.sampler.kind == "plain" else sum((each.weights or {}).values())
        for each in read_samples(store, results)
    }
