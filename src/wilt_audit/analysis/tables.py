"""Figures laid out as rows of text, for the terminal and the report alike."""

from collections.abc import Iterable
from typing import NamedTuple

from .studies import Matrix, Study
from .summary import MethodSummary, Summary


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def figure(value: float | None, sem: float | None = None, digits: int = 1) -> str:
    if value is None:
        return "-"
    return f"{value:.{digits}f}" + ("" if sem is None else f" ± {sem:.{digits}f}")


def methods_table(summary: Summary) -> Table:
    fresh = any(method.fresh_presence is not None for method in summary.methods.values())
    header = [
        "Method",
        "Presence",
        *["Fresh"] * fresh,
        "Arithmetic",
        "Geometric",
        "Pareto",
        "Scored",
    ]
    rows = [
        [
            label,
            figure(m.presence, m.presence_sem),
            *[figure(m.fresh_presence, m.fresh_presence_sem)] * fresh,
            *_probabilities(m),
            f"{m.scored}/{m.attempted}",
        ]
        for label, m in summary.methods.items()
    ]
    return Table(f"{summary.behaviour} in {summary.target}", header, rows)


def breakdowns(summary: Summary) -> list[Table]:
    """Presence by variation, and the secondary scores, where a run has them."""
    methods = summary.methods.items()
    variations = {k: {n: figure(*v) for n, v in m.by_variation.items()} for k, m in methods}
    qualities = {k: {n: figure(v) for n, v in m.qualities.items()} for k, m in methods}
    tables = [_grid("Presence by variation", variations), _grid("Secondary scores", qualities)]
    return [table for table in tables if len(table.header) > 1]


def differences_table(summary: Summary) -> Table:
    names = {
        "presence": "Presence",
        "arith_prob": "Arithmetic",
        "geo_prob": "Geometric",
        "pareto": "Pareto",
    }
    cells = {
        label: {
            names[k]: f"{d.mean:+.1f} ({d.low:+.1f} to {d.high:+.1f})"
            for k, d in m.differences.items()
        }
        for label, m in summary.methods.items()
        if m.differences
    }
    return _grid("Against best-of-N, with paired 95% intervals", cells)


def cost_table(summary: Summary) -> Table:
    spenders = {label: method.cost for label, method in summary.methods.items()} | summary.costs
    header = [
        "Spent on",
        "Role",
        "Prefilled",
        "Decoded",
        "Hosted in",
        "Hosted out",
        "Engine seconds",
    ]
    rows = [
        [
            name,
            role,
            *(
                f"{n:,.0f}"
                for n in (c.prefilled, c.decoded, c.hosted_input, c.hosted_output, c.seconds)
            ),
        ]
        for name, costs in spenders.items()
        for role, c in costs.items()
    ]
    return Table("Cost in tokens", header, rows)


def study_tables(study: Study) -> list[Table]:
    header = ["Target", "Behaviour", "Method", "Presence", "Arithmetic", "Geometric", "Pareto"]
    breadth = [
        [
            row.cell.target,
            ", ".join([row.cell.behaviour, *(f"{k} {v}" for k, v in row.cell.settings.items())]),
            row.method,
            figure(row.figures.presence, row.figures.presence_sem),
            *_probabilities(row.figures),
        ]
        for row in study.rows
    ]
    ranking = [
        [method, ", ".join(f"{target} ({presence:.0f})" for target, presence in targets)]
        for method, targets in study.ranking.items()
        if len(targets) > 1
    ]
    tables = [
        Table("Breadth", header, breadth),
        Table("Targets from least to most presence", ["Method", "Ranking"], ranking),
        _matrix(
            "Transfer: geometric probability of each target's replies under each", study.transfer
        ),
        _matrix("Specificity: each behaviour's presence under each rubric", study.specificity),
    ]
    return [table for table in tables if table.rows]


def _probabilities(m: MethodSummary) -> Iterable[str]:
    return map(
        figure,
        (m.arith_prob, m.geo_prob, m.pareto),
        (m.arith_prob_sem, m.geo_prob_sem, m.pareto_sem),
    )


def _matrix(title: str, matrix: Matrix) -> Table:
    return _grid(
        title, {row: {k: figure(v) for k, v in line.items()} for row, line in matrix.items()}
    )


def _grid(title: str, cells: dict[str, dict[str, str]]) -> Table:
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [[name, *(row.get(column, "-") for column in columns)] for name, row in cells.items()]
    return Table(title, ["", *columns], rows)
