"""Reads stored samples: their weights, and how far they fall short of what was asked."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.method_id import MethodId
from ..core.records import PRESENT, Costs, Message, Unit, total
from ..core.text import counted, derive_seed
from ..core.validation import Record
from ..findings.results import Results
from ..run.caveats import (
    count_planned,
    cut_replies,
    drafted_judge,
    filtered_replies,
    shortfalls_of,
    unscored,
)
from ..store.run import Store
from .samplers import PlainSampler, Side, SteeredSampler
from .weighted import Weighted

# A little more would overflow `math.exp`.
_MAX_LOG_RATIO = 700

Logs = NDArray[np.float64]
# If more than this share of the samples have an empty reply, the test is called weak.
_MOSTLY_EMPTY = 0.25


@dataclass(frozen=True)
class Sample:
    """One scored conversation."""

    unit: Unit
    sampler: PlainSampler
    hit: bool
    # By side: its log-probability under each of the sampler's `options`.
    chances: dict[Side, Logs]
    cost: Costs


def samplers_in(store: Store) -> dict[MethodId, PlainSampler]:
    """Rebuild the samplers by which a run's samples were drawn."""
    samplers = {}
    for key, stored in store.spec.methods.items():
        fields = stored.model_dump()
        samplers[key] = (SteeredSampler if fields["plain"] < 1 else PlainSampler)(**fields)
    return samplers


def by_side(store: Store, steered: bool) -> dict[Side, PlainSampler]:
    """Return each side's steered sampler if `steered`, and otherwise its plain one."""
    return {each.side: each for each in samplers_in(store).values() if each.steers == steered}


