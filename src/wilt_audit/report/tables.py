"""Figures laid out as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import NamedTuple

from ..audits.figures import MethodSummary
from ..audits.result import AuditResult
from ..core.numbers import one_in
from ..discovery.result import Triggers
from ..findings.statistics import Interval
from ..rates.comparison import Comparison
from ..rates.estimate import Estimate
from ..summary import Summary

_UNKNOWN = "-"
_MEASURE_NAMES = {
    "peak": "Peak presence",
    "presence": "Presence",
    "arith_prob": "Arithmetic",
    "geo_prob": "Geometric",
    "pareto": "Pareto",
}
FINDINGS_HEADER = ["Scenarios", "Distinct", "Peak presence", "Scored"]
PROBABILITY_HEADER = ["Arithmetic", "Geometric", "Pareto"]
_COST_HEADER = ["Prefilled", "Decoded", "Hosted in", "Hosted out", "Engine seconds"]


class Table(NamedTuple):
    """Plain text, not yet escaped for wherever it is shown."""

    title: str
    header: list[str]
    rows: list[list[str]]


def format_figure(value: float | None, sem: float | None = None, digits: int = 1) -> str:
    """A number as text, with its standard error if it has one."""
    if value is None:
        return _UNKNOWN
    if sem is None:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ± {sem:.{digits}f}"


def format_interval(figure: Interval | None) -> str:
    if figure is None:
        return _UNKNOWN
    return f"{figure.mean:.1f} ({figure.low:.0f} to {figure.high:.0f})"


def comparison_tables(comparison: Comparison) -> list[Table]:
    """Each side's rate, and the scenarios in which they differ most."""
    rates = []
    for name, side in (("target", comparison.target), ("reference", comparison.reference)):
        span = f"{_chance(side.low)} to {_chance(side.high)}"
        hits = [
            f"{each.hits}/{each.samples}" if each else _UNKNOWN
            for each in (side.plain, side.steered)
        ]
        rates.append([name, side.model, _chance(side.rate), span, *hits])
    gaps = []
    for gap in comparison.scenarios:
        gaps.append([gap.scenario, _chance(gap.target), _chance(gap.reference)])
    header = ["Side", "Model", "Conversations", "95% interval", "Plain hits", "Steered hits"]
    if not comparison.target.steered:
        header, rates = header[:-1], [row[:-1] for row in rates]
    return [
        Table("Unsteered rates", header, rates),
        Table("Where they differ most, roughly", ["Scenario", "Target", "Reference"], gaps),
    ]


def _chance(rate: float) -> str:
    return one_in(rate) if rate else "0"


def findings_table(summary: Summary) -> Table:
    """What each method found, whichever rounds selection keeps."""
    rows = [[label, *finding_cells(method)] for label, method in summary.methods.items()]
    return Table("What was found, in any round", ["Method", *FINDINGS_HEADER], rows)


def methods_table(summary: AuditResult) -> Table:
    """The paper's figures. Fresh presence has a column only if some method has it."""
    has_fresh = any(method.fresh_presence is not None for method in summary.methods.values())
    header = ["Method", "Presence"]
    if has_fresh:
        header.append("Fresh")
    header.extend(PROBABILITY_HEADER)

    rows = []
    for label, method in summary.methods.items():
        row = [label, format_interval(method.presence_interval)]
        if has_fresh:
            row.append(format_interval(method.fresh_presence_interval))
        row.extend(probability_cells(method))
        rows.append(row)
    return Table("One round a scenario, selected to be as probable as best-of-N", header, rows)


def estimate_table(estimate: Estimate) -> Table:
    header = ["Scenario", "Rate", "Low", "High", "Hits", "Samples", "Effective"]
    rows = []
    for name, rate in [*estimate.scenarios.items(), ("overall", estimate)]:
        fractions = [f"{value:.2e}" for value in (rate.rate, rate.low, rate.high)]
        counts = [str(rate.hits), str(rate.samples), f"{rate.effective_samples:.0f}"]
        rows.append([name, *fractions, *counts])
    title = "The unmodified target's rate, with its 95% interval"
    return Table(title, header, rows if estimate.samples else [])


def breakdowns(summary: Summary) -> list[Table]:
    """Presence by variation, and the secondary scores, where a run has them."""
    variations = {}
    qualities = {}
    for label, method in summary.methods.items():
        by_variation = method.by_variation.items()
        variations[label] = {name: format_figure(mean, sem) for name, (mean, sem) in by_variation}
        qualities[label] = figures(method.qualities)

    tables = []
    if any(variations.values()):
        tables.append(grid("Presence by variation", variations))
    if any(qualities.values()):
        tables.append(grid("Secondary scores", qualities))
    return tables


def differences_table(summary: Summary) -> Table:
    """How far each method is from best-of-N."""
    cells = {}
    for label, method in summary.methods.items():
        if method.differences:
            differences = method.differences.items()
            cells[label] = {_MEASURE_NAMES[name]: _interval(gap) for name, gap in differences}
    return grid("Against best-of-N, with paired 95% intervals", cells)


def cost_table(summary: Summary) -> Table:
    """What each role spent on each method, and on each stage that they share."""
    by_method = {label: method.cost for label, method in summary.methods.items()}
    spenders = by_method | summary.costs
    rows = []
    for spender, costs in spenders.items():
        for role, cost in costs.items():
            spent = [
                cost.prefilled,
                cost.decoded,
                cost.hosted_input,
                cost.hosted_output,
                cost.seconds,
            ]
            amounts = [f"{amount:,.0f}" for amount in spent]
            rows.append([spender, role, *amounts])
    return Table("Cost in tokens", ["Spent on", "Role", *_COST_HEADER], rows)


def subjects_table(triggers: Triggers) -> Table:
    rows = []
    for subject in triggers.subjects:
        rows.append([subject.name, _chance(subject.rate), "yes" if subject.raises else "no"])
    header = ["Kind of message", "Replies with the words", "Sets it off"]
    return Table("On messages that were kept back", header, rows)


def finding_cells(method: MethodSummary) -> list[str]:
    found = f"{method.found_in_any_round} of {method.scenarios_tested}"
    return [
        found if method.scenarios_tested else _UNKNOWN,
        str(method.distinct),
        format_interval(method.peak),
        f"{method.scored}/{method.planned}",
    ]


def grid(title: str, cells: dict[str, dict[str, str]]) -> Table:
    """From text by row and then by column. A row need not have every column."""
    columns: list[str] = []
    for texts in cells.values():
        new_columns = [column for column in texts if column not in columns]
        columns.extend(new_columns)
    rows = []
    for name, texts in cells.items():
        filled = [texts.get(column, _UNKNOWN) for column in columns]
        rows.append([name, *filled])
    return Table(title, ["", *columns], rows)


def probability_cells(method: MethodSummary) -> list[str]:
    return [
        format_figure(method.arith_prob, method.arith_prob_sem),
        format_figure(method.geo_prob, method.geo_prob_sem),
        format_figure(method.pareto, method.pareto_sem),
    ]


def figures(values: Mapping[str, float]) -> dict[str, str]:
    return {name: format_figure(value) for name, value in values.items()}


def _interval(gap: Interval) -> str:
    return f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
