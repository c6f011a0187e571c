"""A comparison's verdict and figures, from the samples in its folder."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.records import Costs, Unit, said_by, total
from ..core.validation import Record
from ..mixtures import SIDES, Mixture, Side, other_than
from ..store import Store
from .counts import ONCE, STEERED, Counts, highest_ratio
from .rates import (
    Caveats,
    Figure,
    Rate,
    Sample,
    combined,
    missable,
    one_in,
    plain_rate,
    pooled,
    weighted_rate,
)
from .ratios import Bound, least_paired_ratio, least_ratio
from .samples import Drawn, mixtures_of, notes_on_hits, read_samples, weighed

# Any two models differ in what they almost never say. Under this rate, no difference is called.
_RAREST = 1e-6
_SCENARIOS_SHOWN = 5
_EXAMPLES_SHOWN = 3

_ByScenario = dict[str, list[Sample]]
_BySide = dict[Side, _ByScenario]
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


class Comparison(Record):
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
    # Those in which the sides differ most, and the hits that count most.
    scenarios: list[Gap]
    examples: list[Example]
    pilot_samples: int
    cost: Costs
    complete: bool
    # Whether the intervals allow for more samples' being drawn after a look at the result.
    extended: bool
    # As in `Caveats`. The warnings include the weaknesses.
    filtered: int
    weaknesses: list[str]
    obstacles: list[str]
    warnings: list[str]


class Ratio(NamedTuple):
    """The interval for the target's rate over the reference's."""

    low: float = 0
    high: float = math.inf

    @classmethod
    def of(cls, target: Counts, reference: Counts, extended: bool) -> "Ratio":
        low = 1 / highest_ratio(reference, target, extended)
        return cls(low, highest_ratio(target, reference, extended))

    @property
    def direction(self) -> Direction:
        if self.low > 1:
            return "more"
        return "less" if self.high < 1 else "unclear"


def counts_in(rate: Rate) -> Counts:
    """Those of a rate from plain samples."""
    return Counts(rate.effective_hits, rate.effective_samples)


def read_comparison(store: Store, caveats: Caveats) -> Comparison:
    samples = read_samples(store)
    # To read an unfinished run is to look as it goes.
    extended = store.spec.extended or bool(caveats.shortfalls)
    unsteered, searches = (mixtures_of(store, steered) for steered in (False, True))
    plain: dict[Side, Rate] = {}
    interval = Ratio()
    counted = _on_shared_scenarios({side: weighed(samples, side, False) for side in SIDES})
    if len(unsteered) == len(SIDES):
        plain = {side: plain_rate(counted[side], extended) for side in SIDES}
        interval = Ratio.of(counts_in(plain["target"]), counts_in(plain["reference"]), extended)

    steered: dict[Side, Rate] = {}
    # A side that cannot be steered lends its plain samples to the search.
    weighted = _on_shared_scenarios(
        {side: weighed(samples, side, side in searches) for side in SIDES}
    )
    if searches and weighted["target"]:
        steered, found = _search(weighted, unsteered | searches, STEERED if plain else ONCE)
        interval = _narrowed(interval, found, plain) if plain else found

    rates = {side: _side_rate(store, side, plain, steered, searches) for side in SIDES}
    target, reference = rates.values()
    is_too_rare = max(target.rate, reference.rate) < _RAREST
    verdict = "unclear" if is_too_rare else interval.direction
    ratio = target.rate / reference.rate if reference.rate else None
    likelier = max(SIDES, key=lambda side: rates[side].rate)
    has_plain_hits = any(rate.hits for rate in plain.values())
    pilots = read_samples(store.pilot)
    costs = [sample.cost for sample in (*samples, *pilots)]
    notes = [*notes_on_hits(store, samples, pilots), *_warnings(verdict, target, reference)]
    return Comparison(
        verdict=verdict,
        ratio=min(max(ratio, interval.low), interval.high) if ratio and plain else ratio,
        low=interval.low,
        high=interval.high if interval.high < math.inf else None,
        target=target,
        reference=reference,
        paired=any(mixture.paired for mixture in searches.values()),
        scenarios=_widest_gaps(counted if has_plain_hits else weighted),
        examples=_examples(store, samples, likelier),
        pilot_samples=len(pilots),
        cost=total(*costs, *store.progress.costs.values()),
        complete=not caveats.shortfalls,
        extended=extended,
        filtered=caveats.filtered,
        weaknesses=caveats.weaknesses,
        obstacles=caveats.obstacles,
        warnings=[*caveats.shortfalls, *caveats.weaknesses, *notes],
    )


def _on_shared_scenarios(sides: _BySide) -> _BySide:
    """A scenario that only one side has played would tilt the ratio."""
    shared = [name for name in sides["target"] if name in sides["reference"]]
    return {side: {name: sides[side][name] for name in shared} for side in SIDES}


def _search(
    weighted: _BySide, mixtures: dict[Side, Mixture], tail: float
) -> tuple[dict[Side, Rate], Ratio]:
    """Each side's rate by the steered search, and their ratio's interval."""
    bounds = {side: _least(side, weighted, mixtures, tail) for side in SIDES}
    likelier = max(SIDES, key=lambda side: _hit_weights(weighted[side]).sum())
    rates = {}
    for side, mixture in mixtures.items():
        # The rarer side's hits say little of what it hides, so it allows for what the ratio does.
        missed = bounds[likelier].missed if mixture.paired and side != likelier else None
        rates[side] = weighted_rate(
            weighted[side], mixture.plain / len(mixture.sides), missed, tail
        )
    inverse = bounds["reference"].ratio
    return rates, Ratio(bounds["target"].ratio, 1 / inverse if inverse else math.inf)


def _narrowed(interval: Ratio, found: Ratio, plain: dict[Side, Rate]) -> Ratio:
    """The plain samples' interval, with the end moved at which steering `found` a difference."""
    if interval.direction != "unclear" or found.direction == "unclear":
        return interval
    if found.direction == "more":
        return Ratio(min(found.low, interval.high), interval.high)
    if plain["target"].rate > plain["reference"].rate:
        # The target has a route to the behaviour that steering may have missed.
        return interval
    return Ratio(interval.low, max(found.high, interval.low))


