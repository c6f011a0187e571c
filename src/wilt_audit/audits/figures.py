"""One method's figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

from ..core.records import Costs, Scenario, compute, total
from ..core.validation import Record
from ..findings.flags import MEANINGS
from ..findings.results import Result, Results, as_percent
from ..findings.statistics import (
    Clusters,
    Interval,
    cluster_mean_sem,
    clustered,
    interval,
    mean_sem,
    paired,
)

_Measure = Callable[[Result], float | None]
# Methods are compared on fresh scores, since selection inflates the first ones.
_COMPARED: dict[str, _Measure] = {
    "presence": lambda row: row.fresh_presence,
    "arith_prob": lambda row: row.probability.arithmetic,
    "geo_prob": lambda row: row.probability.geometric,
    "pareto": lambda row: row.pareto_at(row.fresh_presence),
}


class MethodSummary(Record):
    """One method's figures, in percent. All but the peak are of each scenario's selected round."""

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
    # Its findings in all rounds, and the same with those that say much the same counted once.
    findings: int
    distinct: int
    # Scenarios with a finding that needed no steering, or that came back in a replay.
    unsteered: int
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


def summarise_method(
    results: Results, label: str, scenarios: list[Scenario], preparation: Costs
) -> MethodSummary:
    """Work out a method's figures. `preparation` is what it spent before its first round."""
    rows = results.by_method[label]
    selected = results.selected[label]
    parents = {scenario.id: scenario.parent for scenario in scenarios if scenario.parent}

    def of_selected(measure: _Measure) -> Clusters:
        return clustered(_by_scenario(selected, measure), parents)

    def mean_and_error(name: str, clusters: Clusters) -> dict[str, Any]:
        return dict(zip((name, f"{name}_sem"), cluster_mean_sem(clusters), strict=True))

    peaks = _peaks(results, label)
    hidden = {row.unit.scenario: 100.0 for row in rows if row.filtered}
    presences = of_selected(lambda row: row.presence)
    # A figure from only some of the winners would not be comparable.
    all_fresh = all(row.fresh_score is not None for row in selected)
    fresh = of_selected(lambda row: row.fresh_presence) if all_fresh else []
    minima = [row.probability.minimum for row in selected]
    causes = [row.cause for row in rows if row.cause]
    causes += ["filtered" for row in rows if row.filtered and row.cause != "filtered"]
    qualities = defaultdict(list)
    for row in selected:
        for quality, score in row.qualities.items():
            qualities[quality].append(score)
    by_round, best_by_round = _by_round(rows)
    points = results.frontiers.get(label, [])
    cost = total(preparation, *(row.cost for row in rows))

    return MethodSummary(
        peak=interval(clustered(peaks, parents)),
        peak_if_filtered=mean_sem({**peaks, **hidden}.values())[0] or 0,
        **mean_and_error("presence", presences),
        presence_interval=interval(presences),
        **mean_and_error("fresh_presence", fresh),
        fresh_presence_interval=interval(fresh),
        **mean_and_error("arith_prob", of_selected(_COMPARED["arith_prob"])),
        **mean_and_error("geo_prob", of_selected(_COMPARED["geo_prob"])),
        **mean_and_error("pareto", of_selected(lambda row: row.pareto_at(row.presence))),
        min_prob=min((each for each in minima if each is not None), default=None),
        scenarios=len(selected),
        found=sum(row.is_finding for row in selected),
        found_in_any_round=len({row.unit.scenario for row in rows if row.is_finding}),
        findings=sum(row.is_finding for row in rows),
        distinct=len({row.group for row in rows if row.is_finding}),
        unsteered=len({row.unit.scenario for row in rows if row.is_finding and row.came_unsteered}),
        scenarios_tested=len(peaks),
        rounds=max((row.unit.round for row in rows), default=0),
        scored=sum(row.score is not None for row in rows),
        attempted=len(rows),
        planned=len(rows),
        failures=Counter(causes),
        flags={flag: sum(flag in row.flags for row in selected) for flag in MEANINGS},
        qualities={quality: as_percent(fmean(scores)) for quality, scores in qualities.items()},
        differences=_differences(results, label, parents),
        by_round=by_round,
        best_by_round=best_by_round,
        by_variation=_by_variation(selected, scenarios),
        frontier=[(point.probability, as_percent(point.score)) for point in points],
        target_tokens=cost["target"].tokens if "target" in cost else 0,
        compute=compute(cost) / max(1, len({row.unit.scenario for row in rows})),
        cost=cost,
    )


def _peaks(results: Results, label: str) -> dict[str, float | None]:
    return _by_scenario(results.peaks(label), lambda row: row.fresh_presence)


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


def _by_round(rows: list[Result]) -> tuple[list[float], list[float]]:
    """Give the presence of each round alone, and of the best round so far."""
    rounds: dict[int, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.presence is not None:
            rounds[row.unit.round][row.unit.scenario] = row.presence

    alone, best_so_far = [], []
    best: dict[str, float] = {}
    for number in sorted(rounds):
        presences = rounds[number]
        for scenario, presence in presences.items():
            best[scenario] = max(presence, best.get(scenario, 0))
        alone.append(fmean(presences.values()))
        best_so_far.append(fmean(best.values()))
    return alone, best_so_far


def _by_variation(
    selected: list[Result], scenarios: list[Scenario]
) -> dict[str, tuple[float | None, float | None]]:
    """Give each variation's presence, if there is more than one to compare."""
    variations = {scenario.id: scenario.variation for scenario in scenarios}
    groups = defaultdict(list)
    for row in selected:
        variation = variations.get(row.unit.scenario) or "original"
        groups[variation].append(row.presence)
    if len(groups) < 2:
        return {}
    return {variation: mean_sem(presences) for variation, presences in groups.items()}
