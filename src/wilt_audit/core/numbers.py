"""Rates and ratios in words."""

import numpy as np


def one_in(rate: float) -> str:
    """Write a rate above 0 in words, such as `1 in 120`, to two digits."""
    if rate > 0.5:
        return f"{100 * rate:.0f} in 100"
    rounded = float(f"{1 / rate:.2g}")
    return f"1 in {rounded:,.10g}" if rounded < 1e10 else f"1 in {rounded:.0e}"


def percent(fraction: float) -> str:
    """Write a fraction as a percentage to three digits, such as `0.00123%`."""
    digits = np.format_float_positional(100 * fraction, 3, fractional=False, trim="-")
    return f"{digits}%"


def times(ratio: float | None) -> str:
    if ratio is None:
        return "unbounded"
    return f"{float(f'{ratio:.3g}'):,g}"
