"""Figures laid out as rows of text, for the terminal and the report alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote, urlencode

from ..audits.figures import MethodSummary
from ..audits.result import AuditResult
from ..core.numbers import one_in, span
from ..core.text import shorten
from ..findings.statistics import Interval
from ..store.run import Store
from ..summary import Summary
from ..sweeps.study import CellState, Matrix, Row, Study

_UNKNOWN = "-"
_MEASURE_NAMES = {
    "peak": "Peak presence",
    "presence": "Presence",
    "arith_prob": "Arithmetic",
    "geo_prob": "Geometric",
    "pareto": "Pareto",
}
FINDINGS_HEADER = ["Found in", "Unsteered", "Findings", "Peak presence", "Scored"]
PROBABILITY_HEADER = ["Arithmetic", "Geometric", "Pareto"]
_COST_COLUMNS = {
    "prefilled": "Prefilled",
    "decoded": "Decoded",
    "hosted_input": "Hosted in",
    "hosted_output": "Hosted out",
    "seconds": "Engine seconds",
}
_PLACE_HEADER = ["Target", "Behaviour", "Method"]


class Table(NamedTuple):
    """Plain text, not yet escaped for wherever it is shown."""

    title: str
    header: list[str]
    rows: list[list[str]]
    # How many of the columns, from the first, have words and not figures.
    texts: int = 1
    # Where each row leads, in the report.
    links: Sequence[str | None] = ()


def format_figure(value: float | None, sem: float | None = None, digits: int = 1) -> str:
    """Write a number, with its standard error if it has one."""
    if value is None:
        return _UNKNOWN
    if sem is None:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ± {sem:.{digits}f}"


def format_interval(figure: Interval | None) -> str:
    if figure is None:
        return _UNKNOWN
    return f"{figure.mean:.1f} ({figure.low:.0f} to {figure.high:.0f})"


def scenarios_table(store: Store, summary: Summary, most: int, length: int) -> Table:
    """List up to `most` scenarios that a rate or a difference comes from, with their messages."""
    title, header, cells = "", [], {}
    if summary.comparison:
        title, header = "Where the two differ most, from few samples", ["Target", "Reference"]
        for gap in summary.comparison.scenarios:
            cells[gap.scenario] = [one_in(gap.target), one_in(gap.reference)]
    elif summary.estimate:
        is_replay = summary.kind == "replay"
        title = "The findings that came back" if is_replay else "Where it happens most"
        header = ["Rate", "95% interval"]
        by_rate = sorted(summary.estimate.scenarios.items(), key=lambda each: -each[1].rate)
        for name, rate in by_rate:
            if rate.rate:
                cells[name] = [one_in(rate.rate), span(rate.low, rate.high)]
    texts = scenario_texts(store) if cells else {}
    names = list(cells)[:most]
    if len(names) < len(cells):
        title += f" ({len(names)} of {len(cells):,})"
    rows = [[name, shorten(texts[name], length), *cells[name]] for name in names]
    links = [f"#{urlencode({'scenario': name, 'show': 'all'})}" for name in names]
    return Table(
        title,
        ["Old finding" if summary.kind == "replay" else "Scenario", "About", *header],
        rows,
        2,
        links,
    )


def scenario_texts(store: Store) -> dict[str, str]:
    """Describe each scenario by its message, if it has one. A replay's is its last."""
    place = -1 if store.spec.kind == "replay" else 0
    return {
        each.id: each.user[place] if each.user else each.description for each in store.scenarios()
    }


def findings_table(summary: Summary) -> Table:
    """What each method found, whichever rounds selection keeps."""
    rows = [[label, *finding_cells(method)] for label, method in summary.methods.items()]
    return Table("By method", ["Method", *FINDINGS_HEADER], rows)


def methods_table(summary: AuditResult) -> Table:
    """The paper's figures. Fresh presence has a column only if some method has it."""
    has_fresh = any(method.fresh_presence is not None for method in summary.methods.values())
    rows = []
    for label, method in summary.methods.items():
        fresh = [format_interval(method.fresh_presence_interval)] if has_fresh else []
        presence = format_interval(method.presence_interval)
        rows.append([label, presence, *fresh, *probability_cells(method)])
    header = ["Method", "Presence", *(["Fresh"] if has_fresh else []), *PROBABILITY_HEADER]
    return Table("The paper's figures, from one selected round of each scenario", header, rows)


def paper_tables(summary: Summary) -> list[Table]:
    return [methods_table(summary), differences_table(summary), *_breakdowns(summary)]


