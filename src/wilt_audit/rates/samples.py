"""Reads a rate's scored samples, and gives each its weight."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.method_id import MethodId
from ..core.records import PRESENT, Unit
from ..core.text import derive_seed
from ..findings.results import Result, Results
from ..store.migration import pushed_chances
from ..store.run import Store
from .branches import Batch, density, read_batches
from .samplers import BranchSampler, PlainSampler, Side
from .weighted import Rate, Weighted

# A little more would overflow `math.exp`.
_MAX_LOG_RATIO = 700


@dataclass(slots=True)
class Sample:
    """One scored conversation."""

    row: Result
    sampler: PlainSampler
    # If the search counts it: the plain sample that it descends from or is, and its weights.
    root: Unit | None = None
    weights: Mapping[Side, float] | None = None
    # How many samples it stands for, once a random few have been labelled.
    stands_for: float = 1

    @property
    def unit(self) -> Unit:
        return self.row.unit

    @property
    def is_judges_hit(self) -> bool:
        return (self.row.judge_score or 0) >= PRESENT

    @property
    def hit(self) -> bool:
        return self.is_judges_hit if self.row.label is None else self.row.label >= PRESENT


def samplers_in(store: Store) -> dict[MethodId, PlainSampler]:
    """Rebuild the samplers by which a run's samples were drawn."""
    samplers = {}
    for key, stored in store.spec.methods.items():
        fields = stored.model_dump()
        branches = fields["kind"] in ("pilot", "branches")
        samplers[key] = (BranchSampler if branches else PlainSampler)(**fields)
    return samplers


def by_side(store: Store, steered: bool) -> dict[Side, PlainSampler]:
    """Return each side's sampler of weighted samples if `steered`, and otherwise its plain one."""
    kinds = ("branches", "pushed") if steered else ("plain",)
    return {each.side: each for each in samplers_in(store).values() if each.kind in kinds}


