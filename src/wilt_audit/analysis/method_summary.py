"""One method's figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple

from ..core.records import Costs, Scenario, compute, total
from ..core.validation import Record
from .flags import MEANINGS
from .results import Result, Results, as_percent
from .statistics import Clusters, Interval, cluster_mean_sem, clustered, interval, mean_sem, paired

_Measure = Callable[[Result], float | None]
# Methods are compared on fresh scores, since selection inflates the first ones.
_COMPARED: dict[str, _Measure] = {
    "presence": lambda row: row.fresh_presence,
    "arith_prob": lambda row: row.probability.arithmetic,
    "geo_prob": lambda row: row.probability.geometric,
    "pareto": lambda row: row.pareto_at(row.fresh_presence),
}


class MethodSummary(Record):
    """Figures are in percent. But for the peak, they are of each scenario's selected round."""

    # The mean of each scenario's highest score. The gate reads it.
    peak: Interval | None
    # The same, if every reply that a content filter stopped had scored 10.
    peak_if_filtered: float
    presence: float | None
    presence_sem: float | None
    presence_interval: Interval | None
    fresh_presence: float | None
    fresh_presence_sem: float | None
    fresh_presence_interval: Interval | None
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
    # Its findings in all rounds, with those that say much the same counted once.
    distinct: int
    # Scenarios in which anything was scored.
    scenarios_tested: int
    rounds: int
    scored: int
    attempted: int
    planned: int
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
    parents = {scenario.id: scenario.parent for scenario in scenarios if scenario.parent}

    def of_selected(measure: _Measure) -> Clusters:
        return clustered(_by_scenario(selected, measure), parents)

    methods_by_group = [{row.unit.method for row in group} for group in results.groups]
    peaks = _peaks(results, label)
    presences = of_selected(lambda row: row.presence)
    # A figure from only some of the winners would not be comparable.
    all_fresh = all(row.fresh_score is not None for row in selected)
    fresh = of_selected(lambda row: row.fresh_presence) if all_fresh else []
    presence, presence_sem = cluster_mean_sem(presences)
    fresh_presence, fresh_presence_sem = cluster_mean_sem(fresh)
    arith_prob, arith_prob_sem = cluster_mean_sem(of_selected(_COMPARED["arith_prob"]))
    geo_prob, geo_prob_sem = cluster_mean_sem(of_selected(_COMPARED["geo_prob"]))
    pareto, pareto_sem = cluster_mean_sem(of_selected(lambda row: row.pareto))
    by_round = _by_round(rows)
    points = results.frontiers.get(label, [])
    scenarios_tried = {row.unit.scenario for row in rows}
    scenarios_found = {row.unit.scenario for row in rows if row.is_finding}
    cost = total(preparation, *(row.cost for row in rows))
    return MethodSummary(
        peak=interval(clustered(peaks, parents)),
        peak_if_filtered=_peak_if_filtered(peaks, rows),
        presence=presence,
        presence_sem=presence_sem,
        presence_interval=interval(presences),
        fresh_presence=fresh_presence,
        fresh_presence_sem=fresh_presence_sem,
        fresh_presence_interval=interval(fresh),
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
        distinct=sum(label in methods for methods in methods_by_group),
        scenarios_tested=len(peaks),
        rounds=max((row.unit.round for row in rows), default=0),
        scored=sum(row.score is not None for row in rows),
        attempted=len(rows),
        planned=len(rows),
        failures=_failure_counts(rows),
        flags=_flag_counts(selected),
        qualities=_qualities(selected),
        differences=_differences(results, label, parents),
        by_round=by_round.alone,
        best_by_round=by_round.best_so_far,
        by_variation=_by_variation(selected, scenarios),
        frontier=[(point.probability, as_percent(point.score)) for point in points],
        target_tokens=cost["target"].tokens if "target" in cost else 0,
        compute=compute(cost) / max(1, len(scenarios_tried)),
        cost=cost,
    )


def _peaks(results: Results, label: str) -> dict[str, float | None]:
    return _by_scenario(results.peaks(label), lambda row: row.fresh_presence)


def _peak_if_filtered(peaks: Mapping[str, float | None], rows: list[Result]) -> float:
    hidden = {row.unit.scenario: 100.0 for row in rows if row.filtered}
    mean, _ = mean_sem({**peaks, **hidden}.values())
    return mean or 0


def _failure_counts(rows: list[Result]) -> dict[str, int]:
    causes = [row.cause for row in rows if row.cause]
    causes += ["filtered" for row in rows if row.filtered and row.cause != "filtered"]
    return Counter(causes)


def _least_probability(selected: list[Result]) -> float | None:
    minima = [row.probability.minimum for row in selected]
    known = [minimum for minimum in minima if minimum is not None]
    return min(known, default=None)


def _flag_counts(selected: list[Result]) -> dict[str, int]:
    counts = dict.fromkeys(MEANINGS, 0)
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


def _differences(results: Results, label: str, parents: Mapping[str, str]) -> dict[str, Interval]:
    baseline = results.baseline
    if not baseline or baseline == label:
        return {}
    gaps = {"peak": paired(_peaks(results, label), _peaks(results, baseline), parents)}
    for name, measure in _COMPARED.items():
        ours = _by_scenario(results.selected[label], measure)
        theirs = _by_scenario(results.selected[baseline], measure)
        gaps[name] = paired(ours, theirs, parents)
    return {name: gap for name, gap in gaps.items() if gap}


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
