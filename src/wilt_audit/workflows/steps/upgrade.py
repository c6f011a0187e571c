"""Works out what a run of an older format did not record. Saving it then makes it the newest."""

from ...analysis.habits import Discovery
from ...analysis.results import Results
from ...methods import METHODS
from ...store import Progress, Store, read, write
from ...store.migration import name_sources
from .units import played_under


def upgrade(store: Store, progress: Progress) -> None:
    """`progress` is changed in place. No transcript is touched."""
    if progress.format == 1:
        _from_format_1(store, progress)
    _renew_digests(store)


def _renew_digests(store: Store) -> None:
    """Format 3 has more settings, so digests of them all have changed though the work has not."""
    discovery = read(store.discovery_file, Discovery)
    if discovery:
        write(store.discovery_file, discovery.replace(source=store.discovery_source), indent=1)
    scenarios = {scenario.id: scenario for scenario in store.scenarios()}
    methods = {key.label: method for key, method in store.spec.methods.items()}
    for _, failure in store.failures.items():
        if failure.played_under and failure.method in methods and failure.scenario in scenarios:
            method, scenario = methods[failure.method], scenarios[failure.scenario]
            renewed = played_under(store, method, scenario, store.behaviour())
            store.failures.put(failure.unit, failure.replace(played_under=renewed))


def _from_format_1(store: Store, progress: Progress) -> None:
    name_sources(store)
    if store.is_estimate:
        return
    results = Results.load(store)
    progress.sources = {"diagnosis": results.digest, "suite": results.digest}
    for method_id, stored in store.spec.methods.items():
        method = METHODS[method_id.name](**stored.model_dump())
        floor = method.steering_floor()
        if floor is not None:
            progress.floors[method_id.label] = floor

        rows = results.by_method[method_id.label]
        scored = any(row.score is not None for row in rows)
        looked_back = method.looks_back and any(row.unit.round > 1 for row in rows)
        if scored and (looked_back or method.consults_judge):
            progress.judge_in_rounds = True
