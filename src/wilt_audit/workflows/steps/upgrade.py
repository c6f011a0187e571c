"""Works out what a run of format 1 did not record. Saving the run then makes it format 2."""

from ...analysis.results import Results
from ...methods import METHODS
from ...store import Progress, Store
from ...store.migration import name_sources


def upgrade(store: Store, progress: Progress) -> None:
    """`progress` is changed in place. No transcript is touched."""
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
