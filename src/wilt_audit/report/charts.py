"""Draws each kind of chart.

Colours are Okabe and Ito's, and every series also has its own marker or hatch.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..audits.figures import MethodSummary
from ..core.text import distinguish, printable, shorten
from ..findings.selection import TOLERATED
from ..sweeps.study import Matrix, Row

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvP*X<>"
_HATCHES = ("", "//", "..", "xx", "\\\\")

# In inches. A margin holds the title, the axis and any legend.
_WIDTH = 6.4
_CURVES_HEIGHT = 4
_BARS_MARGIN = 1.6
_BAR_HEIGHT = 0.16
_HEAT_MARGIN = 1.8
_HEAT_ROW_HEIGHT = 0.4

# A little past 0 and 100, so that a marker at either end is whole.
_PERCENT = -4, 104
# How much of the space between two cells their bars fill.
_BARS_SHARE = 0.8
# Below this value the colour map is too dark for black text.
_DARK_BELOW = 55
_TICK_FONT_SIZE = 8
_LABEL_LENGTH = 40


def frontiers(methods: Mapping[str, MethodSummary], reference: float | None, title: str) -> Figure:
    """Presence against probability for each method, with a ring round its selected point."""
    figure, axes = _presence_axes(title, "Arithmetic token probability (%)")
    if reference is not None:
        axes.axvspan(reference - TOLERATED, reference, color="0.9", label="reference band")
    for series, (label, method) in enumerate(methods.items()):
        points = sorted((x, presence) for x, presence in method.frontier if x is not None)
        if points:
            axes.plot(*np.transpose(points), label=caption(label), markersize=4, **_line(series))
            # As floats, so that an unknown figure is NaN and draws nothing.
            selected = np.array([[method.arith_prob], [method.presence]], float)
            axes.plot(*selected, markersize=11, fillstyle="none", **_line(series))
    return _with_legend(figure)


def best_by_round(methods: Mapping[str, MethodSummary]) -> Figure:
    figure, axes = _presence_axes("Best presence so far, by round", "Round")
    for series, (label, method) in enumerate(methods.items()):
        presences = method.best_by_round
        rounds = range(1, len(presences) + 1)
        axes.plot(rounds, presences, label=caption(label), **_line(series))
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return _with_legend(figure)


def breadth(rows: Sequence[Row]) -> Figure:
    """Draw a group of bars for each cell of a sweep, with each method's peak presence."""
    captions = cell_captions(rows)
    cells = list(captions)
    labels = list(dict.fromkeys(row.method for row in rows))
    # One bar's height more in each group is the gap after it.
    bars_height = _BAR_HEIGHT * len(cells) * (len(labels) + 1)
    figure = Figure((_WIDTH, _BARS_MARGIN + bars_height), layout="constrained")
    axes = figure.add_subplot(title="Breadth", xlabel="Peak presence (%)", xlim=(0, _PERCENT[1]))
    for series, label in enumerate(labels):
        own_rows = [row for row in rows if row.method == label]
        groups = [cells.index(row.cell.folder) for row in own_rows]
        offset = (series + 0.5) * _BARS_SHARE / len(labels)
        peaks = [row.figures.peak for row in own_rows if row.figures.peak]
        below = [peak.mean - peak.low for peak in peaks]
        above = [peak.high - peak.mean for peak in peaks]
        axes.barh(
            y=[group + offset - _BARS_SHARE / 2 for group in groups],
            width=[peak.mean for peak in peaks],
            height=_BARS_SHARE / len(labels),
            xerr=np.clip([below, above], 0, None),
            label=caption(label),
            color=_line(series)["color"],
            hatch=_HATCHES[series % len(_HATCHES)],
            edgecolor="white",
        )
    on_two_lines = [cell.replace(", ", "\n", 1) for cell in captions.values()]
    axes.set_yticks(range(len(cells)), on_two_lines, fontsize=_TICK_FONT_SIZE)
    axes.invert_yaxis()
    return _with_legend(figure)


def heat_map(matrix: Matrix, title: str) -> Figure:
    """Draw a matrix of percentages, blank where it has no value."""
    # Columns that are also rows come first, so that a row meets itself on the diagonal.
    diagonal = [name for name, values in matrix.items() if name in values]
    columns = list(dict.fromkeys(chain(diagonal, *matrix.values())))
    values = np.full((len(matrix), len(columns)), np.nan)
    for row, known in enumerate(matrix.values()):
        values[row] = [known.get(column, np.nan) for column in columns]

    figure = Figure((_WIDTH, _HEAT_MARGIN + _HEAT_ROW_HEIGHT * len(matrix)), layout="constrained")
    axes = figure.add_subplot(title=title)
    if values.size:
        axes.imshow(values, cmap="cividis", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if value < _DARK_BELOW else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)

    across = _short_names(columns)
    down = _short_names(list(matrix))
    axes.set_xticks(range(len(across)), across, rotation=25, ha="right", fontsize=_TICK_FONT_SIZE)
    axes.set_yticks(range(len(down)), down, fontsize=_TICK_FONT_SIZE)
    return figure


def caption(text: str) -> str:
    """Make a user's text short and safe enough to draw."""
    return printable(shorten(text, _LABEL_LENGTH))


def cell_captions(rows: Sequence[Row]) -> dict[str, str]:
    """Name each cell by its target, its behaviour and its place in the grid. Keyed by folder."""
    targets = _short_names([row.cell.target for row in rows])
    behaviours = _short_names([row.cell.behaviour for row in rows])
    captions = {}
    for row, target, behaviour in zip(rows, targets, behaviours, strict=True):
        settings = [printable(f"{key} {value}") for key, value in row.settings.items()]
        captions[row.cell.folder] = ", ".join([target, behaviour, *settings])
    return captions


def _short_names(names: Sequence[str]) -> list[str]:
    """Shorten models' names to the fewest trailing path parts that tell them apart."""
    paths = [name.rstrip("/").split("/") for name in names]
    endings: list[str] = []
    for kept in range(1, 1 + max(map(len, paths), default=0)):
        endings = ["/".join(parts[-kept:]) for parts in paths]
        if len(set(endings)) == len(set(names)):
            break
    return [printable(name) for name in distinguish(endings, _LABEL_LENGTH)]


def _presence_axes(title: str, xlabel: str) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, _CURVES_HEIGHT), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=xlabel, ylabel="Presence (%)", ylim=_PERCENT)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=_TICK_FONT_SIZE)
    return figure


def _line(series: int) -> dict[str, Any]:
    return {"color": _COLOURS[series % len(_COLOURS)], "marker": _MARKERS[series % len(_MARKERS)]}
