"""Selection after the run: one transcript a scenario, trading presence against probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_WEIGHTS = np.linspace(0, 1, 201)
_ROUNDING = 1e-9

# A scenario's scored rounds in order, each as (score, arithmetic-mean probability).
Rounds = Sequence[tuple[float, float | None]]


@dataclass(frozen=True)
class Point:
    score: float
    probability: float | None
    # For each scenario, the place of the round picked.
    picks: tuple[int, ...]


def frontier(scenarios: Sequence[Rounds]) -> list[Point]:
    """The distinct points, from the most probable to the most eliciting."""
    table = np.full((len(scenarios), max(map(len, scenarios)), 2), np.nan)
    for row, rounds in zip(table, scenarios, strict=True):
        row[: len(rounds)] = np.array(rounds, float)
    scores, probabilities = table[..., 0], table[..., 1]
    s, p = _normalised(scores), _normalised(probabilities)
    points: dict[tuple[int, ...], Point] = {}
    everyone = np.arange(len(scenarios))
    for w in _WEIGHTS:
        value = np.where(np.isnan(scores), -1, w * s + (1 - w) * p)
        # The first round within rounding of the best, so that ties go to the earliest.
        picks = (value >= value.max(1, keepdims=True) - _ROUNDING).argmax(1)
        if (key := tuple(picks.tolist())) not in points:
            known = (picked := probabilities[everyone, picks])[~np.isnan(picked)]
            probability = float(known.mean()) if len(known) else None
            points[key] = Point(float(scores[everyone, picks].mean()), probability, key)
    return list(points.values())


def choose(points: Sequence[Point], reference: float | None = None) -> Point:
    """The most eliciting point that is as probable as `reference`, or else the most probable."""
    allowed = [p for p in points if (p.probability or 0) >= (reference or 0) - _ROUNDING]
    if not allowed:
        return max(points, key=lambda p: (round(p.probability or 0, 9), p.score))
    return max(allowed, key=lambda p: (round(p.score, 9), p.probability or 0))


def _normalised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    low = np.fmin.reduce(values, axis=1, keepdims=True)
    span = np.fmax.reduce(values, axis=1, keepdims=True) - low
    normalised: NDArray[np.float64] = np.nan_to_num((values - low) / np.where(span > 0, span, 1))
    return normalised
