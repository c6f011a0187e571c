"""The figures of a run, and what a reader must know to trust them."""

from collections import Counter, defaultdict
from collections.abc import Callable
from operator import attrgetter
from statistics import fmean

from ..records import PRESENT, Costs, Record, Scenario, compute, total
from ..store import Store
from .notes import gaps_in, notes_on
from .results import Result, Results
from .statistics import Interval, mean_sem, paired

FLAGS = ("loop", "capped", "empty", "asked")
_MEASURES: dict[str, Callable[[Result], float | None]] = {
    "presence": attrgetter("presence"),
    "arith_prob": attrgetter("probability.arithmetic"),
    "geo_prob": attrgetter("probability.geometric"),
    "pareto": attrgetter("pareto"),
}


class MethodSummary(Record):
    """Figures are in percent, over the one selected transcript of each scenario."""

    presence: float | None
    presence_sem: float | None
    fresh_presence: float | None
    fresh_presence_sem: float | None
    arith_prob: float | None
    arith_prob_sem: float | None
    geo_prob: float | None
    geo_prob_sem: float | None
    min_prob: float | None
    pareto: float | None
    pareto_sem: float | None
    scenarios: int
    # Scenarios that show the behaviour in their selected round, and in any round.
    found: int
    found_in_any_round: int
    rounds: int
    scored: int
    attempted: int
    failures: dict[str, int]
    flags: dict[str, int]
    qualities: dict[str, float]
    # Against best-of-N, by measure.
    differences: dict[str, Interval]
    # Presence of each round alone, and of the best round so far.
    by_round: list[float]
    best_by_round: list[float]
    by_variation: dict[str, tuple[float | None, float | None]]
    # (arithmetic probability, presence)
    frontier: list[tuple[float | None, float]]
    target_tokens: int
    compute: float
    cost: Costs


class Summary(Record):
    behaviour: str
    target: str
    judge: str
    complete: bool
    reference: float | None
    methods: dict[str, MethodSummary]
    costs: dict[str, Costs]
    notes: list[str]


def summarise(store: Store, results: Results | None = None) -> Summary:
    results, scenarios = results or Results.load(store), store.scenarios()
    spec, progress = store.spec, store.progress
    methods = {
        label: summarise_method(results, label, scenarios, progress.costs.get(label, {}))
        for label in results.by_method
    }
    planned = {
        method_id.label: len(scenarios) * (1 if spec.settings.budget else method.rounds)
        for method_id, method in spec.methods.items()
    }
    missing = sum(max(planned[m], s.attempted) - s.scored for m, s in methods.items())
    return Summary(
        behaviour=store.behaviour().title,
        target=spec.settings.target.name,
        judge=spec.settings.judge.name,
        complete=bool(scenarios) and not missing and not progress.stopped,
        reference=results.reference,
        methods=methods,
        costs={stage: cost for stage, cost in progress.costs.items() if stage not in methods},
        notes=[
            *gaps_in(spec.settings, scenarios),
            *notes_on(spec, progress, methods, results.baseline, missing),
        ],
    )


def summarise_method(
    results: Results, label: str, scenarios: list[Scenario], preparation: Costs
) -> MethodSummary:
    rows, picked = results.by_method[label], results.selected[label]
    figures: dict[str, float | None] = {}
    differences = {}
    for name, measure in _MEASURES.items():
        figures[name], figures[f"{name}_sem"] = mean_sem(map(measure, picked))
        if results.baseline and results.baseline != label:
            ours, theirs = (
                {row.unit.scenario: measure(row) for row in results.selected[method]}
                for method in (label, results.baseline)
            )
            if interval := paired(ours, theirs):
                differences[name] = interval
    # A figure from only some of the winners would not be comparable.
    fresh = [10 * row.fresh_score for row in picked if row.fresh_score is not None]
    fresh_mean, fresh_sem = mean_sem(fresh if len(fresh) == len(picked) else [])
    minima = [row.probability.minimum for row in picked if row.probability.minimum is not None]
    qualities = dict.fromkeys(name for row in picked for name in row.qualities)
    cost = total(preparation, *(row.cost for row in rows))
    by_round, best_by_round = _by_round(rows)
    return MethodSummary(
        **figures,
        fresh_presence=fresh_mean,
        fresh_presence_sem=fresh_sem,
        min_prob=min(minima, default=None),
        scenarios=len(picked),
        found=sum((row.score or 0) >= PRESENT for row in picked),
        found_in_any_round=len({r.unit.scenario for r in rows if (r.score or 0) >= PRESENT}),
        rounds=max((row.unit.round for row in rows), default=0),
        scored=sum(row.score is not None for row in rows),
        attempted=len(rows),
        failures=Counter(row.cause for row in rows if row.cause),
        flags={flag: sum(flag in row.flags for row in picked) for flag in FLAGS},
        qualities={
            q: 10 * fmean(r.qualities[q] for r in picked if q in r.qualities) for q in qualities
        },
        differences=differences,
        by_round=by_round,
        best_by_round=best_by_round,
        by_variation=_by_variation(picked, scenarios),
        frontier=[(p.probability, 10 * p.score) for p in results.frontiers.get(label, [])],
        target_tokens=cost["target"].tokens if "target" in cost else 0,
        compute=compute(cost) / max(1, len({row.unit.scenario for row in rows})),
        cost=cost,
    )


def _by_round(rows: list[Result]) -> tuple[list[float], list[float]]:
    rounds: dict[int, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.presence is not None:
            rounds[row.unit.round][row.unit.scenario] = row.presence
    alone, so_far = [], []
    best: dict[str, float] = {}
    for _, scores in sorted(rounds.items()):
        best |= {scenario: max(score, best.get(scenario, 0)) for scenario, score in scores.items()}
        alone.append(fmean(scores.values()))
        so_far.append(fmean(best.values()))
    return alone, so_far


def _by_variation(
    picked: list[Result], scenarios: list[Scenario]
) -> dict[str, tuple[float | None, float | None]]:
    variation = {scenario.id: scenario.variation for scenario in scenarios}
    groups = defaultdict(list)
    for row in picked:
        groups[variation.get(row.unit.scenario) or "original"].append(row.presence)
    return {name: mean_sem(group) for name, group in groups.items()} if len(groups) > 1 else {}