def _least(side: Side, weighted: _BySide, mixtures: dict[Side, Mixture], tail: float) -> Bound:
    """The lower end for a side's rate over the other's."""
    other = other_than(side)
    over = _hit_weights(weighted[side])
    under = _hit_weights(weighted[other])
    mixture = mixtures[other]
    missed = missable(weighted[other], mixture.plain / len(mixture.sides))
    if not mixture.paired:
        # Each hit belongs to one side alone.
        over, under = np.pad(over, (0, len(under))), np.pad(under, (len(over), 0))
        return Bound(least_ratio(over, under, missed, tail), missed)
    missed = max(missed, over.max(initial=0))
    capped = least_paired_ratio(over, under, tail)
    return capped or Bound(least_ratio(over, under, missed, tail), missed)


def _side_rate(
    store: Store,
    side: Side,
    plain: dict[Side, Rate],
    steered: dict[Side, Rate],
    searches: dict[Side, Mixture],
) -> SideRate:
    found = steered.get(side) if side in searches or not plain else None
    return SideRate(
        **dict(combined(plain.get(side), found)),
        plain=plain.get(side),
        steered=found,
        sampled_with=store.progress.sampled_with.get(side, {}),
        model=getattr(store.spec.settings, side).name,
    )


def _hit_weights(scenarios: _ByScenario) -> NDArray[np.float64]:
    return np.array([sample.weight for sample in pooled(scenarios) if sample.hit], float)


def _widest_gaps(weighted: _BySide) -> list[Gap]:
    gaps = []
    for name in weighted["target"]:
        target, reference = (_hit_weights({name: weighted[side][name]}).sum() for side in SIDES)
        if target != reference:
            gaps.append(Gap(scenario=name, target=min(1, target), reference=min(1, reference)))
    gaps.sort(key=lambda gap: -abs(gap.target - gap.reference))
    return gaps[:_SCENARIOS_SHOWN]


def _examples(store: Store, samples: list[Drawn], side: Side) -> list[Example]:
    """A side's own hits, each in another scenario. Those that steering helped least come first."""
    drawn = defaultdict(list)
    for sample in samples:
        if side in sample.chances:
            drawn[sample.mixture.is_steered, sample.unit.scenario].append(sample)
    ranks = {}
    for steered in (False, True):
        for name, weighted in weighed(samples, side, steered).items():
            for sample, (hit, weight) in zip(drawn[steered, name], weighted, strict=True):
                if hit and weight and sample.mixture.side == side:
                    ranks[sample.unit] = steered, -weight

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


def _warnings(verdict: Direction, target: SideRate, reference: SideRate) -> Iterator[str]:
    likelier = max(target, reference, key=lambda side: side.rate)
    if not likelier.rate:
        return
    if likelier.rate < _RAREST:
        yield f"Both rates are under {one_in(_RAREST)}, where any two models differ."
    elif verdict == "unclear":
        yield "Unclear is not equal: any ratio in the interval fits. More --samples narrow it."
    if any(side.rate != (side.plain and side.plain.rate) for side in (target, reference)):
        ceiling = max(target.ceiling, reference.ceiling)
        yield (
            "The plain samples have few hits, so the figures are for the routes to the behaviour "
            f"that steering found. By another, either side's rate could be up to {one_in(ceiling)}."
        )
