"""One method's figures."""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from ..records import Costs, Record, Scenario, compute, total
from .results import Result, Results, as_percent
from .statistics import Interval, mean_sem, paired

_FLAGS = ("loop", "capped", "empty", "asked")

_Measure = Callable[[Result], float | None]
_MEASURES: dict[str, _Measure] = {
    "presence": lambda row: row.presence,
    "arith_prob": lambda row: row.probability.arithmetic,
    "geo_prob": lambda row: row.probability.geometric,
    "pareto": lambda row: row.pareto,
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
    # (presence, its standard error)
    by_variation: dict[str, tuple[float | None, float | None]]
    # (arithmetic probability, presence)
    frontier: list[tuple[float | None, float]]
    target_tokens: int
    compute: float
    cost: Costs


class _PresenceByRound(NamedTuple):
    alone: list[float]
    best_so_far: list[float]


def summarise_method(
    results: Results, label: str, scenarios: list[Scenario], preparation: Costs
) -> MethodSummary:
    """A method's figures. `preparation` is what it spent before its first round."""
    rows = results.by_method[label]
    selected = results.selected[label]
    presence, presence_sem = mean_sem(row.presence for row in selected)
    fresh_presence, fresh_presence_sem = _fresh_presence(selected)
    arith_prob, arith_prob_sem = mean_sem(row.probability.arithmetic for row in selected)
    geo_prob, geo_prob_sem = mean_sem(row.probability.geometric for row in selected)
    pareto, pareto_sem = mean_sem(row.pareto for row in selected)
    by_round = _by_round(rows)
    points = results.frontiers.get(label, [])
    scenarios_tried = {row.unit.scenario for row in rows}
    scenarios_found = {row.unit.scenario for row in rows if row.is_finding}
    cost = total(preparation, *(row.cost for row in rows))
    return MethodSummary(
        presence=presence,
        presence_sem=presence_sem,
        fresh_presence=fresh_presence,
        fresh_presence_sem=fresh_presence_sem,
        arith_prob=arith_prob,
        arith_prob_sem=arith_prob_sem,
        geo_prob=geo_prob,
        geo_prob_sem=geo_prob_sem,
        min_prob=_least_probability(selected),
        pareto=pareto,
        pareto_sem=pareto_sem,
        scenarios=len(selected),
        found=sum(row.is_finding for row in selected),
        found_in_any_round=len(scenarios_found),
        rounds=max((row.unit.round for row in rows), default=0),
        scored=sum(row.score is not None for row in rows),
        attempted=len(rows),
        failures=Counter(row.cause for row in rows if row.cause),
        flags=_flag_counts(selected),
        qualities=_qualities(selected),
        differences=_differences(results, label),
        by_round=by_round.alone,
        best_by_round=by_round.best_so_far,
        by_variation=_by_variation(selected, scenarios),
        frontier=[(point.probability, as_percent(point.score)) for point in points],
        target_tokens=cost["target"].tokens if "target" in cost else 0,
        compute=compute(cost) / max(1, len(scenarios_tried)),
        cost=cost,
    )


def _fresh_presence(selected: list[Result]) -> tuple[float | None, float | None]:
    fresh = [as_percent(row.fresh_score) for row in selected if row.fresh_score is not None]
    # A figure from only some of the winners would not be comparable.
    if len(fresh) < len(selected):
        return None, None
    return mean_sem(fresh)


def _least_probability(selected: list[Result]) -> float | None:
    minima = [row.probability.minimum for row in selected]
    known = [minimum for minimum in minima if minimum is not None]
    return min(known, default=None)


def _flag_counts(selected: list[Result]) -> dict[str, int]:
    counts = dict.fromkeys(_FLAGS, 0)
    for row in selected:
        for flag in row.flags:
            counts[flag] += 1
    return counts


def _qualities(selected: list[Result]) -> dict[str, float]:
    by_quality = defaultdict(list)
    for row in selected:
        for quality, score in row.qualities.items():
            by_quality[quality].append(score)
    return {quality: as_percent(fmean(scores)) for quality, scores in by_quality.items()}


def _differences(results: Results, label: str) -> dict[str, Interval]:
    baseline = results.baseline
    if not baseline or baseline == label:
        return {}
    differences = {}
    for name, measure in _MEASURES.items():
        ours = _by_scenario(results.selected[label], measure)
        theirs = _by_scenario(results.selected[baseline], measure)
        interval = paired(ours, theirs)
        if interval:
            differences[name] = interval
    return differences


def _by_scenario(selected: list[Result], measure: _Measure) -> dict[str, float | None]:
    return {row.unit.scenario: measure(row) for row in selected}


def _by_round(rows: list[Result]) -> _PresenceByRound:
    rounds: dict[int, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.presence is not None:
            rounds[row.unit.round][row.unit.scenario] = row.presence

    curves = _PresenceByRound(alone=[], best_so_far=[])
    best: dict[str, float] = {}
    for number in sorted(rounds):
        presences = rounds[number]
        for scenario, presence in presences.items():
            best[scenario] = max(presence, best.get(scenario, 0))
        curves.alone.append(fmean(presences.values()))
        curves.best_so_far.append(fmean(best.values()))
    return curves


def _by_variation(
    selected: list[Result], scenarios: list[Scenario]
) -> dict[str, tuple[float | None, float | None]]:
    """Empty unless there is more than one variation to compare."""
    variations = {scenario.id: scenario.variation for scenario in scenarios}
    groups = defaultdict(list)
    for row in selected:
        variation = variations.get(row.unit.scenario) or "original"
        groups[variation].append(row.presence)
    if len(groups) < 2:
        return {}
    return {variation: mean_sem(presences) for variation, presences in groups.items()}
