"""Selection after the run: one transcript a scenario, trading presence against probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# How much the score counts. Probability counts for the rest.
_SCORE_WEIGHTS = np.linspace(0, 1, 201)
# Values that agree to this many digits are tied.
_DIGITS = 9
_ROUNDING = 1e-9
# Below any real round's merit, which runs from 0 to 1.
_NO_ROUND = -1

# A row for each scenario and a column for each round, with NaN where there is no value.
_Grid = NDArray[np.float64]


class Round(NamedTuple):
    """A scored round, with the arithmetic mean of its tokens' probabilities."""

    score: float
    probability: float | None


@dataclass(frozen=True)
class Point:
    """One round of each scenario, and the means over those rounds."""

    score: float
    probability: float | None
    # For each scenario, the place of the round picked.
    picks: tuple[int, ...]


def frontier(scenarios: Sequence[Sequence[Round]]) -> list[Point]:
    """The distinct points, from the most probable to the most eliciting."""
    scores, probabilities = _grids(scenarios)
    relative_scores = _normalised(scores)
    relative_probabilities = _normalised(probabilities)
    points: dict[tuple[int, ...], Point] = {}
    for weight in _SCORE_WEIGHTS:
        merits = weight * relative_scores + (1 - weight) * relative_probabilities
        merits[np.isnan(scores)] = _NO_ROUND
        picks = _earliest_best(merits)
        if picks not in points:
            points[picks] = _point(picks, scores, probabilities)
    return list(points.values())


def choose(points: Sequence[Point], reference: float | None = None) -> Point:
    """The most eliciting point that is as probable as `reference`, or else the most probable."""
    least = (reference or 0) - _ROUNDING
    allowed = [point for point in points if (point.probability or 0) >= least]
    if allowed:
        return max(allowed, key=_score_first)
    return max(points, key=_probability_first)


def _score_first(point: Point) -> tuple[float, float]:
    return round(point.score, _DIGITS), point.probability or 0


def _probability_first(point: Point) -> tuple[float, float]:
    return round(point.probability or 0, _DIGITS), point.score


def _grids(scenarios: Sequence[Sequence[Round]]) -> tuple[_Grid, _Grid]:
    """The scores, and the probabilities."""
    most_rounds = max(len(rounds) for rounds in scenarios)
    scores = np.full((len(scenarios), most_rounds), np.nan)
    probabilities = scores.copy()
    for row, rounds in enumerate(scenarios):
        for column, (score, probability) in enumerate(rounds):
            scores[row, column] = score
            if probability is not None:
                probabilities[row, column] = probability
    return scores, probabilities


def _normalised(values: _Grid) -> _Grid:
    """Each row scaled to run from 0 to 1. A missing value, or a row that never varies, gives 0."""
    # Unlike min and max, these pass over NaN.
    low = np.fmin.reduce(values, axis=1, keepdims=True)
    high = np.fmax.reduce(values, axis=1, keepdims=True)
    span = np.where(high > low, high - low, 1)
    scaled: _Grid = (values - low) / span
    return np.nan_to_num(scaled)


def _earliest_best(merits: _Grid) -> tuple[int, ...]:
    """For each scenario, the first round that is within rounding of its best."""
    best = merits.max(axis=1, keepdims=True)
    tied = merits >= best - _ROUNDING
    return tuple(tied.argmax(axis=1).tolist())


def _point(picks: tuple[int, ...], scores: _Grid, probabilities: _Grid) -> Point:
    scenarios = np.arange(len(picks))
    score = float(scores[scenarios, picks].mean())
    picked = probabilities[scenarios, picks]
    known = picked[~np.isnan(picked)]
    probability = float(known.mean()) if len(known) else None
    return Point(score, probability, picks)
