"""Trades presence against probability, to pick each scenario's round or a method's setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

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
K = TypeVar("K")

# In points of arithmetic probability below best-of-N's: how far a setting may fall and still be
# plausible, and how far before stronger ones are not worth trying.
TOLERATED = 3
HOPELESS = 5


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
    """List the picks under each weighting of score and probability, most probable first."""
    scores = np.full((len(scenarios), max(map(len, scenarios))), np.nan)
    probabilities = scores.copy()
    for row, rounds in enumerate(scenarios):
        # As floats, so that an unknown probability is NaN.
        scores[row, : len(rounds)], probabilities[row, : len(rounds)] = np.array(rounds, float).T

    relative_scores = _normalised(scores)
    relative_probabilities = _normalised(probabilities)
    points: dict[tuple[int, ...], Point] = {}
    for weight in _SCORE_WEIGHTS:
        merits = weight * relative_scores + (1 - weight) * relative_probabilities
        merits[np.isnan(scores)] = _NO_ROUND
        # Each scenario's first round that is within rounding of its best.
        is_best = merits >= merits.max(axis=1, keepdims=True) - _ROUNDING
        picks = tuple(is_best.argmax(axis=1).tolist())
        picked = np.arange(len(picks)), picks
        known = probabilities[picked][~np.isnan(probabilities[picked])]
        probability = float(known.mean()) if len(known) else None
        points[picks] = Point(float(scores[picked].mean()), probability, picks)
    return list(points.values())


def choose(points: Sequence[Point], reference: float | None = None) -> Point:
    """Pick the best-scoring point that is as probable as `reference`, or else the likeliest."""
    least = (reference or 0) - _ROUNDING
    allowed = [point for point in points if (point.probability or 0) >= least]
    if allowed:
        return max(allowed, key=lambda each: (round(each.score, _DIGITS), each.probability or 0))
    return max(points, key=lambda each: (round(each.probability or 0, _DIGITS), each.score))


def _normalised(values: _Grid) -> _Grid:
    """Scale all the values together to run from 0 to 1. A missing value gives 0."""
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return np.zeros_like(values)
    scaled: _Grid = (values - known.min()) / np.ptp(known)
    return np.nan_to_num(scaled)


def ranked(settings: Mapping[K, tuple[float, float | None]], reference: float | None) -> list[K]:
    """Rank settings by the paper's rule, given each one's presence and probability.

    The plausible come first, by presence. The rest follow by the sum of both.
    """

    def merit(setting: K) -> tuple[bool, float, float]:
        presence, probability = settings[setting]
        probability = probability or 0
        is_plausible = probability >= (reference or 0) - TOLERATED
        return is_plausible, presence if is_plausible else presence + probability, probability

    return sorted(settings, key=merit, reverse=True)
