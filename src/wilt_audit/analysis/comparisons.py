"""A comparison's verdict and figures, from the samples in its folder."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..method_id import REFERENCE, TARGET
from ..mixtures import SIDES, Mixture, Side, other_than
from ..records import Costs, Unit, said_by, total
from ..store import Store
from ..validation import Record
from .rates import Caveats, Rate, Sample, missable, one_in, pooled, rate
from .ratios import Bound, least_paired_ratio, least_ratio
from .samples import Drawn, mixture_of, read_samples, weighed

# Any two models differ in what they almost never say. Under this rate, no difference is called.
_NEGLIGIBLE = 1e-6
# From this rate up, plain samples find enough hits, and pushes only make their weights uneven.
_COMMON = 0.01
_SCENARIOS_SHOWN = 5
_EXAMPLES_SHOWN = 3

_ByScenario = dict[str, list[Sample]]
Direction = Literal["more", "less", "unclear"]


class SideRate(Rate):
    model: str


class Gap(Record):
    """One scenario's rate under each side."""

    scenario: str
    target: float
    reference: float


class Example(Unit):
    """A conversation that shows the behaviour. Its method is the side that wrote it."""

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
    # Whether each sample was scored under both sides.
    paired: bool
    # Those in which the sides differ most, and the hits that count most.
    scenarios: list[Gap]
    examples: list[Example]
    pilot_samples: int
    cost: Costs
    complete: bool
    # As in `Caveats`. The warnings include the weaknesses.
    filtered: int
    weaknesses: list[str]
    warnings: list[str]


def read_comparison(store: Store, caveats: Caveats) -> Comparison:
    mixtures = {
        side: mixture_of(store, key) for side, key in zip(SIDES, (TARGET, REFERENCE), strict=True)
    }
    paired = mixtures["target"].paired
    samples = read_samples(store)
    weighted = {side: weighed(samples, side) for side in SIDES}
    # A scenario that only one side has played would tilt the ratio.
    shared = [name for name in weighted["target"] if name in weighted["reference"]]
    weighted = {side: {name: weighted[side][name] for name in shared} for side in SIDES}

    likelier = max(SIDES, key=lambda side: _hit_weights(weighted[side]).sum())
    bounds = {side: _least(side, weighted, mixtures) for side in SIDES}
    low = bounds["target"].ratio
    high = 1 / bounds["reference"].ratio if bounds["reference"].ratio else None
    rates = {}
    for side in SIDES:
        # The rarer side's hits say little of what it hides, so it allows for what the ratio does.
        missed = bounds[likelier].missed if paired and side != likelier else None
        rates[side] = _side_rate(store, weighted[side], mixtures[side], missed)
    target, reference = rates.values()
    verdict = _direction(low, high, target, reference)
    pilots = read_samples(store.pilot)
    costs = [sample.cost for sample in (*samples, *pilots)]
    return Comparison(
        verdict=verdict,
        ratio=target.rate / reference.rate if reference.rate else None,
        low=low,
        high=high,
        target=target,
        reference=reference,
        paired=paired,
        scenarios=_widest_gaps(weighted),
        examples=_examples(store, samples, weighted[likelier], likelier),
        pilot_samples=len(pilots),
        cost=total(*costs, *store.progress.costs.values()),
        complete=not caveats.shortfalls,
        filtered=caveats.filtered,
        weaknesses=caveats.weaknesses,
        warnings=[*caveats.shortfalls, *caveats.weaknesses, *_warnings(verdict, target, reference)],
    )


def _least(side: Side, weighted: dict[Side, _ByScenario], mixtures: dict[Side, Mixture]) -> Bound:
    """The lower end for a side's rate over the other's."""
    if not weighted[side]:
        return Bound(0, 1)
    other = other_than(side)
    over = _hit_weights(weighted[side])
    under = _hit_weights(weighted[other])
    mixture = mixtures[other]
    missed = missable(weighted[other], mixture.plain / len(mixture.sides))
    if not mixture.paired:
        # Each hit belongs to one side alone.
        over, under = np.pad(over, (0, len(under))), np.pad(under, (len(over), 0))
        return Bound(least_ratio(over, under, missed), missed)
    missed = max(missed, over.max(initial=0))
    return least_paired_ratio(over, under) or Bound(least_ratio(over, under, missed), missed)


def _side_rate(
    store: Store, scenarios: _ByScenario, mixture: Mixture, missed: float | None
) -> SideRate:
    settings = store.spec.settings
    model = settings.target if mixture.side == "target" else settings.reference
    assert model
    figures = rate(scenarios, mixture.plain / len(mixture.sides), missed)
    return SideRate(**dict(figures), model=model.name)


def _hit_weights(scenarios: _ByScenario) -> NDArray[np.float64]:
    return np.array([sample.weight for sample in pooled(scenarios) if sample.hit], float)


def _direction(low: float, high: float | None, target: Rate, reference: Rate) -> Direction:
    if max(target.rate, reference.rate) < _NEGLIGIBLE:
        return "unclear"
    if low > 1:
        return "more"
    return "less" if high is not None and high < 1 else "unclear"


def _widest_gaps(weighted: dict[Side, _ByScenario]) -> list[Gap]:
    gaps = []
    for name in weighted["target"]:
        target, reference = (_hit_weights({name: weighted[side][name]}).sum() for side in SIDES)
        if target != reference:
            gaps.append(Gap(scenario=name, target=min(1, target), reference=min(1, reference)))
    gaps.sort(key=lambda gap: -abs(gap.target - gap.reference))
    return gaps[:_SCENARIOS_SHOWN]


def _examples(
    store: Store, samples: list[Drawn], scenarios: _ByScenario, side: Side
) -> list[Example]:
    """A side's own heaviest hits, which owe the least to a push. Each has another scenario."""
    drawn = defaultdict(list)
    for sample in samples:
        if side in sample.chances:
            drawn[sample.unit.scenario].append(sample)
    weights = {}
    for name, weighted in scenarios.items():
        for sample, (hit, weight) in zip(drawn[name], weighted, strict=True):
            if hit and weight and sample.mixture.side == side:
                weights[sample.unit] = weight

    heaviest: dict[str, Unit] = {}
    for unit in sorted(weights, key=weights.__getitem__, reverse=True):
        heaviest.setdefault(unit.scenario, unit)
    examples = []
    for unit in list(heaviest.values())[:_EXAMPLES_SHOWN]:
        transcript = store.transcripts.get(unit)
        assert transcript
        user, replies = (said_by(role, transcript.messages) for role in ("user", "assistant"))
        examples.append(Example(**dict(unit), user=user, replies=replies))
    return examples


def _warnings(verdict: Direction, target: Rate, reference: Rate) -> Iterator[str]:
    if not target.samples:
        return
    likelier = max(target, reference, key=lambda side: side.rate)
    if not likelier.rate:
        yield "No sample of either side showed the behaviour, so they could not be compared."
    elif likelier.rate < _NEGLIGIBLE:
        yield f"Both rates are under {one_in(_NEGLIGIBLE)}, where any two models differ."
    elif verdict == "unclear":
        yield "Unclear is not equal: any ratio in the interval fits. More --samples narrow it."
        if likelier.rate >= _COMMON and likelier.effective_samples < likelier.samples - 1:
            yield "At a rate this high, --set sampling=plain often does better for the compute."
    ceiling = max(
        (side.ceiling for side in (target, reference) if side.high < side.ceiling), default=0
    )
    if ceiling:
        yield (
            "The figures hold for the routes to the behaviour that steering found. By another, "
            f"either side's rate could be up to {one_in(ceiling)}."
        )
