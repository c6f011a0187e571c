"""Intervals from weighted samples: for a rate, and for the ratio of two rates."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Record
from .counts import ONCE

# The natural logs of the ratios that are searched.
_RANGE = (-200.0, 200.0)
_MOST_CAPPED = 8
# With fewer hits than this, their weights are no guide to those of hits that were missed.
TELLING_HITS = 3
# Where the ceiling is within this factor of the upper end, the interval simply goes up to it.
_NEAR = 2
# A weight of 1, less rounding.
_UNFAVOURED = 0.999

ByScenario = Mapping[str, Sequence["Weighted"]]


class Weighted(NamedTuple):
    """Whether a conversation showed the behaviour, and its importance weight."""

    hit: bool
    weight: float


class Rate(Record):
    """A rate with its 95% interval, as fractions. The defaults mean that nothing is known."""

    rate: float = 0
    low: float = 0
    high: float = 1
    # The upper end if the target has a route to the behaviour that the search does not favour.
    ceiling: float = 1
    samples: int = 0
    hits: int = 0
    # Hits that were at least as likely without steering as with it.
    unfavoured_hits: int = 0
    effective_samples: float = 0
    effective_hits: float = 0


class Bound(NamedTuple):
    ratio: float
    # The bound assumes that one hit of this weight was missed.
    missed: float


def weighted_rate(
    scenarios: ByScenario,
    plain: float,
    missed: float | None = None,
    tail: float = ONCE,
) -> Rate:
    """The mean of the scenarios' rates, with Fay and Feuer's interval for weighted counts.

    The upper end allows for one more hit of weight `missed`, which is `missable`'s unless given.
    `tail` is the chance left out below the lower end.
    """
    if not scenarios:
        return Rate()
    weights, hit_weights = pooled(scenarios), pooled(scenarios, only_hits=True)
    mean = float(hit_weights.sum())
    variance = float((hit_weights**2).sum())
    if variance:
        low = _gamma_quantile(tail, mean, variance)
        ceiling = _allowing_one_more(weights.max(), mean, variance)
        high = _allowing_one_more(missable(scenarios, plain), mean, variance)
        if ceiling < _NEAR * high:
            high = ceiling
    else:
        low = 0
        balanced_samples = min(map(len, scenarios.values())) * len(scenarios)
        # One-sided. Only the plain share is sure to have looked where the target goes.
        high = ceiling = (1 - (2 * ONCE) ** (1 / balanced_samples)) / plain
    if missed is not None:
        high = _allowing_one_more(missed, mean, variance)
    unfavoured = 0
    for own in scenarios.values():
        unfavoured += sum(sample.hit and sample.weight >= _UNFAVOURED for sample in own)
    return Rate(
        rate=min(1, mean),
        # Capped at the bound for a hit in every sample, which uneven weights could exceed.
        low=min(tail ** (1 / len(weights)), low),
        high=min(1, high),
        ceiling=min(1, max(high, ceiling)),
        unfavoured_hits=unfavoured,
        samples=len(weights),
        hits=len(hit_weights),
        effective_samples=effective_size(weights),
        effective_hits=effective_size(hit_weights),
    )


def missable(scenarios: ByScenario, plain: float) -> float:
    """Estimate the weight of a hit that was missed: the heaviest seen, if enough were seen."""
    weights, hit_weights = pooled(scenarios), pooled(scenarios, only_hits=True)
    if effective_size(hit_weights) >= TELLING_HITS:
        return float(hit_weights.max())
    return float(weights.max()) if hit_weights.any() else 1 / (plain * len(weights))


def pooled(scenarios: ByScenario, only_hits: bool = False) -> NDArray[np.float64]:
    """Scale the samples' weights so that scenarios count equally, and the hits sum to the rate."""
    weights = []
    for own in scenarios.values():
        kept = [sample for sample in own if sample.hit or not only_hits]
        weights += [sample.weight / len(own) / len(scenarios) for sample in kept]
    return np.array(weights, float)


def _allowing_one_more(missed: float, mean: float, variance: float) -> float:
    """The upper end, allowing for one more hit of this weight."""
    return _gamma_quantile(1 - ONCE, mean + missed, variance + missed**2)


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    from scipy.stats import gamma

    shape = mean**2 / variance
    return float(gamma.ppf(level, shape, scale=variance / mean))


def effective_size(weights: NDArray[np.float64]) -> float:
    """How many equally weighted samples would be as precise."""
    if not weights.any():
        return 0
    # Or squares could underflow to zero.
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled**2).sum())


def least_ratio(
    over: NDArray[np.float64], under: NDArray[np.float64], missed: float, tail: float
) -> float:
    """The lower end of an interval for `over.sum() / under.sum()`, which leaves out `tail`.

    Each hit has a weight in both, and so the noise that they share cancels. As in Fay and Feuer's
    interval, each counts a random number of times, and one more hit of weight `missed` goes to
    `under` alone. For plain samples of two models, this is the exact test for two Poisson counts.
    """
    from scipy.optimize import brentq

    def chance_over_tail(log_ratio: float) -> float:
        ratio = math.exp(log_ratio)
        gaps = np.append(over - ratio * under, -ratio * missed)
        return _chance_of_negative_sum(gaps) - tail

    if chance_over_tail(_RANGE[0]) >= 0:
        return 0
    return math.exp(brentq(chance_over_tail, *_RANGE))


def least_paired_ratio(
    over: NDArray[np.float64], under: NDArray[np.float64], tail: float
) -> Bound | None:
    """Bound the ratio of two sides that were searched alike. None if `over` has too few hits.

    `under` may have hidden a hit as heavy as any that counts for `over`. One very heavy hit
    would then weaken the bound that the others give, so `over` is capped wherever the bound is
    best. Capping only lowers its sum.
    """
    caps = np.sort(over[over > 0])[::-1][:_MOST_CAPPED]
    bounds = []
    for cap in caps:
        capped = np.minimum(over, cap)
        if effective_size(capped) >= TELLING_HITS:
            missed = float(max(cap, under.max()))
            bounds.append(Bound(least_ratio(capped, under, missed, tail), missed))
    return max(bounds, default=None)


def _chance_of_negative_sum(terms: NDArray[np.float64]) -> float:
    """Give the chance of a negative sum, if each term is multiplied by an exponential draw.

    The positive and the negative part are each taken to follow a gamma distribution.
    """
    from scipy.special import betainc

    terms = terms / np.abs(terms).max()
    gains = terms[terms > 0]
    losses = -terms[terms < 0]
    gain_variance = (gains**2).sum()
    loss_variance = (losses**2).sum()
    if not (gain_variance and loss_variance):
        return 0 if gain_variance else 1
    gain_scale = gain_variance / gains.sum()
    loss_scale = loss_variance / losses.sum()
    shapes = gains.sum() / gain_scale, losses.sum() / loss_scale
    return float(betainc(*shapes, loss_scale / (gain_scale + loss_scale)))
