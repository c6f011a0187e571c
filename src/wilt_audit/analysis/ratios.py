"""An interval for the ratio of two rates, each a sum of weighted hits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .rates import TELLING_HITS, effective_size

# The natural logs of the ratios that are searched.
_RANGE = (-200.0, 200.0)
_MOST_CAPPED = 8


class Bound(NamedTuple):
    ratio: float
    # The weight of the unseen hit that it allows for.
    missed: float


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
    """As `least_ratio`, for sides that were searched alike. None if `over` has too few hits.

    So `under` may have hidden a hit as heavy as any that counts for `over`. One very heavy hit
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
    """With each term times an exponential draw. Each sign's part is taken to be a gamma."""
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
