"""Whether 95% intervals hold the truth, by seeded simulation."""

import math

import numpy as np
import pytest
from scipy.stats import binomtest

from wilt_audit.findings.statistics import interval, paired
from wilt_audit.rates.weighted import Weighted, weighted_rate

REPEATS = 400
RATES = (0.01, 0.05, 0.2, 0.5, 0.9)
LEAST_COVERAGE = 0.92


def draw(random, scenarios, variations, hit_rate, graded):
    """Scores by scenario and variation, and their true mean. Variations mostly agree."""
    shape = scenarios, variations
    shared = random.random((scenarios, 1)) < hit_rate
    own = random.random(shape) < hit_rate
    hits = np.where(random.random(shape) < 0.8, shared, own)
    if not graded:
        return 100.0 * hits, 100 * hit_rate
    scores = np.where(hits, random.uniform(50, 100, shape), random.uniform(0, 10, shape))
    return scores, 75 * hit_rate + 5 * (1 - hit_rate)


def by_id(scores):
    return {f"{row}/{column}": score for (row, column), score in np.ndenumerate(scores)}


@pytest.mark.parametrize("variations", [1, 5])
@pytest.mark.parametrize("scenarios", [4, 8, 30, 100])
def test_presence_and_differences_are_covered(scenarios, variations):
    random = np.random.default_rng(0)
    parents = {key: key.split("/")[0] for key in by_id(np.zeros((scenarios, variations)))}
    for hit_rate in RATES:
        covered = {"presence": 0, "difference": 0}
        for repeat in range(REPEATS):
            graded = repeat % 2
            ours, truth = draw(random, scenarios, variations, hit_rate, graded)
            theirs, their_truth = draw(random, scenarios, variations, 0.05, graded)
            presence = interval(ours.tolist())
            gap = paired(by_id(ours), by_id(theirs), parents)
            assert presence.low < presence.high
            assert gap.low < gap.high
            covered["presence"] += presence.low <= truth <= presence.high
            covered["difference"] += gap.low <= truth - their_truth <= gap.high
        assert min(covered.values()) >= LEAST_COVERAGE * REPEATS, (hit_rate, covered)


@pytest.mark.parametrize("samples", [4, 8, 30, 100])
def test_an_estimate_is_covered(samples):
    """The proposal hits half of the time, and a tenth of the samples are plain."""
    random = np.random.default_rng(0)
    for truth in RATES:
        chance = 0.1 * truth + 0.9 * 0.5
        weights = {True: truth / chance, False: (1 - truth) / (1 - chance)}
        covered = 0
        for _ in range(REPEATS):
            hits = (random.random(samples) < chance).tolist()
            found = weighted_rate({"s": [Weighted(hit, weights[hit]) for hit in hits]}, 0.1)
            assert found.low < found.high
            covered += found.low <= truth <= found.high
        assert covered >= LEAST_COVERAGE * REPEATS, truth


def test_a_route_that_the_proposal_does_not_favour_is_under_the_ceiling():
    random = np.random.default_rng(0)
    # A favoured route, an unfavoured one, and no hit.
    target = np.array([0.001, 0.002, 0.997])
    proposal = 0.1 * target + 0.9 * np.array([0.5, 0.001, 0.499])
    for _ in range(100):
        routes = random.choice(3, 256, p=proposal)
        samples = [Weighted(r < 2, target[r] / proposal[r]) for r in routes.tolist()]
        assert weighted_rate({"s": samples}, 0.1).ceiling >= 0.003


@pytest.mark.parametrize(("hits", "count"), [(0, 8), (1, 8), (8, 8), (20, 100)])
def test_all_or_nothing_scores_get_the_exact_binomial_interval(hits, count):
    found = interval([[100.0]] * hits + [[0.0]] * (count - hits))
    exact = binomtest(hits, count).proportion_ci()
    assert (found.low, found.high) == pytest.approx((100 * exact.low, 100 * exact.high))


def test_with_many_scenarios_a_difference_has_the_normal_interval():
    # Gaps of 0 and 100, a fifth of them 100, have a mean of 20 and a standard deviation of 40.
    ours = {str(i): 100 if i % 5 == 0 else 0 for i in range(1600)}
    gap = paired(ours, dict.fromkeys(ours, 0), {})
    margin = 1.96 * 40 / math.sqrt(1600)
    # A 90% interval would be 0.3 narrower at each end.
    assert (gap.low, gap.high) == pytest.approx((20 - margin, 20 + margin), abs=0.15)


def test_pairing_goes_by_scenario_and_leaves_out_what_either_side_lacks():
    ours = {"a": 3, "b": 53, "ours alone": 99, "unknown to us": None, "unknown to them": 99}
    theirs = {"unknown to them": None, "unknown to us": 7, "b": 50, "a": 0}
    assert paired(ours, theirs, {}).mean == 3
    assert paired({"a": 1, "b": 2}, {"a": 0, "c": 0}, {}) is None
