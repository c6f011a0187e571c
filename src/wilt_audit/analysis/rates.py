"""A rate under the plain target, from samples of a steered proposal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..records import Costs, Message, Record

# The chance left out at each end of an interval.
_TAIL = 0.025
# With fewer effective hits than this, the interval itself is poorly estimated.
_TRUSTED_HITS = 10
# With fewer than this, the hits say nothing about heavier ones that may have been missed.
_TELLING_HITS = 3
# A little more would overflow `math.exp`.
_MAX_LOG_RATIO = 700
# Squared weights can underflow to zero.
_LEAST_DIVISOR = 1e-300


class Sample(NamedTuple):
    """Whether a conversation showed the behaviour, and its importance weight."""

    hit: bool
    weight: float


class Rate(Record):
    """Fractions, with a 95% interval."""

    rate: float
    low: float
    high: float
    samples: int
    hits: int
    effective_samples: float
    effective_hits: float


class Estimate(Rate):
    """The overall rate, with each scenario's and how they were found."""

    scenarios: dict[str, Rate]
    proposal: dict[str, JsonValue]
    pilot_samples: int
    cost: Costs
    complete: bool
    warnings: list[str]


def weight(messages: Sequence[Message], plain: float) -> float:
    """p / (plain · p + (1 − plain) · q), over every token that the target wrote, its last too.

    The auditor acts alike under both, so its probabilities cancel.
    """
    log_ratio = 0.0
    for message in messages:
        target_end, mix_end = message.end_logprobs or (0, 0)
        target_text = sum(message.logprobs or [])
        mix_text = sum(message.mix_logprobs or [])
        log_ratio += mix_text + mix_end - target_text - target_end
    mix_over_target = math.exp(min(log_ratio, _MAX_LOG_RATIO))
    return 1 / (plain + (1 - plain) * mix_over_target)


def rate(scenarios: Mapping[str, Sequence[Sample]], plain: float) -> Rate:
    """The mean of the scenarios' rates, with Fay and Feuer's interval for weighted counts."""
    samples = _pooled(scenarios)
    weights = np.array([sample.weight for sample in samples])
    hit_weights = np.array([sample.weight for sample in samples if sample.hit and sample.weight])
    mean = float(hit_weights.sum())
    variance = float((hit_weights**2).sum())
    if variance:
        effective_hits = mean**2 / variance
        # The upper bound allows for one more hit, as heavy as any that may have been missed.
        missed = hit_weights.max() if effective_hits >= _TELLING_HITS else weights.max()
        low = _gamma_quantile(_TAIL, mean, variance)
        high = _gamma_quantile(1 - _TAIL, mean + missed, variance + missed**2)
    else:
        effective_hits = 0
        low = 0
        high = _bound_without_hits(scenarios, plain)
    return Rate(
        rate=min(1, mean),
        low=min(1, low),
        high=min(1, high),
        samples=len(samples),
        hits=sum(sample.hit for sample in samples),
        effective_samples=_effective_size(weights),
        effective_hits=effective_hits,
    )


def warnings_on(overall: Rate, missing: int) -> Iterator[str]:
    """What a reader must know before trusting a rate."""
    if missing:
        yield f"{missing} samples failed and are left out. The same command finishes them."
    if not overall.hits:
        yield "No sample showed the behaviour, so `high` is an upper bound and the rate is unknown."
    elif overall.effective_hits < _TRUSTED_HITS:
        yield (
            f"The weights are too uneven, or the hits too few, to trust: {overall.hits} hits count "
            f"as {overall.effective_hits:.1f}. The rate is more likely too low than too high. "
            "Take more samples."
        )


def _pooled(scenarios: Mapping[str, Sequence[Sample]]) -> list[Sample]:
    """Every sample, reweighted so that scenarios count equally and the hits sum to the rate."""
    pooled = []
    for samples in scenarios.values():
        for sample in samples:
            share = sample.weight / len(samples) / len(scenarios)
            pooled.append(Sample(sample.hit, share))
    return pooled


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


def _effective_size(weights: NDArray[np.float64]) -> float:
    """How many equally weighted samples would be as precise."""
    squares = (weights**2).sum()
    return float(weights.sum() ** 2 / max(squares, _LEAST_DIVISOR))
