"""Lays out rates and ratios on a log scale, with their intervals and a gate's limit."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ..core.numbers import one_in, times
from ..gates import Both, Gate, Limit, Margins
from ..rates.weighted import Rate
from ..summary import Summary
from .wording import named_rates, rate_in_words, ratio_in_words

_MOST_TICKS = 4
# The scale goes at least this factor past what it shows.
_ROOM = 1.5
# An interval that is wider than this many powers of ten runs off the scale.
_MOST_DECADES = 12


class Bar(NamedTuple):
    label: str
    low: float
    # None if there is only a bound.
    best: float | None
    high: float


class Line(NamedTuple):
    label: str
    at: float
    is_limit: bool = True


class Scale(NamedTuple):
    """Every place is a percentage of the scale's width."""

    bars: list[Bar]
    lines: list[Line]
    ticks: dict[str, float]


class _Chart(NamedTuple):
    """Bars and lines at their own values, which are rates or else ratios."""

    bars: list[Bar]
    lines: list[Line]
    is_ratio: bool


def scales_of(runs: Sequence[tuple[Summary, Gate | None]]) -> list[list[Scale]]:
    """Lay out each run's charts. All rates share an axis, and so do all ratios."""
    charts = [list(_charts(summary, gate)) for summary, gate in runs]
    values: dict[bool, list[float]] = {False: [], True: []}
    for chart in chain(*charts):
        own = [each for bar in chart.bars for each in bar[1:]] + [line.at for line in chart.lines]
        values[chart.is_ratio] += [each for each in own if each and each < math.inf]
    return [[_scale(chart, values[chart.is_ratio]) for chart in own] for own in charts]


def _charts(summary: Summary, gate: Gate | None) -> Iterator[_Chart]:
    limit = gate.limit if isinstance(gate, Both) else gate
    lines = []
    if isinstance(limit, Limit):
        share = limit.percent / 100
        in_words = f", or {one_in(share)}" if share else ", so any finding fails"
        lines = [Line(f"The gate's limit: {limit.percent:g}%{in_words}", share)]
    bars = [_bar(name, rate) for name, rate in named_rates(summary).items()]
    if bars:
        yield _Chart(bars, lines, is_ratio=False)
    found = summary.comparison
    if found and (found.target.rate or found.reference.rate):
        margins = gate.margins if isinstance(gate, Both) else gate
        lines = [Line("As often as the reference", 1, is_limit=False)]
        if isinstance(margins, Margins):
            margin = f"The gate's margin: {margins.margin:g} times"
            lines = [
                Line("As often as the reference. A bar wholly past it fails the gate", 1),
                Line(f"{margin}. Any other bar under it passes", margins.margin, is_limit=False),
            ]
        high = math.inf if found.high is None else found.high
        ratio = Bar(ratio_in_words(found), found.low, found.ratio or None, high)
        yield _Chart([ratio], lines, is_ratio=True)


def _bar(name: str, rate: Rate) -> Bar:
    return Bar(f"{name}: {rate_in_words(rate)}", rate.low, rate.rate or None, rate.high)


def _scale(chart: _Chart, shown: Sequence[float]) -> Scale:
    bars, lines, is_ratio = chart
    right = math.ceil(math.log10(min(math.inf if is_ratio else 1, max(shown) * _ROOM)))
    left = max(math.floor(math.log10(min(shown) / _ROOM)), right - _MOST_DECADES)

    def place(value: float) -> float:
        power = min(max(math.log10(value), left), right) if value > 0 else left
        return round(100 * (power - left) / (right - left), 1)

    def word(tick: float) -> str:
        if is_ratio:
            return f"{times(tick)}\N{MULTIPLICATION SIGN}"
        return "always" if tick == 1 else one_in(tick)

    step = math.ceil((right - left + 1) / _MOST_TICKS)
    return Scale(
        [
            Bar(label, place(low), best and place(best), place(high))
            for label, low, best, high in bars
        ],
        [line._replace(at=place(line.at)) for line in lines],
        {word(10.0**power): place(10.0**power) for power in range(right, left - 1, -step)},
    )
