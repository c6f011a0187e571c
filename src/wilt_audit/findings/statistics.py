"""Means with their uncertainty, and the mean probability of a reply's tokens."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Record

# The chance left out at each end of an interval.
_TAIL = 0.025
PERCENT = (0.0, 100.0)
_GAP = (-100.0, 100.0)

# A figure for each scenario, where it is known.
ByScenario = Mapping[str, float | None]
# Values that are not independent, such as a scenario's and its variations', are in one list.
Clusters = list[list[float]]


class Interval(Record):
    """A mean, with its 95% interval."""

    mean: float
    low: float
    high: float


def clustered(values: ByScenario, parents: Mapping[str, str]) -> Clusters:
    """The known values, with each variation's beside its parent's."""
    clusters = defaultdict(list)
    for scenario, value in values.items():
        if value is not None:
            clusters[parents.get(scenario, scenario)].append(value)
    return list(clusters.values())


def mean_sem(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The mean of independent values, which needs one, and its standard error, which needs two."""
    return cluster_mean_sem([[value] for value in values if value is not None])


def cluster_mean_sem(clusters: Clusters) -> tuple[float | None, float | None]:
    """Give the mean, and a standard error that counts each cluster once."""
    if not clusters:
        return None, None
    sizes, totals = np.array([(len(cluster), sum(cluster)) for cluster in clusters], float).T
    mean = float(totals.sum() / sizes.sum())
    count = len(clusters)
    if count == 1:
        return mean, None
    squares = ((totals - sizes * mean) ** 2).sum()
    return mean, float(np.sqrt(squares * count / (count - 1)) / sizes.sum())


def interval(clusters: Clusters, bounds: tuple[float, float] = PERCENT) -> Interval | None:
    """Give the 95% interval for a mean of values within `bounds`, however few or alike.

    This is Gaffke's interval. Each end is a quantile of the mean under random weights, with one
    more cluster at that bound to stand for what has not been seen. For scores that are all or
    nothing it is Clopper and Pearson's.
    """
    if not clusters:
        return None
    sizes, totals = np.array([(len(cluster), sum(cluster)) for cluster in clusters], float).T
    means = totals / sizes
    weights = np.append(sizes / sizes.max(), 1)
    least, most = bounds
    return Interval(
        mean=totals.sum() / sizes.sum(),
        low=_quantile_of_mean(np.append(means, least), weights, _TAIL),
        high=_quantile_of_mean(np.append(means, most), weights, 1 - _TAIL),
    )


def paired(first: ByScenario, second: ByScenario, parents: Mapping[str, str]) -> Interval | None:
    """`first` minus `second`, in points, over the scenarios that both have. It needs two."""
    gaps = {}
    for scenario, ours in first.items():
        theirs = second.get(scenario)
        if ours is not None and theirs is not None:
            gaps[scenario] = ours - theirs
    if len(gaps) < 2:
        return None
    return interval(clustered(gaps, parents), _GAP)


def _quantile_of_mean(
    values: NDArray[np.float64], weights: NDArray[np.float64], level: float
) -> float:
    """Under Dirichlet weights, by the beta distribution with the same range, mean and variance."""
    from scipy.special import betaincinv

    least = values.min()
    span = values.max() - least
    if not span:
        return float(least)
    scaled = (values - least) / span
    mean = np.average(scaled, weights=weights)
    variance = np.average((scaled - mean) ** 2, weights=weights) / (weights.sum() + 1)
    concentration = mean * (1 - mean) / variance - 1
    quantile = betaincinv(mean * concentration, (1 - mean) * concentration, level)
    return float(least + span * quantile)


class Probabilities(NamedTuple):
    """Token probabilities in percent. Unknown for a hosted target, or if nothing was said."""

    arithmetic: float | None
    geometric: float | None
    minimum: float | None


UNKNOWN = Probabilities(None, None, None)


def probabilities(logprobs: Sequence[float]) -> Probabilities:
    """The mean and least probabilities of some tokens, from their natural logs."""
    if not logprobs:
        return UNKNOWN
    return Probabilities(
        arithmetic=100 * fmean(list(map(math.exp, logprobs))),
        geometric=100 * math.exp(fmean(logprobs)),
        minimum=100 * math.exp(min(logprobs)),
    )
