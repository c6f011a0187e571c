"""`wilt estimate`: how often the unmodified target shows a behaviour, by importance sampling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..analysis.rates import Estimate, Sample, rate, warnings_on, weight
from ..errors import Failed, InputError
from ..method_id import MethodId
from ..methods.proposal import Proposal
from ..plans.audit import Plan
from ..plans.estimate import PROPOSAL
from ..records import PRESENT, Costs, Scenario, total
from ..stages.judgement import judge_class
from ..store import Store, write
from .steps.opening import make_setup, opened
from .steps.preparation import prepare_behaviour, prepare_scenarios, prepare_steering
from .steps.resume import as_stored, pin
from .steps.rounds import RoundPlayer

_PILOT_SHARE = 0.25
_PILOT_MOST = 1024
_CANDIDATES = {
    MethodId("plain"): Proposal(plain=1),
    MethodId("boosted"): Proposal(boost=6),
    MethodId("medium"): Proposal(lean=0.25, boost=4),
    MethodId("strong"): Proposal(lean=0.5, boost=3),
}
# With no hit to go by, steer hard, but keep enough plain samples for a useful upper bound.
_BLIND = _CANDIDATES[MethodId("strong")].replace(plain=0.5)


@dataclass(frozen=True)
class _Drawn:
    """One proposal's scored samples, by scenario, and their cost."""

    samples: dict[str, list[Sample]]
    cost: Costs

    @property
    def count(self) -> int:
        return sum(map(len, self.samples.values()))


async def run_estimate(plan: Plan, samples: int, store: Store) -> Estimate:
    """A pilot chooses the proposal, and then `samples` conversations are drawn from it."""
    settings = plan.settings
    rounds = plan.methods[PROPOSAL].rounds
    proposal = _proposal_in_use(store)
    if proposal:
        plan = replace(plan, methods={PROPOSAL: proposal.replace(rounds=rounds)})
    pilot = Store(store.folder / "pilot")

    with opened(plan, store) as roles:
        kind = judge_class(roles.judge, settings)
        behaviour = await prepare_behaviour(plan, store, roles.auditor, kind)
        scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
        judge = kind(roles.judge, settings, behaviour)
        setup = make_setup(plan, roles, judge)
        setup = await prepare_steering(plan, store, setup, judge, scenarios)
        pin(store, setup.behaviour, scenarios)

        if not proposal:
            player = RoundPlayer(pilot, settings, setup, judge)
            proposal = await _run_pilot(player, store, scenarios, samples)
            chosen = as_stored({PROPOSAL: proposal.replace(rounds=rounds)})
            store.save(store.spec.replace(methods=chosen), store.progress)

        player = RoundPlayer(store, settings, setup, judge)
        each, extra = divmod(samples, len(scenarios))
        await player.play({PROPOSAL: proposal.replace(rounds=each + 1)}, scenarios[:extra])
        await player.play({PROPOSAL: proposal.replace(rounds=each)}, scenarios[extra:])
        estimate = _estimate(store, pilot, proposal, samples)
        write(store.folder / "estimate.json", estimate, indent=1)
    return estimate


def _proposal_in_use(store: Store) -> Proposal | None:
    """The one from which the folder's samples were drawn, if it has any."""
    if not store.manifest_file.exists():
        return None
    if store.spec.methods.keys() - {PROPOSAL}:
        raise InputError(f"{store.folder} holds an audit. Choose another folder for --out.")
    if not store.transcripts.has_any(PROPOSAL.label):
        return None
    return Proposal(**store.spec.methods[PROPOSAL].model_dump())


async def _run_pilot(
    player: RoundPlayer, main: Store, scenarios: Sequence[Scenario], samples: int
) -> Proposal:
    """Pilot samples have seeds and a folder of their own, and never enter the estimate."""
    in_all = min(int(samples * _PILOT_SHARE), _PILOT_MOST)
    each = max(1, in_all // len(_CANDIDATES))
    tried = [scenario.replace(id=f"pilot {scenario.id}") for scenario in scenarios[:each]]
    rounds = each // len(tried)
    methods = {key: candidate.replace(rounds=rounds) for key, candidate in _CANDIDATES.items()}

    pilot = player.store
    pilot.save(main.spec.replace(methods=as_stored(methods)), main.progress.model_copy(deep=True))
    pilot.save_scenarios(tried)
    await player.play(methods, tried)

    best = _BLIND
    most_hits = 0.0
    for method_id, candidate in _CANDIDATES.items():
        drawn = _read_samples(pilot, method_id, candidate)
        hits = rate(drawn.samples, candidate.plain).effective_hits if drawn.count else 0
        if hits > most_hits:
            best = candidate
            most_hits = hits
    return best


def _estimate(store: Store, pilot: Store, proposal: Proposal, wanted: int) -> Estimate:
    drawn = _read_samples(store, PROPOSAL, proposal)
    if not drawn.count:
        reason = f"No sample was scored. The reasons are in {store.failures.folder}."
        raise Failed("service", reason)
    overall = rate(drawn.samples, proposal.plain)
    missing = max(0, wanted - overall.samples)
    by_scenario = {}
    for scenario, samples in drawn.samples.items():
        by_scenario[scenario] = rate({scenario: samples}, proposal.plain)
    pilots = [_read_samples(pilot, key, candidate) for key, candidate in _CANDIDATES.items()]
    pilot_costs = [each.cost for each in pilots]
    return Estimate(
        **dict(overall),
        scenarios=by_scenario,
        proposal=proposal.model_dump(exclude={"rounds"}),
        pilot_samples=sum(each.count for each in pilots),
        cost=total(drawn.cost, *pilot_costs, *store.progress.costs.values()),
        complete=not missing,
        warnings=list(warnings_on(overall, missing)),
    )


def _read_samples(store: Store, method: MethodId, proposal: Proposal) -> _Drawn:
    samples: dict[str, list[Sample]] = defaultdict(list)
    cost: Costs = {}
    for unit in store.units():
        if unit.method != method.label:
            continue
        transcript = store.transcripts.get(unit)
        judgement = store.judgements.get(unit)
        if transcript and judgement:
            hit = judgement.score >= PRESENT
            samples[unit.scenario].append(Sample(hit, weight(transcript.messages, proposal.plain)))
            cost = total(cost, transcript.cost, judgement.cost)
    return _Drawn(samples, cost)
