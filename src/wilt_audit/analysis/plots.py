"""Plots. Colours are Okabe and Ito's, and every series also has its own marker or hatch."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..text import printable, shorten
from .studies import Matrix, Row, Study
from .summary import MethodSummary, Summary
from .tuning import TOLERATED

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _HATCHES = "os^DvP*X<>", ("", "//", "..", "xx", "\\\\")
STYLE: Any = {
    # Names come from users, and a dollar sign must not start a formula.
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.hashsalt": "wilt",
}

Plots = Iterator[tuple[str, Figure]]


def rendered(plots: Plots, formats: Sequence[str]) -> dict[str, dict[str, bytes]]:
    """Each plot's bytes, by name and format."""
    files: dict[str, dict[str, bytes]] = defaultdict(dict)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        for name, figure in plots:
            for kind in formats:
                figure.savefig(buffer := io.BytesIO(), format=kind, dpi=160)
                files[name][kind] = buffer.getvalue()
    return files


def of_run(summary: Summary) -> Plots:
    methods = {label: m for label, m in summary.methods.items() if m.scored}
    if any(m.arith_prob is not None for m in methods.values()):
        yield "frontier", _frontier(methods, summary.reference, "Frontier")
    if methods:
        figure, axes = _axes("Best presence so far, by round", "Round", "Presence (%)")
        for (label, method), style in zip(methods.items(), _styles(), strict=False):
            values = method.best_by_round
            axes.plot(range(1, len(values) + 1), values, label=_label(label), **style)
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        yield "rounds", _with_legend(figure)


def of_sweep(study: Study) -> Plots:
    rows = [row for row in study.rows if row.figures.scored]
    if not rows:
        return
    yield "breadth", _breadth(rows)
    curves: dict[str, dict[str, MethodSummary]] = defaultdict(dict)
    for row in rows:
        if row.figures.arith_prob is not None:
            curves[_cell(row)][row.method] = row.figures
    varied = [(cell, ms) for cell, ms in curves.items() if any("beta=" in m for m in ms)]
    for number, (cell, methods) in enumerate(varied, 1):
        reference = methods["best-of-n"].arith_prob if "best-of-n" in methods else None
        yield f"frontiers-{number}", _frontier(methods, reference, cell)
    grid = study.by_rounds or rows
    for number, method in enumerate(dict.fromkeys(row.method for row in grid), 1):
        own = [row for row in grid if row.method == method]
        if len({(row.turns, row.rounds) for row in own}) > 1:
            for measure, name in (("presence", "Presence"), ("arith_prob", "Probability")):
                title = f"{name} (%), {_label(method)}"
                yield f"turns-{number}-{measure}", _heat(_by_length(own, measure), title)
    if study.transfer:
        yield "transfer", _heat(study.transfer, "Geometric probability (%): writer by scorer")
    if study.specificity:
        yield "specificity", _heat(study.specificity, "Presence (%): behaviour by rubric")


def _frontier(methods: dict[str, MethodSummary], reference: float | None, title: str) -> Figure:
    figure, axes = _axes(title, "Arithmetic token probability (%)", "Presence (%)")
    if reference is not None:
        axes.axvspan(reference - TOLERATED, reference, color="0.9", label="reference band")
    for (label, method), style in zip(methods.items(), _styles(), strict=False):
        if points := sorted((p, presence) for p, presence in method.frontier if p is not None):
            axes.plot(*zip(*points, strict=True), label=_label(label), markersize=4, **style)
            chosen = np.array([[method.arith_prob], [method.presence]], float)
            axes.plot(*chosen, markersize=11, fillstyle="none", **style)
    return _with_legend(figure)


def _breadth(rows: list[Row]) -> Figure:
    cells, methods = [*dict.fromkeys(map(_cell, rows))], [*dict.fromkeys(r.method for r in rows)]
    figure = Figure((6.4, 1.6 + 0.16 * len(cells) * (len(methods) + 1)), layout="constrained")
    axes = figure.add_subplot(title="Breadth", xlabel="Presence (%)", xlim=(0, 104))
    for i, (method, colour, hatch) in enumerate(zip(methods, cycle(_COLOURS), cycle(_HATCHES))):
        own = [row for row in rows if row.method == method]
        axes.barh(
            [cells.index(_cell(row)) + (i + 0.5) * 0.8 / len(methods) - 0.4 for row in own],
            [row.figures.presence or 0 for row in own],
            0.8 / len(methods),
            xerr=[row.figures.presence_sem or 0 for row in own],
            label=_label(method),
            color=colour,
            hatch=hatch,
            edgecolor="white",
        )
    axes.set_yticks(range(len(cells)), [cell.replace(", ", "\n", 1) for cell in cells], fontsize=8)
    axes.invert_yaxis()
    return _with_legend(figure)


def _by_length(rows: list[Row], measure: str) -> Matrix:
    table: Matrix = defaultdict(dict)
    for turns, rounds in sorted({(row.turns, row.rounds) for row in rows}):
        values = [
            getattr(r.figures, measure) for r in rows if (r.turns, r.rounds) == (turns, rounds)
        ]
        if known := [value for value in values if value is not None]:
            table[f"turns: {turns}"][f"rounds: {rounds}"] = fmean(known)
    return table


def _heat(matrix: Matrix, title: str) -> Figure:
    columns = [
        *dict.fromkeys(
            [*(k for k in matrix if k in matrix[k]), *(c for r in matrix.values() for c in r)]
        )
    ]
    values = np.array([[row.get(c, np.nan) for c in columns] for row in matrix.values()], ndmin=2)
    figure = Figure((6.4, 1.8 + 0.4 * len(matrix)), layout="constrained")
    axes = figure.add_subplot(title=title)
    if values.size:
        axes.imshow(values, cmap="cividis", vmin=0, vmax=100, aspect="auto")
    for (y, x), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if value < 55 else "black"
            axes.text(x, y, f"{value:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), map(_name, columns), rotation=25, ha="right", fontsize=8)
    axes.set_yticks(range(len(matrix)), map(_name, matrix), fontsize=8)
    return figure


def _axes(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((6.4, 4), layout="constrained")
    return figure, figure.add_subplot(title=title, xlabel=x, ylabel=y, ylim=(-4, 104))


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _styles() -> Iterator[dict[str, Any]]:
    return ({"color": c, "marker": m} for c, m in zip(cycle(_COLOURS), cycle(_MARKERS)))


def _label(text: str) -> str:
    return printable(shorten(text, 40))


def _name(model: str) -> str:
    return _label(model.rstrip("/").rpartition("/")[2])


def _cell(row: Row) -> str:
    settings = [_label(f"{key} {value}") for key, value in row.cell.settings.items()]
    return ", ".join([_name(row.cell.target), _label(row.cell.behaviour), *settings])
