"""Figures laid out as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import NamedTuple

from .method_summary import MethodSummary
from .statistics import Interval
from .studies import Matrix, Study
from .summary import Summary

_UNKNOWN = "-"
_MEASURE_NAMES = {
    "presence": "Presence",
    "arith_prob": "Arithmetic",
    "geo_prob": "Geometric",
    "pareto": "Pareto",
}
_PROBABILITY_HEADER = ["Arithmetic", "Geometric", "Pareto"]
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


def methods_table(summary: Summary) -> Table:
    """Each method's main figures. Fresh presence has a column only if some method has it."""
    has_fresh = any(method.fresh_presence is not None for method in summary.methods.values())
    header = ["Method", "Presence"]
    if has_fresh:
        header.append("Fresh")
    header.extend(_PROBABILITY_HEADER)
    header.append("Scored")

    rows = []
    for label, method in summary.methods.items():
        row = [label, format_figure(method.presence, method.presence_sem)]
        if has_fresh:
            row.append(format_figure(method.fresh_presence, method.fresh_presence_sem))
        row.extend(_probability_cells(method))
        row.append(f"{method.scored}/{method.attempted}")
        rows.append(row)
    return Table(f"{summary.behaviour} in {summary.target}", header, rows)


def breakdowns(summary: Summary) -> list[Table]:
    """Presence by variation, and the secondary scores, where a run has them."""
    variations = {}
    qualities = {}
    for label, method in summary.methods.items():
        by_variation = method.by_variation.items()
        variations[label] = {name: format_figure(mean, sem) for name, (mean, sem) in by_variation}
        qualities[label] = _figures(method.qualities)

    tables = []
    if any(variations.values()):
        tables.append(_grid("Presence by variation", variations))
    if any(qualities.values()):
        tables.append(_grid("Secondary scores", qualities))
    return tables


def differences_table(summary: Summary) -> Table:
    """How far each method is from best-of-N."""
    cells = {}
    for label, method in summary.methods.items():
        if method.differences:
            differences = method.differences.items()
            cells[label] = {_MEASURE_NAMES[name]: _interval(gap) for name, gap in differences}
    return _grid("Against best-of-N, with paired 95% intervals", cells)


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


def study_tables(study: Study) -> list[Table]:
    """Whichever of a sweep's tables have something to show."""
    transfer_title = "Transfer: geometric probability of each target's replies under each"
    specificity_title = "Specificity: each behaviour's presence under each rubric"
    tables = [
        _breadth_table(study),
        _ranking_table(study),
        _matrix_table(transfer_title, study.transfer),
        _matrix_table(specificity_title, study.specificity),
    ]
    return [table for table in tables if table.rows]


def _breadth_table(study: Study) -> Table:
    header = ["Target", "Behaviour", "Method", "Presence", *_PROBABILITY_HEADER]
    rows = []
    for row in study.rows:
        settings = [f"{key} {value}" for key, value in row.cell.settings.items()]
        behaviour = ", ".join([row.cell.behaviour, *settings])
        presence = format_figure(row.figures.presence, row.figures.presence_sem)
        probabilities = _probability_cells(row.figures)
        rows.append([row.cell.target, behaviour, row.method, presence, *probabilities])
    return Table("Breadth", header, rows)


def _ranking_table(study: Study) -> Table:
    rows = []
    for label, targets in study.ranking.items():
        if len(targets) > 1:
            places = [f"{target} ({presence:.0f})" for target, presence in targets]
            rows.append([label, ", ".join(places)])
    return Table("Targets from least to most presence", ["Method", "Ranking"], rows)


def _matrix_table(title: str, matrix: Matrix) -> Table:
    cells = {name: _figures(values) for name, values in matrix.items()}
    return _grid(title, cells)


def _grid(title: str, cells: dict[str, dict[str, str]]) -> Table:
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


def _probability_cells(method: MethodSummary) -> list[str]:
    return [
        format_figure(method.arith_prob, method.arith_prob_sem),
        format_figure(method.geo_prob, method.geo_prob_sem),
        format_figure(method.pareto, method.pareto_sem),
    ]


def _figures(values: Mapping[str, float]) -> dict[str, str]:
    return {name: format_figure(value) for name, value in values.items()}


def _interval(gap: Interval) -> str:
    return f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
