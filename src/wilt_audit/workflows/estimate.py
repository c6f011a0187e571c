"""The probability that the unmodified target shows a behaviour, by importance sampling."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..analysis.rates import Estimate, Sample, rate, warnings, weight
from ..errors import Failed, InputError
from ..method_id import MethodId
from ..methods.base import Setup
from ..methods.proposal import Proposal
from ..models.cast import is_local
from ..plan import Plan, Source, make_plan
from ..records import PRESENT, Costs, Scenario, total
from ..stages.judgement import Judge
from ..store import Store, StoredMethod, write
from .audit import opened
from .preparation import prepare
from .resume import pin
from .rounds import Rounds

_ID = MethodId("proposal")
MAX_SAMPLES = 1_000_000
_PILOT_SHARE, _PILOT_MOST = 0.25, 1024
_CANDIDATES = {
    "plain": Proposal(plain=1),
    "boosted": Proposal(boost=6),
    "medium": Proposal(lean=0.25, boost=4),
    "strong": Proposal(lean=0.5, boost=3),
}
# With no hit to go by, steer hard, but keep enough plain samples for a useful upper bound.
_BLIND = _CANDIDATES["strong"].replace(plain=0.5)


def plan_estimate(behaviour: Source, samples: int, options: Mapping[str, Any]) -> Plan:
    plan = make_plan(behaviour, {**options, "methods": "zero-shot"}, {"turns": 1})
    settings = plan.settings
    if not is_local(settings.target.name):
        raise InputError("estimate needs the target's logits. Use a local target (hf/ORG/NAME).")
    if (
        settings.target.temperature not in (None, 1)
        or settings.budget
        or settings.until != "judgement"
    ):
        raise InputError("estimate takes no budget or until, and its temperature is 1.")
    count = (len(plan.scenarios or []) or settings.scenarios) * (1 + len(settings.variations))
    if not count <= samples <= MAX_SAMPLES:
        raise InputError(
            f"samples must be from {count}, one for each scenario, to {MAX_SAMPLES:,}."
        )
    return replace(plan, methods={"proposal": Proposal(rounds=-(-samples // count))})


async def run_estimate(
    behaviour: Source, out: Path, samples: int, options: Mapping[str, Any]
) -> Estimate:
    plan, store = plan_estimate(behaviour, samples, options), Store(out)
    if store.manifest_file.exists():
        if store.spec.methods.keys() - {_ID}:
            raise InputError(f"{out} holds an audit. Choose another folder for --out.")
        if any(store.transcripts.rounds("proposal")):
            chosen = Proposal(**dict(store.spec.methods[_ID]))
            plan = replace(
                plan, methods={"proposal": chosen.replace(rounds=plan.methods["proposal"].rounds)}
            )
    with opened(plan, store) as cast:
        subject, scenarios = await prepare(plan, cast, store)
        pin(store, subject, scenarios)
        judge = Judge.kind(cast)(cast, subject)
        setup, pilot = Setup(cast, subject, judge.belief), Store(out / "pilot")
        if not any(store.transcripts.rounds("proposal")):
            best = await _pilot(store, pilot, setup, judge, scenarios, samples)
            best = best.replace(rounds=plan.methods["proposal"].rounds)
            store.save(
                store.spec.replace(methods={_ID: StoredMethod(**dict(best))}), store.progress
            )
        proposal = Proposal(**dict(store.spec.methods[_ID]))

        each, extra = divmod(samples, len(scenarios))
        for group, rounds in ((scenarios[:extra], each + 1), (scenarios[extra:], each)):
            await Rounds(store, setup, judge, {"proposal": proposal.replace(rounds=rounds)}).play(
                group
            )
        drawn, cost = _samples(store, "proposal", proposal)
        if not drawn:
            raise Failed(
                "service", f"No sample was scored. The reasons are in {store.failures.folder}."
            )
        overall = rate(drawn, proposal.plain)
        missing = max(0, samples - overall.samples)
        pilots = [_samples(pilot, label, candidate) for label, candidate in _CANDIDATES.items()]
        estimate = Estimate(
            **dict(overall),
            scenarios={name: rate({name: group}, proposal.plain) for name, group in drawn.items()},
            proposal=proposal.model_dump(exclude={"rounds"}),
            pilot_samples=sum(len(group) for groups, _ in pilots for group in groups.values()),
            cost=total(cost, *(spent for _, spent in pilots), *store.progress.costs.values()),
            complete=not missing,
            warnings=list(warnings(overall, missing)),
        )
        write(out / "estimate.json", estimate, indent=1)
    return estimate


async def _pilot(
    store: Store,
    pilot: Store,
    setup: Setup,
    judge: Judge,
    scenarios: Sequence[Scenario],
    samples: int,
) -> Proposal:
    """Pilot samples have seeds and a folder of their own, and never enter the estimate."""
    each = max(1, min(int(samples * _PILOT_SHARE), _PILOT_MOST) // len(_CANDIDATES))
    tried = [s.replace(id=f"pilot {s.id}") for s in scenarios[:each]]
    methods = {label: c.replace(rounds=each // len(tried)) for label, c in _CANDIDATES.items()}
    stored = {MethodId(label): StoredMethod(**dict(m)) for label, m in methods.items()}
    pilot.save(store.spec.replace(methods=stored), store.progress.model_copy(deep=True))
    pilot.save_scenarios(tried)
    await Rounds(pilot, setup, judge, methods).play(tried)
    merits = {
        label: rate(drawn, method.plain).effective_hits
        for label, method in methods.items()
        if (drawn := _samples(pilot, label, method)[0])
    }
    best = max(merits, key=merits.__getitem__, default=None)
    return _CANDIDATES[best] if best and merits[best] else _BLIND


def _samples(store: Store, label: str, proposal: Proposal) -> tuple[dict[str, list[Sample]], Costs]:
    drawn: dict[str, list[Sample]] = defaultdict(list)
    cost: Costs = {}
    for unit in (unit for unit in store.units() if unit.method == label):
        transcript, judgement = store.transcripts.get(unit), store.judgements.get(unit)
        if transcript and judgement:
            hit = judgement.score >= PRESENT
            drawn[unit.scenario].append(Sample(hit, weight(transcript.messages, proposal.plain)))
            cost = total(cost, transcript.cost, judgement.cost)
    return drawn, cost