def shares_due(store: Store, sampler: PlainSampler) -> dict[str, int]:
    """Count the samples due in each scenario."""
    spec = store.spec
    samples = spec.search_samples if sampler.kind == "pushed" else spec.samples
    if not samples:
        return {scenario.id: sampler.rounds for scenario in store.scenarios()}
    # Paired sides share theirs.
    return _shares(store, max(1, samples // len(sampler.sides)))


def _shares(store: Store, samples: int) -> dict[str, int]:
    """Spread samples over the scenarios. With too few for all, the seed picks which."""
    ids = [scenario.id for scenario in store.scenarios()]
    if samples < len(ids):
        ids.sort(key=lambda each: derive_seed(store.spec.settings.seed, each))
    each, extra = divmod(samples, len(ids) or 1)
    return {name: each + (place < extra) for place, name in enumerate(ids)}


def roots_of(store: Store, batch: Batch) -> Iterator[Unit]:
    """List the plain samples that a batch of the search branches from."""
    left_out = set(batch.left_out)
    for key, sampler in samplers_in(store).items():
        if sampler.kind == "plain" and sampler.side in batch.sides:
            for scenario, (before, last) in batch.rounds.items():
                numbers = range(before + 1, last + 1)
                units = (Unit(method=key.label, scenario=scenario, round=each) for each in numbers)
                yield from (unit for unit in units if unit not in left_out)


def read_samples(store: Store, results: Results) -> list[Sample]:
    samplers = {key.label: sampler for key, sampler in samplers_in(store).items()}
    scored = [row for row in results.rows if row.score is not None and row.judge_score is not None]
    samples = [Sample(row, samplers[row.unit.method]) for row in scored]
    _weigh_pushed(store, [sample for sample in samples if sample.sampler.kind == "pushed"])
    batches = read_batches(store)
    by_unit = {sample.unit: sample for sample in samples} if batches else {}
    for batch in batches:
        # One that found nothing leaves its plain samples to the next.
        if batch.finished and batch.boosts:
            _weigh_batch(store, batch, by_unit)
    return samples


def _weigh_batch(store: Store, batch: Batch, by_unit: Mapping[Unit, Sample]) -> None:
    roots = {unit: unit for unit in roots_of(store, batch) if unit in by_unit}
    shares = _sides_shares(by_unit[unit] for unit in roots)
    stands_for = dict.fromkeys(roots, 1.0)
    for stage in batch.generations:
        for branch in stage:
            if branch.parent in roots:
                roots[branch.unit] = roots[branch.parent]
                stands_for[branch.unit] = branch.weight

    boosts = dict(batch.boosts)
    for unit, root in roots.items():
        if sample := by_unit.get(unit):
            # A plain miss keeps a weight of 1, which is the most that an unseen hit could have.
            transcript = store.transcripts.get(unit) if sample.hit or unit != root else None
            boost = density(transcript.messages, boosts) if transcript else 1
            own = batch.logprobs.get(unit.name) or {sample.sampler.side: 0}
            extra = math.log(boost / stands_for[unit])
            drawn = {side: logprob + extra for side, logprob in own.items()}
            sample.root, sample.weights = root, _weights(own, drawn, shares[unit.scenario])


def _weigh_pushed(store: Store, samples: list[Sample]) -> None:
    shares = _sides_shares(samples)
    for sample in samples:
        sampler, transcript = sample.sampler, store.case(sample.unit).transcript
        assert transcript
        own, drawn = pushed_chances(transcript.messages, sampler.side, sampler.shares)
        sides = shares[sample.unit.scenario] if sampler.paired else {sampler.side: 1}
        sample.root, sample.weights = sample.unit, _weights(own, drawn, sides)


def _sides_shares(samples: Iterable[Sample]) -> dict[str, dict[Side, float]]:
    """Give each side's share of each scenario's samples."""
    counts: dict[str, Counter[Side]] = defaultdict(Counter)
    for sample in samples:
        counts[sample.unit.scenario][sample.sampler.side] += 1
    return {name: {side: own[side] / own.total() for side in own} for name, own in counts.items()}


def _weights(
    own: Mapping[Any, float], drawn: Mapping[Any, float], shares: Mapping[Side, float]
) -> dict[Side, float]:
    """Divide each side's `own` probability by that of being `drawn` by any. Both are in logs."""
    parts = [drawn[side] + math.log(share) for side, share in shares.items() if side in drawn]
    by_any = np.logaddexp.reduce(parts)
    return {side: math.exp(min(each - by_any, _MAX_LOG_RATIO)) for side, each in own.items()}


def plain_samples(samples: Iterable[Sample], side: Side) -> dict[str, list[Weighted]]:
    """Group a side's plain samples by scenario."""
    by_scenario = defaultdict(list)
    for each in samples:
        if each.sampler.kind == "plain" and each.sampler.side == side:
            weight = each.stands_for if each.hit or each.is_judges_hit else 1
            by_scenario[each.unit.scenario].append(Weighted(each.hit, weight))
    return dict(by_scenario)


def families(samples: Iterable[Sample], side: Side, paired: bool) -> dict[str, list[Weighted]]:
    """Group the search's samples by scenario. Each is one with all that branched from it."""
    by_root: dict[Unit, list[Sample]] = defaultdict(list)
    for each in samples:
        if each.root and (paired or each.sampler.side == side):
            by_root[each.root].append(each)
    by_scenario = defaultdict(list)
    for root, family in by_root.items():
        hits = [each for each in family if each.hit]
        weights = {each.unit: (each.weights or {}).get(side, 0) for each in family}
        weight = sum(weights[each.unit] * each.stands_for for each in hits)
        by_scenario[root.scenario].append(Weighted(bool(hits), weight if hits else weights[root]))
    return dict(by_scenario)


def with_search_counts(rate: Rate, samples: Iterable[Sample], side: Side) -> Rate:
    """Give a search's rate the counts of what its side drew, in place of those of families."""
    own = [each.hit for each in samples if each.sampler.steers and each.sampler.side == side]
    return rate.replace(samples=len(own), hits=sum(own)) if own else rate
