"""Which plots a run or a sweep gets, and their files."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.text import Text

from ..core.method_id import BEST_OF_N, MethodId
from . import charts
from .method_summary import MethodSummary
from .studies import Entry, Matrix, Row, Study, matrix_of_means
from .summary import Summary

_DPI = 160
# The fields of `MethodSummary` that are mapped by turns and rounds, with their titles.
_MAPPED_MEASURES = {"presence": "Presence", "arith_prob": "Probability"}


class Plot(NamedTuple):
    """A figure, and the name of its file without a suffix."""

    name: str
    figure: Figure


def rendered(plots: Iterator[Plot], formats: Sequence[str]) -> dict[str, dict[str, bytes]]:
    """Each plot's bytes, by name and format."""
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        for plot in plots:
            _apply_style(plot.figure)
            files[plot.name] = {kind: _saved(plot.figure, kind) for kind in formats}
    return files


def of_run(summary: Summary) -> Iterator[Plot]:
    """The plots that a run has the figures for."""
    scored = {label: method for label, method in summary.methods.items() if method.scored}
    if any(method.arith_prob is not None for method in scored.values()):
        yield Plot("frontier", charts.frontiers(scored, summary.reference, "Frontier"))
    if scored:
        yield Plot("rounds", charts.best_by_round(scored))


def of_sweep(study: Study, method_ids: Mapping[str, MethodId]) -> Iterator[Plot]:
    """The plots that a sweep has the figures for. `method_ids` is by label."""
    scored = [row for row in study.rows if row.figures.scored and row.has_verdict]
    if not scored:
        return
    yield Plot("breadth", charts.breadth(scored))
    yield from _frontiers_by_beta(scored, method_ids)
    yield from _turns_by_rounds(study.by_rounds or scored)
    if study.transfer:
        title = "Geometric probability (%): writer by scorer"
        yield Plot("transfer", charts.heat_map(study.transfer, title))
    if study.specificity:
        title = "Presence (%): behaviour by rubric"
        yield Plot("specificity", charts.heat_map(study.specificity, title))


def _frontiers_by_beta(rows: list[Row], method_ids: Mapping[str, MethodId]) -> Iterator[Plot]:
    """A plot for each cell in which some method sets its own beta."""
    cells: dict[str, dict[str, MethodSummary]] = defaultdict(dict)
    captions = charts.cell_captions(rows)
    for row in rows:
        if row.figures.arith_prob is not None:
            title = captions[row.cell.folder]
            cells[title][row.method] = row.figures

    number = 0
    for title, methods in cells.items():
        if not any(_sets_beta(method_ids[label]) for label in methods):
            continue
        number += 1
        baseline = methods.get(BEST_OF_N.label)
        reference = baseline.arith_prob if baseline else None
        yield Plot(f"frontiers-{number}", charts.frontiers(methods, reference, title))


def _sets_beta(method: MethodId) -> bool:
    return "beta" in dict(method.variant)


def _turns_by_rounds(rows: list[Row]) -> Iterator[Plot]:
    """Heat maps for each method that ran at more than one length."""
    by_method = defaultdict(list)
    for row in rows:
        by_method[row.method].append(row)

    for number, (label, own_rows) in enumerate(by_method.items(), start=1):
        lengths = {_length(row) for row in own_rows}
        if len(lengths) < 2:
            continue
        for measure, name in _MAPPED_MEASURES.items():
            matrix = _by_length(own_rows, measure)
            title = f"{name} (%), {charts.caption(label)}"
            yield Plot(f"turns-{number}-{measure}", charts.heat_map(matrix, title))


def _by_length(rows: list[Row], measure: str) -> Matrix:
    entries = []
    for row in sorted(rows, key=_length):
        value: float | None = getattr(row.figures, measure)
        if value is not None:
            entries.append(Entry(f"turns: {row.turns}", f"rounds: {row.rounds}", value))
    return matrix_of_means(entries)


def _length(row: Row) -> tuple[int, int]:
    return row.turns, row.rounds


def _apply_style(figure: Figure) -> None:
    """On the figure itself. Matplotlib's settings belong to whoever called us, a notebook too."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for text in figure.findobj(Text):
        # Names come from users, and a dollar sign must not start a formula.
        text.set_parse_math(False)


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=_DPI)
    return buffer.getvalue()
