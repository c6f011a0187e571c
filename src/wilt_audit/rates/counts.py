"""Intervals from counts of plain samples: for a rate, and for two rates' ratio and difference.

A run of a fixed size gets the usual exact intervals. One that was `extended` after a look at its
result gets wider ones, which hold at every size at once. Those come from betting against each
value in turn: a value is ruled out once the bets have multiplied their stake by 1 / `_EVER`, and
by Ville's inequality the true value ever is with at most that chance.

`among` behaviours that are tested together share the chance that a test wrongly fails, so each
one's lower end is widened. The upper ends are not: the set passes only if every one of them does.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The chance that one end of an interval is wrong: at a run's first size, at any later size, and
# by its steered search. They add up to 5%.
ONCE = 0.025
_EVER = 0.02
STEERED = 0.005

# Each bet's size, in nats a hit, and its share of the stake. Big bets decide soonest, so get most.
_BETS = np.array([4, 1.2, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02])
_STAKES = np.array([0.35, 0.15, 0.17, 0.17, 0.08, 0.04, 0.02, 0.02])
_LOSS = -np.expm1(-_BETS)
_GAIN = np.expm1(_BETS)
_LARGEST_RATIO = 1e12


class Counts(NamedTuple):
    hits: float
    samples: float

    @classmethod
    def of(cls, scenarios: Collection[Sequence[float]]) -> "Counts":
        """Pool scenarios with equal weight. Uneven sizes lower the effective number of samples."""
        if not scenarios:
            return cls(0, 0)
        samples = len(scenarios) ** 2 / sum(1 / len(own) for own in scenarios)
        rate = sum(sum(own) / len(own) for own in scenarios) / len(scenarios)
        return cls(round(rate * samples, 9), round(samples, 9))

    @property
    def rate(self) -> float:
        return self.hits / self.samples if self.samples else 0

    def scaled(self, factor: float) -> "Counts":
        return Counts(self.hits * factor, self.samples * factor)


def rate_interval(counts: Counts, extended: bool, among: int = 1) -> tuple[float, float]:
    """The 95% interval of a rate."""
    hits, samples = counts
    if not (samples and extended):
        return _least_share(hits, samples - hits, among), 1 - _least_share(samples - hits, hits)

    def too_low(rate: float) -> float:
        return _lead(hits * _BETS - samples * np.log1p(_GAIN * rate), among)

    def too_high(rate: float) -> float:
        return _lead(-hits * _BETS - samples * np.log1p(-_LOSS * rate))

    return _edge(too_low, counts.rate, 0), _edge(too_high, counts.rate, 1)


def highest_ratio(over: Counts, under: Counts, extended: bool, among: int = 1) -> float:
    """The upper end of the 95% interval for one rate over another. It may be infinite."""
    if not (under.hits and over.samples):
        return math.inf
    sizes = over.samples / under.samples
    if not extended:
        # The exact test for two Poisson counts.
        share = 1 - _least_share(under.hits, over.hits, among)
        return share / (1 - share) / sizes if share < 1 else math.inf

    def too_high(log_ratio: float) -> float:
        odds = sizes * math.exp(log_ratio)
        return _lead(-over.hits * _BETS + under.hits * np.log1p(_LOSS * odds), among)

    most = math.log(_LARGEST_RATIO)
    found = _edge(too_high, -most, most)
    return math.exp(found) if found < most else math.inf


def highest_excess(over: Counts, under: Counts, extended: bool) -> float:
    """The upper end of the 95% interval for one rate less another."""
    if not (over.samples and under.samples):
        return 1
    if not extended:
        # Newcombe's, from the two rates' own intervals.
        above = rate_interval(over, extended)[1] - over.rate
        below = under.rate - rate_interval(under, extended)[0]
        return over.rate - under.rate + math.hypot(above, below)

    gains = under.hits * np.log1p(_LOSS * over.samples / under.samples) - over.hits * _BETS
    return _edge(lambda excess: _lead(gains + _LOSS * over.samples * excess), -1, 1)


def _least_share(hits: float, misses: float, among: int = 1) -> float:
    """The lower end of the Clopper-Pearson interval."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, misses + 1, ONCE / among)) if hits else 0


def _lead(nats: NDArray[np.float64], among: int = 1) -> float:
    """Measure the bets' winnings against the threshold, in nats. Above 0 rules a value out."""
    return float(np.logaddexp.reduce(nats + np.log(_STAKES))) + math.log(_EVER / among)


def _edge(lead: Callable[[float], float], inside: float, outside: float) -> float:
    """Find where values begin to be ruled out, from `inside`. Returns `outside` if none is."""
    from scipy.optimize import brentq

    return outside if lead(outside) <= 0 else float(brentq(lead, inside, outside, xtol=1e-12))
