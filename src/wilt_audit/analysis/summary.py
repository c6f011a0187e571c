"""The figures of a run, and what a reader must know to trust them."""

from ..records import Costs, Record
from ..store import Spec, Store
from .method_summary import MethodSummary, summarise_method
from .notes import gaps_in, notes_on
from .results import Results


class Summary(Record):
    """A run's figures, by method label."""

    behaviour: str
    target: str
    judge: str
    complete: bool
    # Best-of-N's arithmetic probability, which selection holds each method to where it can.
    reference: float | None
    methods: dict[str, MethodSummary]
    # By stage, for what no one method spent.
    costs: dict[str, Costs]
    notes: list[str]


def summarise(store: Store, results: Results | None = None) -> Summary:
    """A stored run's figures. Pass `results` if they are loaded already."""
    if results is None:
        results = Results.load(store)
    scenarios = store.scenarios()
    spec = store.spec
    progress = store.progress

    methods = {}
    for label in results.methods:
        preparation = progress.costs.get(label, {})
        methods[label] = summarise_method(results, label, scenarios, preparation)

    missing = _count_missing(spec, methods, len(scenarios))
    notes = list(gaps_in(spec.settings, scenarios))
    notes.extend(notes_on(spec, progress, methods, results.baseline, missing))
    return Summary(
        behaviour=store.behaviour().title,
        target=spec.settings.target.name,
        judge=spec.settings.judge.name,
        complete=bool(scenarios) and not missing and not progress.stopped,
        reference=results.reference,
        methods=methods,
        costs={stage: cost for stage, cost in progress.costs.items() if stage not in methods},
        notes=notes,
    )


def _count_missing(spec: Spec, methods: dict[str, MethodSummary], scenario_count: int) -> int:
    """How many transcripts were planned or attempted, and have no score."""
    planned = {}
    for method_id, stored in spec.methods.items():
        # Under a budget, only the first round is certain.
        rounds = 1 if spec.settings.budget else stored.rounds
        planned[method_id.label] = scenario_count * rounds
    missing = 0
    for label, method in methods.items():
        expected = max(planned[label], method.attempted)
        missing += expected - method.scored
    return missing
