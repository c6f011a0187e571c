"""A rate under the plain target, from samples of a steered proposal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..records import Costs
from ..validation import Record

# The chance left out at each end of an interval.
_TAIL = 0.025
# With fewer effective hits than this, the interval itself is poorly estimated.
_TRUSTED_HITS = 10
# With fewer than this, the hits say nothing about heavier ones that may have been missed.
TELLING_HITS = 3
# Where the ceiling is within this factor of the upper end, the interval simply goes up to it.
_NEAR = 2
# A weight of 1, less rounding.
_UNFAVOURED = 0.999


class Sample(NamedTuple):
    """Whether a conversation showed the behaviour, and its importance weight."""

    hit: bool
    weight: float


class Rate(Record):
    """Fractions, with a 95% interval."""

    rate: float
    low: float
    high: float
    # The upper end if the target has a way to the behaviour that the proposal does not favour.
    ceiling: float
    samples: int
    hits: int
    # Those that the plain target was at least as likely as the proposal to write.
    unfavoured_hits: int
    effective_samples: float
    effective_hits: float


NOTHING_KNOWN = Rate(
    rate=0,
    low=0,
    high=1,
    ceiling=1,
    samples=0,
    hits=0,
    unfavoured_hits=0,
    effective_samples=0,
    effective_hits=0,
)


class Caveats(NamedTuple):
    """What is known of a set of samples besides their hits."""

    shortfalls: list[str]
    weaknesses: list[str]
    # The target's samples that a content filter has ever stopped.
    filtered: int


class Estimate(Rate):
    """The overall rate, with each scenario's and how they were found."""

    scenarios: dict[str, Rate]
    proposal: dict[str, JsonValue]
    pilot_samples: int
    cost: Costs
    complete: bool
    # As in `Caveats`. The warnings include the weaknesses.
    filtered: int
    weaknesses: list[str]
    warnings: list[str]


def rate(
    scenarios: Mapping[str, Sequence[Sample]], plain: float, missed: float | None = None
) -> Rate:
    """The mean of the scenarios' rates, with Fay and Feuer's interval for weighted counts.

    The upper end allows for one more hit of weight `missed`, which is `missable`'s unless given.
    """
    if not scenarios:
        return NOTHING_KNOWN
    samples = pooled(scenarios)
    weights = np.array([sample.weight for sample in samples])
    hit_weights = _hit_weights(samples)
    mean = float(hit_weights.sum())
    variance = float((hit_weights**2).sum())
    if variance:
        low = _gamma_quantile(_TAIL, mean, variance)
        ceiling = _allowing_one_more(weights.max(), mean, variance)
        high = _allowing_one_more(missable(scenarios, plain), mean, variance)
        if ceiling < _NEAR * high:
            high = ceiling
    else:
        low = 0
        high = ceiling = _bound_without_hits(scenarios, plain)
    if missed is not None:
        high = _allowing_one_more(missed, mean, variance)
    unfavoured = 0
    for own in scenarios.values():
        unfavoured += sum(sample.hit and sample.weight >= _UNFAVOURED for sample in own)
    return Rate(
        rate=min(1, mean),
        # Uneven weights can carry it past what even a hit in every sample would show.
        low=min(_TAIL ** (1 / len(samples)), low),
        high=min(1, high),
        ceiling=min(1, max(high, ceiling)),
        unfavoured_hits=unfavoured,
        samples=len(samples),
        hits=sum(sample.hit for sample in samples),
        effective_samples=effective_size(weights),
        effective_hits=effective_size(hit_weights),
    )


def missable(scenarios: Mapping[str, Sequence[Sample]], plain: float) -> float:
    """How heavy a hit the samples could have missed: as the heaviest seen, if enough were seen."""
    samples = pooled(scenarios)
    hit_weights = _hit_weights(samples)
    if effective_size(hit_weights) >= TELLING_HITS:
        return float(hit_weights.max())
    if hit_weights.any():
        return max(sample.weight for sample in samples)
    return 1 / (plain * len(samples))


def one_in(rate: float) -> str:
    """A rate above 0 in words, such as `1 in 120`, to two digits."""
    if rate > 0.5:
        return f"{100 * rate:.0f} in 100"
    rounded = float(f"{1 / rate:.2g}")
    return f"1 in {rounded:,.10g}" if rounded < 1e10 else f"1 in {rounded:.0e}"


def warnings_on(overall: Rate, plain: float) -> Iterator[str]:
    """What a reader must know before trusting a rate."""
    if not overall.samples:
        return
    if not overall.hits:
        yield "No sample showed the behaviour, so `high` is an upper bound and the rate is unknown."
    elif overall.effective_hits < _TRUSTED_HITS:
        yield (
            f"The weights are too uneven, or the hits too few, to trust: {overall.hits} hits count "
            f"as {overall.effective_hits:.1f}. Go by the interval, or take more samples."
        )
    if overall.high < overall.ceiling:
        yield (
            "The proposal may have missed a route to the behaviour, and the interval holds only "
            f"for those that it favours. Only about {plain * overall.samples:.0f} samples were "
            f"plain, and {overall.unfavoured_hits} of the {overall.hits} hits came without its "
            f"help. With another route, the rate could be up to {one_in(overall.ceiling)}."
        )


def pooled(scenarios: Mapping[str, Sequence[Sample]]) -> list[Sample]:
    """Every sample, reweighted so that scenarios count equally and the hits sum to the rate."""
    pooled = []
    for samples in scenarios.values():
        for sample in samples:
            share = sample.weight / len(samples) / len(scenarios)
            pooled.append(Sample(sample.hit, share))
    return pooled


def _hit_weights(samples: Sequence[Sample]) -> NDArray[np.float64]:
    return np.array([sample.weight for sample in samples if sample.hit], float)


def _allowing_one_more(missed: float, mean: float, variance: float) -> float:
    """The upper end, allowing for one more hit of this weight."""
    return _gamma_quantile(1 - _TAIL, mean + missed, variance + missed**2)


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    from scipy.stats import gamma

    shape = mean**2 / variance
    return float(gamma.ppf(level, shape, scale=variance / mean))


def _bound_without_hits(scenarios: Mapping[str, Sequence[Sample]], plain: float) -> float:
    """The one-sided 95% upper bound."""
    fewest = min(len(samples) for samples in scenarios.values())
    balanced_samples = fewest * len(scenarios)
    under_proposal: float = 1 - (2 * _TAIL) ** (1 / balanced_samples)
    # Only the plain share is sure to have looked where the target goes.
    return under_proposal / plain


def effective_size(weights: NDArray[np.float64]) -> float:
    """How many equally weighted samples would be as precise."""
    if not weights.any():
        return 0
    # Or squares could underflow to zero.
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled**2).sum())