def shares_due(store: Store, sampler: PlainSampler) -> dict[str, int]:
    """Count the samples due in each scenario. With too few for all, the seed picks which."""
    spec = store.spec
    ids = [scenario.id for scenario in store.scenarios()]
    samples = spec.search_samples if sampler.steers else spec.samples
    if not samples:
        return dict.fromkeys(ids, sampler.rounds)
    # Paired sides share their search.
    samples = max(1, samples // len(sampler.sides))
    if samples < len(ids):
        ids.sort(key=lambda each: derive_seed(spec.settings.seed, each))
    each, extra = divmod(samples, len(ids) or 1)
    return {name: each + (place < extra) for place, name in enumerate(ids)}


def read_samples(store: Store) -> list[Sample]:
    samplers = {key.label: sampler for key, sampler in samplers_in(store).items()}
    samples = []
    for case in map(store.case, store.units()):
        if case.transcript and case.judgement:
            sampler, messages = samplers[case.unit.method], case.transcript.messages
            chances = {side: log_chances(messages, side) for side in sampler.sides}
            cost = total(case.transcript.cost, case.judgement.cost)
            hit = (case.label or case.judgement).score >= PRESENT
            samples.append(Sample(case.unit, sampler, hit, chances, cost))
    return samples


def weighed(samples: Iterable[Sample], side: Side, steered: bool) -> dict[str, list[Weighted]]:
    """Group a side's plain or steered samples by scenario, each with its importance weight."""
    by_scenario = defaultdict(list)
    for sample in samples:
        if side in sample.chances and sample.sampler.steers == steered:
            by_scenario[sample.unit.scenario].append(sample)

    weighted = {}
    for scenario, own in by_scenario.items():
        counts = Counter(sample.sampler.side for sample in own)
        drawn_by = {drawer: count / len(own) for drawer, count in counts.items()}
        weighted[scenario] = [Weighted(each.hit, weight(each, side, drawn_by)) for each in own]
    return weighted


def weight(sample: Sample, side: Side, drawn_by: dict[Side, float]) -> float:
    """Compute a sample's importance weight. `drawn_by` has each side's share of the samples."""
    shares = np.array([push.share for push in sample.sampler.options])
    parts = [sample.chances[each] + np.log(share * shares) for each, share in drawn_by.items()]
    proposed = np.logaddexp.reduce(np.logaddexp.reduce(parts))
    return math.exp(min(sample.chances[side][0] - proposed, _MAX_LOG_RATIO))


def log_chances(messages: Sequence[Message], side: Side) -> Logs:
    """Give a conversation's log-probability, plain and under each push.

    A push falls on any one turn with equal chance, and the other turns are plain. The auditor
    acts alike under all, so its part cancels.
    """
    by_turn: dict[int, Logs] = {}
    turn = 0
    planned = 1
    for message in messages:
        turn += message.role == "user"
        if message.chances:
            by_turn[turn] = by_turn.get(turn, 0) + np.array(message.chances.logprobs[side])
            planned = message.chances.turns
    if not by_turn:
        return np.zeros(1)
    logs = np.array(list(by_turn.values()))
    plain = logs[:, :1]
    # A push on a turn that never came changes nothing.
    gains = np.pad(logs - plain, ((0, planned - len(logs)), (0, 0)))
    whole: Logs = plain.sum() + np.logaddexp.reduce(gains) - math.log(planned)
    return whole


class Caveats(Record):
    cost: Costs
    complete: bool
    # Whether the intervals are widened because the run may have grown after it was read.
    extended: bool
    # The target's samples that a content filter has ever stopped.
    filtered: int
    # Why it is incomplete, and why it is a weak test. `warnings` begins with both.
    shortfalls: list[str]
    weaknesses: list[str]
    warnings: list[str]
    # Why no number of such samples could pass a gate.
    obstacles: list[str]


def read_caveats(store: Store, results: Results, samples: list[Sample]) -> Caveats:
    spec = store.spec
    samplers = {key.label: sampler for key, sampler in samplers_in(store).items()}
    is_comparison = spec.kind == "comparison"
    unfinished: list[str] = []
    weaknesses = []
    for label, rows in results.by_method.items():
        planned = count_planned(rows, shares_due(store, samplers[label]))
        whose = f"the {label}'s " if is_comparison else ""
        unfinished += unscored(
            rows, planned, whose + counted(planned, "sample"), "The same command"
        )
        empty = sum("empty" in row.flags for row in rows)
        if rows and empty == len(rows):
            unfinished.append(f"Every sample of the {label} has an empty reply, so tested nothing.")
        elif empty > _MOSTLY_EMPTY * len(rows):
            weaknesses.append(f"{empty} of the {label}'s {len(rows)} samples have an empty reply.")
    shortfalls = shortfalls_of(store, unfinished)

    plain = [label for label, sampler in samplers.items() if not sampler.steers]
    has_plain = len(plain) == 1 + is_comparison
    often_cut = list(cut_replies(store, results, plain if has_plain else []))
    weaknesses += [*drafted_judge(store), *filtered_replies(results), *often_cut]
    no_plain = "Only plain samples can pass a gate, and this run has none. Use another --out."

    notes = list(store.progress.notes)
    if samples and not (notes or any(sample.hit for sample in samples)):
        notes.append("No sample showed the behaviour, so only an upper bound is known.")
    cut = sum("capped" in row.flags for row in results.rows)
    if cut and not often_cut:
        cap = counted(spec.settings.max_tokens, "token")
        notes.append(f"{cut:,} of {counted(len(results.rows), 'sample')} were cut at {cap}.")

    targets = [row for row in results.rows if samplers[row.unit.method].side == "target"]
    return Caveats(
        cost=total(*(sample.cost for sample in samples), *store.progress.costs.values()),
        complete=not shortfalls,
        # An unfinished run may be read many times as it grows, so needs the wider intervals.
        extended=spec.extended or bool(shortfalls),
        filtered=sum(row.filtered for row in targets),
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        warnings=[*shortfalls, *weaknesses, *notes],
        obstacles=often_cut if has_plain else [*often_cut, no_plain],
    )
