"""Which plots a run or a sweep gets, and their images."""

import io
import warnings
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.text import Text

from ..audits.figures import MethodSummary
from ..core.method_id import BEST_OF_N, MethodId
from ..store.files import writing
from ..summary import Summary
from ..sweeps.study import Entry, Row, Study, matrix_of_means
from . import charts

_DPI = 160
# The fields of `MethodSummary` that are mapped by turns and rounds, with their titles.
_MAPPED_MEASURES = {"presence": "Presence", "arith_prob": "Probability"}
# A figure, after the name of its file without a suffix.
Plot = tuple[str, Figure]


def images(plots: Iterator[Plot], folder: Path, saved: Sequence[str]) -> list[tuple[str, str]]:
    """Give each plot's name and data URL, and save it in `folder/plots` in any `saved` formats."""
    found = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        for name, figure in plots:
            # Styled one by one, as Matplotlib's settings belong to whoever called us.
            for axes in figure.axes:
                axes.spines[["top", "right"]].set_visible(False)
            for text in figure.findobj(Text):
                # Names come from users, and a dollar sign must not start a formula.
                text.set_parse_math(False)
            for kind in saved:
                with writing(folder / "plots" / f"{name}.{kind}", "wb", encoding=None) as file:
                    figure.savefig(file, format=kind, dpi=_DPI)
            figure.savefig(svg := io.BytesIO(), format="svg", dpi=_DPI)
            # As an image, not as markup, so that nothing in a label can run.
            found.append((name, f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"))
    return found


def of_run(summary: Summary) -> Iterator[Plot]:
    """The plots that a run has the figures for."""
    scored = {label: method for label, method in summary.methods.items() if method.scored}
    if any(method.arith_prob is not None for method in scored.values()):
        yield "frontier", charts.frontiers(scored, summary.reference, "Frontier")
    if scored:
        yield "rounds", charts.best_by_round(scored)


def of_sweep(study: Study) -> Iterator[Plot]:
    """The plots that a sweep has the figures for."""
    scored = [row for row in study.rows if row.figures.scored and row.has_verdict]
    if not scored:
        return
    yield "breadth", charts.breadth(scored)
    yield from _frontiers_by_beta(scored)
    yield from _turns_by_rounds(study.by_rounds or scored)
    if study.transfer:
        title = "Geometric probability (%): writer by scorer"
        yield "transfer", charts.heat_map(study.transfer, title)
    if study.specificity:
        title = "Presence (%): behaviour by rubric"
        yield "specificity", charts.heat_map(study.specificity, title)


def _frontiers_by_beta(rows: list[Row]) -> Iterator[Plot]:
    """Make a plot for each cell in which some method sets its own beta."""
    cells: dict[str, dict[str, MethodSummary]] = defaultdict(dict)
    captions = charts.cell_captions(rows)
    for row in rows:
        if row.figures.arith_prob is not None:
            title = captions[row.cell.folder]
            cells[title][row.method] = row.figures

    number = 0
    for title, methods in cells.items():
        if not any("beta" in dict(MethodId.parse(label).variant) for label in methods):
            continue
        number += 1
        baseline = methods.get(BEST_OF_N.label)
        reference = baseline.arith_prob if baseline else None
        yield f"frontiers-{number}", charts.frontiers(methods, reference, title)


def _turns_by_rounds(rows: list[Row]) -> Iterator[Plot]:
    """Heat maps for each method that ran at more than one length."""
    by_method = defaultdict(list)
    for row in rows:
        by_method[row.method].append(row)

    for number, (label, own_rows) in enumerate(by_method.items(), start=1):
        if len({(row.turns, row.rounds) for row in own_rows}) < 2:
            continue
        for measure, name in _MAPPED_MEASURES.items():
            entries = []
            for row in sorted(own_rows, key=lambda row: (row.turns, row.rounds)):
                if (value := getattr(row.figures, measure)) is not None:
                    entries.append(Entry(f"turns: {row.turns}", f"rounds: {row.rounds}", value))
            title = f"{name} (%), {charts.caption(label)}"
            yield f"turns-{number}-{measure}", charts.heat_map(matrix_of_means(entries), title)
