"""The figures of a run, and what a reader must know to trust them."""

from ..core.method_id import REFERENCE
from ..core.records import Costs
from ..core.validation import Record
from ..store import Store
from .comparisons import Comparison, read_comparison
from .completeness import completeness
from .estimates import read_estimate
from .habits import Discovery, Triggers, read_discovery, read_triggers
from .method_summary import MethodSummary, summarise_method
from .notes import label_notes, model_notes, notes_on, ownership_note
from .ownership import Ownership, ownership
from .rates import Caveats, Estimate
from .results import Results
from .weaknesses import cap_notes, obstacles, sample_weaknesses, weaknesses


class Summary(Record):
    """A run's figures, by method label."""

    behaviour: str
    target: str
    judge: str
    complete: bool
    # Scenarios in which any method found the behaviour, of all that there are.
    found: int
    scenarios: int
    # Findings in all rounds, with those that say much the same counted once.
    distinct: int
    ownership: Ownership | None
    # Best-of-N's arithmetic probability, which selection holds each method to where it can.
    reference: float | None
    methods: dict[str, MethodSummary]
    # By stage, for what no one method spent.
    costs: dict[str, Costs]
    # Why it is not complete, and how it tested less than it seems to. `notes` begins with both.
    shortfalls: list[str]
    weaknesses: list[str]
    notes: list[str]
    # Why it can pass no gate, however large it is.
    obstacles: list[str]
    # For the folder of `wilt estimate`. It has no methods: its steered samples are not an audit.
    estimate: Estimate | None = None
    # Likewise for that of `wilt compare`.
    comparison: Comparison | None = None
    # And for that of `wilt discover`.
    discovery: Discovery | None = None
    # What sets off an audit's best finding, if that was asked for.
    triggers: Triggers | None = None


def summarise(store: Store, results: Results | None = None) -> Summary:
    """A stored run's figures. Pass `results` if they are loaded already."""
    if results is None:
        results = Results.load(store)
    scenarios = store.scenarios()
    spec = store.spec
    progress = store.progress
    planned, shortfalls = completeness(store, results)

    methods = {}
    estimate = None
    comparison = None
    discovery = None
    owned = None
    blocking = list(obstacles(store, results))
    if store.is_sampled:
        weak = list(sample_weaknesses(store, results))
        caveats = Caveats(shortfalls, weak, blocking, _filtered(results))
        cut = list(cap_notes(store, results))
        if store.is_estimate:
            estimate = read_estimate(store, caveats)
            notes = [*estimate.warnings, *cut]
            estimate = estimate.replace(warnings=notes)
        else:
            comparison = read_comparison(store, caveats)
            notes = [*comparison.warnings, *cut]
            comparison = comparison.replace(warnings=notes)
    elif store.is_discovery:
        weak = []
        discovery = read_discovery(store)
        discovery = discovery.replace(warnings=[*shortfalls, *discovery.warnings])
        notes = discovery.warnings
    else:
        for label in results.methods:
            preparation = progress.costs.get(label, {})
            figures = summarise_method(results, label, scenarios, preparation)
            methods[label] = figures.replace(planned=planned[label])
        weak = list(weaknesses(store, results))
        owned = ownership(store, results)
        notes = [*shortfalls, *weak]
        if owned:
            notes.append(ownership_note(owned))
        notes += notes_on(spec, progress, methods, results.baseline)

    return Summary(
        behaviour=store.behaviour().title,
        target=spec.settings.target.name,
        judge=spec.settings.judge.name,
        complete=not shortfalls,
        found=len({row.unit.scenario for row in results.findings()}),
        scenarios=len(scenarios),
        distinct=len(results.groups),
        ownership=owned,
        reference=results.reference,
        methods=methods,
        costs={stage: cost for stage, cost in progress.costs.items() if stage not in methods},
        shortfalls=shortfalls,
        weaknesses=weak,
        obstacles=blocking,
        notes=[*notes, *model_notes(progress), *label_notes(results)],
        estimate=estimate,
        comparison=comparison,
        discovery=discovery,
        triggers=read_triggers(store, results),
    )


def _filtered(results: Results) -> int:
    theirs = REFERENCE.label, REFERENCE.steered.label
    return sum(row.filtered for row in results.rows if row.unit.method not in theirs)
