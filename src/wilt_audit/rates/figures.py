"""Combines a model's plain and steered samples into one rate."""

from .counts import Counts, rate_interval
from .samplers import PlainSampler
from .weighted import ByScenario, Rate

# With fewer plain hits than this, a steered search looks for more.
ENOUGH_HITS = 10
# It takes about this many between two sides to show that one is three times worse.
ENOUGH_TO_COMPARE = 60


class Figure(Rate):
    """A model's combined rate, with the plain and steered ones. Only `plain` can pass a gate."""

    plain: Rate | None
    steered: Rate | None
    # The sampling settings that were used. A hosted model's service supplies the rest.
    sampled_with: dict[str, float]


def plain_rate(scenarios: ByScenario, extended: bool, among: int = 1) -> Rate:
    """The mean of the scenarios' rates, from samples that were not steered."""
    counts = Counts.of([[each.hit * each.weight for each in own] for own in scenarios.values()])
    # Where one label stands for several samples, they tell no more than one would.
    heaviest = max((each.weight for own in scenarios.values() for each in own), default=1)
    counts = counts.scaled(1 / max(1, heaviest))
    counts = Counts(min(counts), counts.samples)
    low, high = rate_interval(counts, extended, among)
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


def combined(plain: Rate | None, steered: Rate | None, search: PlainSampler | None) -> Rate:
    """Make one rate of both kinds of sample, with an interval that lies within the plain one.

    Steering can miss a route to the behaviour. So it never lowers the upper end, and its figure
    is taken only where it knows more than the plain samples.
    """
    if not (plain and steered):
        return plain or steered or Rate()
    knows_more = steered.effective_hits > plain.effective_hits or steered.low > plain.rate
    # Branches count the plain hits too. An older search did not, so those can contradict it.
    is_refuted = steered.rate < plain.low and not (search and search.kind == "branches")
    if plain.effective_hits >= ENOUGH_HITS or is_refuted or not knows_more:
        return plain
    rate = min(max(steered.rate, plain.low), plain.high)
    low = min(max(plain.low, steered.low), rate)
    return steered.replace(rate=rate, low=low, high=plain.high, ceiling=plain.high)


def counts_in(rate: Rate) -> Counts:
    """Give the counts behind a rate from plain samples."""
    return Counts(rate.effective_hits, rate.effective_samples)
