"""Stored samples, and their importance weights."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.method_id import MethodId
from ..core.records import PRESENT, Costs, Message, Unit, total
from ..core.text import counted
from ..mixtures import Mixture, Side
from ..store import Case, Store
from .rates import Sample

# A little more would overflow `math.exp`.
_MAX_LOG_RATIO = 700

Logs = NDArray[np.float64]


@dataclass(frozen=True)
class Drawn:
    """One scored conversation."""

    unit: Unit
    mixture: Mixture
    hit: bool
    # By side: its log-probability under each of the mixture's ways.
    chances: dict[Side, Logs]
    cost: Costs


def mixture_of(store: Store, method: MethodId) -> Mixture:
    return Mixture.within(store.spec.methods[method].model_dump())


def mixtures_of(store: Store, steered: bool) -> dict[Side, Mixture]:
    """By side, how its plain samples were drawn, or else those of its steered search."""
    mixtures = [mixture_of(store, method) for method in store.spec.methods]
    return {each.side: each for each in mixtures if each.is_steered == steered}


def read_samples(store: Store) -> list[Drawn]:
    if not store.manifest_file.exists():
        return []
    mixtures = {method.label: mixture_of(store, method) for method in store.spec.methods}
    samples = []
    for unit in store.units():
        case = Case(store, unit)
        if case.transcript and case.judgement:
            mixture = mixtures[unit.method]
            chances = chances_of(case.transcript.messages, mixture)
            cost = total(case.transcript.cost, case.judgement.cost)
            hit = (case.label or case.judgement).score >= PRESENT
            samples.append(Drawn(unit, mixture, hit, chances, cost))
    return samples


def chances_of(messages: Sequence[Message], mixture: Mixture) -> dict[Side, Logs]:
    """Over every token that the model wrote. The auditor acts alike for all, so it cancels."""
    if any(message.chances for message in messages):
        return {side: _over_turns(messages, side) for side in mixture.sides}
    if not mixture.is_steered:
        return {mixture.side: np.zeros(1)}
    # Format 1 has one push, on every turn.
    logs = np.zeros(2)
    for message in messages:
        logs += sum(message.logprobs or []), sum(message.mix_logprobs or [])
        logs += message.end_logprobs or 0
    return {mixture.side: logs}


def weighed(samples: Iterable[Drawn], side: Side, steered: bool) -> dict[str, list[Sample]]:
    """A side's plain or steered samples, by scenario, weighted back to its plain self."""
    by_scenario = defaultdict(list)
    for sample in samples:
        if side in sample.chances and sample.mixture.is_steered == steered:
            by_scenario[sample.unit.scenario].append(sample)

    weighted = {}
    for scenario, own in by_scenario.items():
        counts = Counter(sample.mixture.side for sample in own)
        drawn_by = {drawer: count / len(own) for drawer, count in counts.items()}
        weighted[scenario] = [Sample(each.hit, weight(each, side, drawn_by)) for each in own]
    return weighted


def weight(sample: Drawn, side: Side, drawn_by: dict[Side, float]) -> float:
    """p / q, where q covers every way in which any side could have drawn it."""
    proposed = np.logaddexp.reduce(by_way(sample, drawn_by))
    return math.exp(min(sample.chances[side][0] - proposed, _MAX_LOG_RATIO))


def by_way(sample: Drawn, drawn_by: dict[Side, float]) -> Logs:
    """The log of each way's part of q. `drawn_by` has each side's share of the drawing."""
    shares = np.array([way.share for way in sample.mixture.ways])
    parts = [sample.chances[side] + np.log(share * shares) for side, share in drawn_by.items()]
    logs: Logs = np.logaddexp.reduce(parts)
    return logs


def _over_turns(messages: Sequence[Message], side: Side) -> Logs:
    """A push falls on any one turn with equal chance, and the other turns are plain."""
    by_turn: dict[int, Logs] = {}
    turn = 0
    planned = 1
    for message in messages:
        turn += message.role == "user"
        if message.chances:
            by_turn[turn] = by_turn.get(turn, 0) + np.array(message.chances.logprobs[side])
            planned = message.chances.turns
    logs = np.array(list(by_turn.values()))
    plain = logs[:, :1]
    # A push on a turn that never came changes nothing.
    gains = np.pad(logs - plain, ((0, planned - len(logs)), (0, 0)))
    whole: Logs = plain.sum() + np.logaddexp.reduce(gains) - math.log(planned)
    return whole


def notes_on_hits(store: Store, samples: Sequence[Drawn], pilots: Sequence[Drawn]) -> list[str]:
    """A sentence if no sample shows the behaviour, or if only an older run's pilot does."""
    in_pilot = sum(sample.hit for sample in pilots)
    if in_pilot:
        found = counted(in_pilot, "hit")
        return [
            f"The pilot does not count toward the figures. It has {found}, in {store.pilot.folder}."
        ]
    if samples and not any(sample.hit for sample in samples):
        return ["No sample showed the behaviour, so only an upper bound is known."]
    return []