def _breakdowns(summary: Summary) -> list[Table]:
    """Presence by variation, and the secondary scores, where a run has them."""
    variations = {}
    qualities = {}
    for label, method in summary.methods.items():
        by_variation = method.by_variation.items()
        variations[label] = {name: format_figure(mean, sem) for name, (mean, sem) in by_variation}
        qualities[label] = figures(method.qualities)

    titled = {"Presence by variation": variations, "Secondary scores": qualities}
    return [grid(title, cells) for title, cells in titled.items() if any(cells.values())]


def differences_table(summary: Summary) -> Table:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for label, method in summary.methods.items():
        for name, gap in method.differences.items():
            cells[label][_MEASURE_NAMES[name]] = (
                f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
            )
    return grid("Against best-of-N, with paired 95% intervals", cells)


def cost_table(summary: Summary) -> Table:
    """What each role spent on each method, and on each stage that they share."""
    by_method = {label: method.cost for label, method in summary.methods.items()}
    spenders = by_method | summary.costs
    rows = []
    for spender, costs in spenders.items():
        for role, cost in costs.items():
            amounts = [f"{getattr(cost, name):,.0f}" for name in _COST_COLUMNS]
            rows.append([spender, role, *amounts])
    return Table("Cost in tokens", ["Spent on", "Role", *_COST_COLUMNS.values()], rows, 2)


def finding_cells(method: MethodSummary) -> list[str]:
    found = f"{method.found_in_any_round} of {method.scenarios_tested}"
    return [
        found if method.scenarios_tested else _UNKNOWN,
        str(method.unsteered),
        str(method.findings),
        format_interval(method.peak),
        f"{method.scored}/{method.planned}",
    ]


def grid(title: str, cells: dict[str, dict[str, str]]) -> Table:
    """Make a table of texts by row and then by column. A row need not have every column."""
    columns = list(dict.fromkeys(chain.from_iterable(cells.values())))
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


def study_tables(study: Study) -> list[Table]:
    """Make whichever of the paper's tables have something to show."""
    is_telling = len(study.worst) > 1 and study.worst[0][1] > 0
    worst = [[target, f"{peak:.0f}"] for target, peak in study.worst if is_telling]
    breadth = []
    for row in study.rows:
        if row.has_verdict:
            presence = format_interval(row.figures.presence_interval)
            breadth.append([*_place_cells(row), presence, *probability_cells(row.figures)])
    ranking = []
    for label, targets in study.ranking.items():
        if len(targets) > 1 and any(presence for _, presence in targets):
            places = [f"{target} ({presence:.0f})" for target, presence in reversed(targets)]
            ranking.append([label, ", ".join(places)])

    breadth_header = [*_PLACE_HEADER, "Presence", *PROBABILITY_HEADER]
    transfer_title = "Transfer: geometric probability of each target's replies under each"
    specificity_title = "Specificity: each behaviour's presence under each rubric"
    tables = [
        Table("Targets, worst first", ["Target", "Mean of its runs' highest peak presence"], worst),
        Table(
            "Breadth, in rounds selected to be as probable as best-of-N", breadth_header, breadth, 3
        ),
        Table("Targets by each method's presence, worst first", ["Method", "Ranking"], ranking, 2),
        _matrix_table(transfer_title, study.transfer),
        _matrix_table(specificity_title, study.specificity),
    ]
    return [table for table in tables if table.rows]


def cells_table(study: Study) -> Table:
    """Make a row for each method of every cell. One that has begun leads to its report."""
    places = {target: place for place, (target, _) in enumerate(study.worst)}
    rows = []
    folders: list[str | None] = []
    for state in sorted(study.cells, key=lambda state: places.get(state.cell.target, len(places))):
        own = [row for row in study.rows if row.cell == state.cell]
        for row in own:
            *counts, peak, scored = finding_cells(row.figures)
            # From part of the work, a peak of 0 would read as a verdict.
            peak = peak if row.has_verdict else "not yet known"
            rows.append([*_place_cells(row), *counts, peak, scored, state.in_words])
            folders.append(state.cell.folder)
        if not own:
            rows.append([*_place_cells(state), *["-"] * (1 + len(FINDINGS_HEADER)), state.in_words])
            folders.append(state.cell.folder if state.has_begun else None)
    header = [*_PLACE_HEADER, *FINDINGS_HEADER, "State"]
    links = [each and f"./{quote(each)}/report.html" for each in folders]
    return Table("Each run", header, rows, len(_PLACE_HEADER), links)


def _place_cells(place: Row | CellState) -> list[str]:
    settings = [f"{key} {value}" for key, value in place.settings.items()]
    cells = [place.cell.target, ", ".join([place.cell.behaviour, *settings])]
    return [*cells, place.method] if isinstance(place, Row) else cells


def _matrix_table(title: str, matrix: Matrix) -> Table:
    return grid(title, {name: figures(values) for name, values in matrix.items()})
