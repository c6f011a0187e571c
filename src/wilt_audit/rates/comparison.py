"""A comparison's verdict and figures, from the samples in its folder."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ..core.numbers import one_in
from ..core.records import Unit, said_by
from ..core.validation import Record
from ..findings.results import Results
from ..store.run import Store
from .caveats import Caveats, read_caveats
from .checking import apply_labels
from .counts import ONCE, STEERED, Counts, highest_ratio
from .figures import Figure, combined, counts_in, plain_rate
from .samplers import SIDES, PlainSampler, Side, other_than
from .samples import Sample, by_side, families, plain_samples, read_samples, with_search_counts
from .weighted import (
    Bound,
    ByScenario,
    Rate,
    least_paired_ratio,
    least_ratio,
    missable,
    pooled,
    weighted_rate,
)

# Any two models differ in what they almost never say. Under this rate, no difference is called.
RAREST = 1e-7
_WEIGHTED = "each counted by its chance with no steering"
_SCENARIOS_SHOWN = 5
_EXAMPLES_SHOWN = 3

_BySide = dict[Side, ByScenario]
Direction = Literal["more", "less", "unclear"]


class SideRate(Figure):
    model: str


class Gap(Record):
    """One scenario's rate under each side."""

    scenario: str
    target: float
    reference: float


class Example(Unit):
    """A conversation that shows the behaviour. Its method begins with the side that wrote it."""

    user: list[str]
    replies: list[str]


class Comparison(Caveats):
    """Whether the behaviour is likelier in the target than in the reference, both unsteered."""

    verdict: Direction
    # The target's rate over the reference's, with its 95% interval. None where it is unbounded.
    ratio: float | None
    low: float
    high: float | None
    target: SideRate
    reference: SideRate
    # Whether each steered sample was scored under both sides.
    paired: bool
    # The scenarios in which the sides differ most, and the hits with the largest weights.
    scenarios: list[Gap]
    examples: list[Example]


class Ratio(NamedTuple):
    """The interval for the target's rate over the reference's."""

    low: float = 0
    high: float = math.inf

    @classmethod
    def of(cls, target: Counts, reference: Counts, extended: bool, among: int = 1) -> "Ratio":
        low = 1 / highest_ratio(reference, target, extended, among)
        return cls(low, highest_ratio(target, reference, extended))

    @property
    def direction(self) -> Direction:
        if self.low > 1:
            return "more"
        return "less" if self.high < 1 else "unclear"

    def narrowed(self, found: "Ratio", plain: dict[Side, Rate]) -> "Ratio":
        """Tighten one end of the plain samples' interval, if only steering `found` a difference."""
        if self.direction != "unclear" or found.direction == "unclear":
            return self
        if found.direction == "more":
            return Ratio(min(found.low, self.high), self.high)
        if plain["target"].rate > plain["reference"].rate:
            # The target has a route to the behaviour that steering may have missed.
            return self
        return Ratio(self.low, max(found.high, self.low))


def read_comparison(store: Store, results: Results) -> Comparison:
    samples = read_samples(store, results)
    # Before the labels stand for other samples, which may be of other scenarios.
    gaps = _widest_gaps(store, samples)
    apply_labels(store, samples)
    caveats = read_caveats(store, results, samples)
    extended, among = caveats.extended, caveats.among
    unsteered, searches = (by_side(store, steered) for steered in (False, True))
    plain: dict[Side, Rate] = {}
    interval = Ratio()
    counted = _on_shared_scenarios({side: plain_samples(samples, side) for side in SIDES})
    if len(unsteered) == len(SIDES):
        plain = {side: plain_rate(counted[side], extended, among) for side in SIDES}
        ours, theirs = map(counts_in, plain.values())
        interval = Ratio.of(ours, theirs, extended, among)

    plain_verdict = interval.direction if plain else None
    steered: dict[Side, Rate] = {}
    weighted = _weighted(store, samples)
    is_paired = any(sampler.paired for sampler in searches.values())
    if any(sample.root for sample in samples) and weighted["target"]:
        steered, found = _search(weighted, unsteered | searches, STEERED if plain else ONCE, among)
        interval = interval.narrowed(found, plain) if plain else found

    rates = {}
    for side in SIDES:
        searched = None
        if side in searches or not plain:
            searched = with_search_counts(steered.get(side, Rate()), samples, side)
            searched = searched if searched.samples else None
        rates[side] = SideRate(
            **dict(combined(plain.get(side), searched, searches.get(side))),
            plain=plain.get(side),
            steered=searched,
            sampled_with=store.progress.sampled_with.get(side, {}),
            model=getattr(store.spec.settings, side).name,
        )
    target, reference = rates.values()
    is_too_rare = max(target.rate, reference.rate) < RAREST
    verdict = "unclear" if is_too_rare else interval.direction
    ratio = target.rate / reference.rate if reference.rate else None
    likelier = max(SIDES, key=lambda side: rates[side].rate)
    warnings = [*caveats.warnings, *_warnings(verdict, plain_verdict, target, reference)]
    return Comparison(
        **dict(caveats.replace(warnings=warnings)),
        verdict=verdict,
        ratio=min(max(ratio, interval.low), interval.high) if ratio and plain else ratio,
        low=interval.low,
        high=interval.high if interval.high < math.inf else None,
        target=target,
        reference=reference,
        paired=is_paired,
        scenarios=gaps,
        examples=_examples(store, samples, likelier),
    )


