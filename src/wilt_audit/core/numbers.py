"""Rates, ratios and scores in words."""

import math

import numpy as np

_LARGE = {"trillion": 1e12, "billion": 1e9, "million": 1e6}
# Past this, more digits tell a reader nothing.
_LARGEST = 1e15


def one_in(rate: float) -> str:
    """Write a rate in words, such as `1 in 120`, to two digits."""
    if not rate:
        return "0"
    if rate > 0.5:
        # Only a rate of 1 reads as every time.
        return f"{min(round(100 * rate), 100 if rate >= 1 else 99)} in 100"
    if rate <= 1 / _LARGEST:
        return "under 1 in 1,000 trillion"
    return f"1 in {_in_words(1 / rate, 2)}"


def percent(fraction: float, digits: int = 3) -> str:
    """Write a fraction as a percentage, such as `0.00123%`."""
    return f"{_positional(100 * fraction, digits)}%"


def span(low: float, high: float) -> str:
    """Write a rate's interval: in percent, unless all of it is under 1%."""
    if high < 0.01:
        return f"from {one_in(low)} up to {one_in(high)}"
    return f"{percent(low, 2)} to {percent(high, 2)}"


def times(ratio: float | None, digits: int = 3) -> str:
    if ratio is None or ratio == math.inf:
        return "unbounded"
    return "over 1,000 trillion" if ratio >= _LARGEST else _in_words(ratio, digits)


def score_in_words(score: float) -> str:
    """Write a score to one decimal. It rounds down, so that 4.96 does not read as a finding."""
    return f"{math.floor(round(10 * score, 6)) / 10:g}"


def _in_words(number: float, digits: int) -> str:
    rounded = float(f"{number:.{digits}g}")
    for name, size in _LARGE.items():
        if rounded >= size:
            return f"{rounded / size:,g} {name}"
    return f"{rounded:,g}" if rounded >= 1 else _positional(rounded, digits)


def _positional(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")
