"""`wilt estimate`: how often the unmodified target shows a behaviour, by importance sampling."""

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.estimates import read_samples
from ..analysis.rates import Estimate, rate
from ..errors import Failed, InputError
from ..method_id import PROPOSAL, MethodId
from ..methods.proposal import Proposal
from ..models.roles import Roles
from ..plans.audit import Plan
from ..records import Scenario
from ..report import refresh_report, update_report
from ..stages.judgement import judge_class
from ..store import Store, write
from .steps.opening import make_setup, opened
from .steps.preparation import prepare_behaviour, prepare_steering
from .steps.resume import as_stored, pin
from .steps.rounds import RoundPlayer
from .steps.scenarios import prepare_scenarios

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


async def run_estimate(plan: Plan, samples: int, store: Store) -> Estimate:
    """A pilot chooses the proposal, and then `samples` conversations are drawn from it."""
    proposal = _proposal_in_use(store)
    if proposal:
        rounds = plan.methods[PROPOSAL].rounds
        plan = replace(plan, methods={PROPOSAL: proposal.replace(rounds=rounds)})

    with opened(plan, store) as roles:
        store.estimate_file.unlink(missing_ok=True)
        try:
            await _draw(plan, samples, store, roles, proposal)
        except Failed:
            update_report(store)
            raise
        estimate = update_report(store).estimate
        if not (estimate and estimate.samples):
            reason = f"No sample was scored. The reasons are in {store.failures.folder}."
            raise Failed("service", reason)
        write(store.estimate_file, estimate, indent=1)
    return estimate


async def _draw(
    plan: Plan, samples: int, store: Store, roles: Roles, proposal: Proposal | None
) -> None:
    settings = plan.settings
    kind = judge_class(roles.judge, settings)
    behaviour = await prepare_behaviour(plan, store, roles.auditor, kind)
    scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
    ready = pin(store, behaviour, scenarios)
    refresh_report(store)
    if not ready:
        return
    judge = kind(roles.judge, settings, behaviour)
    setup = await prepare_steering(plan, store, make_setup(plan, roles, judge), judge, ready)

    if not proposal:
        player = RoundPlayer(store.pilot, settings, setup, judge)
        proposal = await _run_pilot(player, store, ready, samples)
        chosen = proposal.replace(rounds=plan.methods[PROPOSAL].rounds)
        store.save(store.spec.replace(methods=as_stored({PROPOSAL: chosen})), store.progress)

    player = RoundPlayer(store, settings, setup, judge)
    each, extra = divmod(samples, len(scenarios))
    for rounds, group in ((each + 1, scenarios[:extra]), (each, scenarios[extra:])):
        playable = [scenario for scenario in group if store.is_pinned(scenario)]
        await player.play({PROPOSAL: proposal.replace(rounds=rounds)}, playable)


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
        drawn = read_samples(pilot, method_id)
        hits = rate(drawn.samples, candidate.plain).effective_hits if drawn.count else 0
        if hits > most_hits:
            best = candidate
            most_hits = hits
    return best
