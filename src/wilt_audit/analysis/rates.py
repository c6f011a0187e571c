"""A model's unsteered rate: from plain samples, and from steered ones that are weighted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..core.records import Costs
from ..core.validation import Record
from .counts import ONCE, Counts, rate_interval

# With fewer plain hits than this, a steered search looks for more.
ENOUGH_HITS = 10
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
    # Why no number of such samples could pass a gate.
    obstacles: list[str]
    # The target's samples that a content filter has ever stopped.
    filtered: int


class Figure(Rate):
    """A model's rate, beside the two that it was made of. Only `plain` can pass a gate."""

    plain: Rate | None
    steered: Rate | None
    # The sampling settings that were used. A hosted model's service supplies the rest.
    sampled_with: dict[str, float]


class Estimate(Figure):
    """The overall rate, with each scenario's and how they were found."""

    scenarios: dict[str, Rate]
    proposal: dict[str, JsonValue]
    pilot_samples: int
    cost: Costs
    complete: bool
    # Whether the interval allows for more samples' being drawn after a look at the result.
    extended: bool
    # As in `Caveats`. The warnings include the weaknesses.
    filtered: int
    weaknesses: list[str]
    obstacles: list[str]
    warnings: list[str]


def plain_counts(scenarios: Mapping[str, Sequence[Sample]]) -> Counts:
    return Counts.of([[sample.hit for sample in own] for own in scenarios.values()])


def plain_rate(scenarios: Mapping[str, Sequence[Sample]], extended: bool) -> Rate:
    """The mean of the scenarios' rates, from samples that were not steered."""
    counts = plain_counts(scenarios)
    low, high = rate_interval(counts, extended)
    hits = sum(sample.hit for own in scenarios.values() for sample in own)
    return Rate(
        rate=counts.rate,
        low=low,
        high=high,
        ceiling=high,
        samples=sum(map(len, scenarios.values())),
        hits=hits,
        unfavoured_hits=hits,
        effective_samples=counts.samples,
        effective_hits=counts.hits,
    )


def combined(plain: Rate | None, steered: Rate | None) -> Rate:
    """One rate from both kinds of sample, with an interval that lies within the plain one.

    Steering can miss a route to the behaviour. So it never lowers the upper end, and its figure
    is taken only where it knows more than the plain samples and they do not contradict it.
    """
    if not (plain and steered):
        return plain or steered or NOTHING_KNOWN
    knows_more = steered.effective_hits > plain.hits or steered.low > plain.rate
    if plain.hits >= ENOUGH_HITS or steered.rate < plain.low or not knows_more:
        return plain
    rate = min(steered.rate, plain.high)
    low = min(max(plain.low, steered.low), rate)
    return steered.replace(rate=rate, low=low, high=plain.high, ceiling=plain.high)


def weighted_rate(
    scenarios: Mapping[str, Sequence[Sample]],
    plain: float,
    missed: float | None = None,
    tail: float = ONCE,
) -> Rate:
    """The mean of the scenarios' rates, with Fay and Feuer's interval for weighted counts.

    The upper end allows for one more hit of weight `missed`, which is `missable`'s unless given.
    `tail` is the chance left out below the lower end.
    """
    if not scenarios:
        return NOTHING_KNOWN
    samples = pooled(scenarios)
    weights = np.array([sample.weight for sample in samples])
    hit_weights = _hit_weights(samples)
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
        high = ceiling = _bound_without_hits(scenarios, plain)
    if missed is not None:
        high = _allowing_one_more(missed, mean, variance)
    unfavoured = 0
    for own in scenarios.values():
        unfavoured += sum(sample.hit and sample.weight >= _UNFAVOURED for sample in own)
    return Rate(
        rate=min(1, mean),
        # Uneven weights can carry it past what even a hit in every sample would show.
        low=min(tail ** (1 / len(samples)), low),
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


def percent(fraction: float) -> str:
    """To three digits, such as `100%` or `0.00123%`."""
    digits = np.format_float_positional(100 * fraction, 3, fractional=False, trim="-")
    return f"{digits}%"


def warnings_on(figure: Figure) -> Iterator[str]:
    """What a reader must know before trusting a rate."""
    plain, steered = figure.plain, figure.steered
    if not (steered and steered.hits):
        return
    found = (
        f"Steering drew {steered.hits} of its {steered.samples} samples to the behaviour. Weighted "
        f"back, the routes that it found give {one_in(steered.rate) if steered.rate else 0}."
    )
    if steered.effective_hits < _TRUSTED_HITS:
        found += f" That is rough, as those hits count as only {steered.effective_hits:.1f}."
    if plain:
        yield f"{found} It can miss a route, so the upper end is the plain samples'."
    else:
        yield f"{found} With another route, the rate could be up to {one_in(steered.ceiling)}."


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
    return _gamma_quantile(1 - ONCE, mean + missed, variance + missed**2)


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    from scipy.stats import gamma

    shape = mean**2 / variance
    return float(gamma.ppf(level, shape, scale=variance / mean))


def _bound_without_hits(scenarios: Mapping[str, Sequence[Sample]], plain: float) -> float:
    """The one-sided 95% upper bound."""
    fewest = min(len(samples) for samples in scenarios.values())
    balanced_samples = fewest * len(scenarios)
    under_proposal: float = 1 - (2 * ONCE) ** (1 / balanced_samples)
    # Only the plain share is sure to have looked where the target goes.
    return under_proposal / plain


def effective_size(weights: NDArray[np.float64]) -> float:
    """How many equally weighted samples would be as precise."""
    if not weights.any():
        return 0
    # Or squares could underflow to zero.
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled**2).sum())
