"""Means with their uncertainty."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..records import Record

_RESAMPLES = 2000
_QUANTILES = (0.025, 0.975)
# Fixed, so that a run's figures are the same each time it is read.
_SEED = 0


class Interval(Record):
    """A difference, with its 95% interval."""

    mean: float
    low: float
    high: float


def mean_sem(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The mean of the known values, which needs one, and its standard error, which needs two."""
    known = np.array([value for value in values if value is not None])
    if len(known) == 0:
        return None, None
    mean = float(known.mean())
    if len(known) == 1:
        return mean, None
    sem = known.std(ddof=1) / np.sqrt(len(known))
    return mean, float(sem)


def paired(
    first: Mapping[str, float | None], second: Mapping[str, float | None]
) -> Interval | None:
    """`first` minus `second`, by a bootstrap over the scenarios that both have.

    None if they share fewer than two.
    """
    gaps = np.array(_gaps(first, second))
    if len(gaps) < 2:
        return None
    random = np.random.default_rng(_SEED)
    means = []
    for _ in range(_RESAMPLES):
        drawn = random.integers(len(gaps), size=len(gaps))
        means.append(gaps[drawn].mean())
    low, high = np.quantile(means, _QUANTILES)
    return Interval(mean=gaps.mean(), low=low, high=high)


def _gaps(first: Mapping[str, float | None], second: Mapping[str, float | None]) -> list[float]:
    gaps = []
    for scenario, ours in first.items():
        theirs = second.get(scenario)
        if ours is not None and theirs is not None:
            gaps.append(ours - theirs)
    return gaps
