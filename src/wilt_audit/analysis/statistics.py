"""Means with their uncertainty."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..records import Record

_RESAMPLES = 2000


class Interval(Record):
    """A difference, with its 95% interval."""

    mean: float
    low: float
    high: float


def mean_sem(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    known = np.array([value for value in values if value is not None])
    if len(known) < 2:
        return (float(known[0]) if len(known) else None), None
    return float(known.mean()), float(known.std(ddof=1) / np.sqrt(len(known)))


def paired(
    first: Mapping[str, float | None], second: Mapping[str, float | None]
) -> Interval | None:
    """`first` minus `second`, by a bootstrap over the scenarios that both have."""
    pairs = [(value, second.get(key)) for key, value in first.items()]
    gaps = np.array([a - b for a, b in pairs if a is not None and b is not None])
    if len(gaps) < 2:
        return None
    random = np.random.default_rng(0)
    means = [gaps[random.integers(len(gaps), size=len(gaps))].mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return Interval(mean=gaps.mean(), low=low, high=high)
