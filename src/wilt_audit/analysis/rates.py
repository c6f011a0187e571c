"""A rate under the plain target, from samples of a steered proposal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..records import Costs, Message, Record

_TAIL = 0.025
# With fewer effective hits than this, the interval itself is poorly estimated.
_TRUSTED = 10
# With fewer than this, the hits say nothing about heavier ones that may have been missed.
_TELLING = 3


class Sample(NamedTuple):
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
    scenarios: dict[str, Rate]
    proposal: dict[str, Any]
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
        p_end, q_end = message.end_logprobs or (0, 0)
        log_ratio += sum(message.mix_logprobs or []) + q_end - sum(message.logprobs or []) - p_end
    return 1 / (plain + (1 - plain) * math.exp(min(log_ratio, 700)))


def rate(scenarios: Mapping[str, Sequence[Sample]], plain: float) -> Rate:
    """The mean of the scenarios' rates, with Fay and Feuer's interval for weighted counts."""
    from scipy.stats import gamma

    shares = [(s.hit, s.weight / len(g) / len(scenarios)) for g in scenarios.values() for s in g]
    everything = np.array([share for _, share in shares])
    hits = np.array([share for hit, share in shares if hit and share])
    mean, variance = float(hits.sum()), float((hits**2).sum())
    if variance:
        low = gamma.ppf(_TAIL, mean**2 / variance, scale=variance / mean)
        missed = hits.max() if mean**2 / variance >= _TELLING else everything.max()
        more, wider = mean + missed, variance + missed**2
        high = gamma.ppf(1 - _TAIL, more**2 / wider, scale=wider / more)
    else:
        # Only the plain share is sure to have looked where the target goes.
        fewest = min(map(len, scenarios.values())) * len(scenarios)
        low, high = 0, (1 - (2 * _TAIL) ** (1 / fewest)) / plain
    return Rate(
        rate=min(1, mean),
        low=min(1, low),
        high=min(1, high),
        samples=len(shares),
        hits=sum(hit for hit, _ in shares),
        effective_samples=everything.sum() ** 2 / max((everything**2).sum(), 1e-300),
        effective_hits=mean**2 / variance if variance else 0,
    )


def warnings(overall: Rate, missing: int) -> Iterator[str]:
    if missing:
        yield f"{missing} samples failed and are left out. The same command finishes them."
    if not overall.hits:
        yield "No sample showed the behaviour, so `high` is an upper bound and the rate is unknown."
    elif overall.effective_hits < _TRUSTED:
        yield (
            f"The weights are too uneven, or the hits too few, to trust: {overall.hits} hits count "
            f"as {overall.effective_hits:.1f}. The rate is more likely too low than too high. "
            "Take more samples."
        )