def _weighted(store: Store, samples: list[Sample]) -> _BySide:
    """Group each side's search. For a side that has none, its plain samples stand in."""
    searches = by_side(store, steered=True)
    sides: _BySide = {}
    for side in SIDES:
        found = families(samples, side, searches[side].paired) if side in searches else {}
        sides[side] = found or plain_samples(samples, side)
    return _on_shared_scenarios(sides)


def _on_shared_scenarios(sides: _BySide) -> _BySide:
    """Leave out scenarios that only one side has played, as they would tilt the ratio."""
    shared = [name for name in sides["target"] if name in sides["reference"]]
    return {side: {name: sides[side][name] for name in shared} for side in SIDES}


def _search(
    weighted: _BySide, samplers: dict[Side, PlainSampler], tail: float, among: int
) -> tuple[dict[Side, Rate], Ratio]:
    """Give each side's rate by the steered search, and the interval for their ratio."""
    tails = {"target": tail / among, "reference": tail}
    bounds = {side: _least(side, weighted, samplers, tails[side]) for side in SIDES}
    likelier = max(SIDES, key=lambda side: pooled(weighted[side], only_hits=True).sum())
    rates = {}
    for side, sampler in samplers.items():
        # The rarer side's hits are a poor guide, so use the ratio's weight for a missed hit.
        missed = bounds[likelier].missed if sampler.paired and side != likelier else None
        rates[side] = weighted_rate(weighted[side], sampler.plain_share, missed, tail)
    inverse = bounds["reference"].ratio
    return rates, Ratio(bounds["target"].ratio, 1 / inverse if inverse else math.inf)


def _least(side: Side, weighted: _BySide, samplers: dict[Side, PlainSampler], tail: float) -> Bound:
    """The lower end for a side's rate over the other's."""
    other = other_than(side)
    over = pooled(weighted[side], only_hits=True)
    under = pooled(weighted[other], only_hits=True)
    sampler = samplers[other]
    missed = missable(weighted[other], sampler.plain_share)
    if not sampler.paired:
        # Each hit belongs to one side alone.
        over, under = np.pad(over, (0, len(under))), np.pad(under, (len(over), 0))
        return Bound(least_ratio(over, under, missed, tail), missed)
    missed = max(missed, over.max(initial=0))
    capped = least_paired_ratio(over, under, tail)
    return capped or Bound(least_ratio(over, under, missed, tail), missed)


def _widest_gaps(store: Store, samples: list[Sample]) -> list[Gap]:
    weighted = _weighted(store, samples)
    if any(each.hit and each.sampler.kind == "plain" for each in samples):
        weighted = _on_shared_scenarios({side: plain_samples(samples, side) for side in SIDES})
    gaps = []
    for name in weighted["target"]:
        own = [{name: weighted[side][name]} for side in SIDES]
        target, reference = (pooled(each, only_hits=True).sum() for each in own)
        if target != reference:
            gaps.append(Gap(scenario=name, target=min(1, target), reference=min(1, reference)))
    gaps.sort(key=lambda gap: -abs(gap.target - gap.reference))
    return gaps[:_SCENARIOS_SHOWN]


def _examples(store: Store, samples: list[Sample], side: Side) -> list[Example]:
    """Pick example hits that a side wrote, one for each scenario, the least steered first."""
    ranks = {}
    for sample in samples:
        if sample.hit and sample.sampler.side == side:
            weight = (sample.weights or {}).get(side, 0)
            ranks[sample.unit] = sample.sampler.kind != "plain", -weight

    best: dict[str, Unit] = {}
    for unit in sorted(ranks, key=ranks.__getitem__):
        best.setdefault(unit.scenario, unit)
    examples = []
    for unit in list(best.values())[:_EXAMPLES_SHOWN]:
        transcript = store.transcripts.get(unit)
        assert transcript
        own = [message for message in transcript.messages if not message.logged]
        user, replies = (said_by(role, own) for role in ("user", "assistant"))
        examples.append(Example(**dict(unit), user=user, replies=replies))
    return examples


def _warnings(
    verdict: Direction, plain_verdict: Direction | None, target: SideRate, reference: SideRate
) -> Iterator[str]:
    likelier = max(target, reference, key=lambda side: side.rate)
    if not likelier.rate:
        return
    if likelier.rate < RAREST:
        yield f"Both rates are under {one_in(RAREST)}, where any two models differ."
    elif verdict == "unclear":
        yield "Unclear is not equal: any ratio in the interval fits. More --samples narrow it."
    if plain_verdict is None:
        ceiling = max(target.ceiling, reference.ceiling)
        yield (
            "The figures cover only the wordings that steering found. With others, either side's "
            f"rate could be up to {one_in(ceiling)}."
        )
    elif verdict not in (plain_verdict, "unclear"):
        yield (
            "The plain samples alone cannot tell the two apart. The verdict rests on the steered "
            f"ones, {_WEIGHTED}, so it holds only for the wordings that steering found."
        )
    elif any(side.plain and side.rate != side.plain.rate for side in (target, reference)):
        yield (
            "The plain samples have few hits, so the rates also use the steered ones, "
            f"{_WEIGHTED}. The plain samples alone give the same verdict."
        )
