"""Draws the samples of an estimate or a comparison: first a pilot, then those that count."""

import logging
from dataclasses import replace
from datetime import date

from ...analysis import pushes
from ...analysis.completeness import samples_due
from ...analysis.samples import mixture_of, read_samples
from ...analysis.summary import Summary
from ...errors import Failed, InputError
from ...method_id import MethodId
from ...methods.base import Method, Setup
from ...methods.onset import keywords
from ...methods.proposal import Proposal, Sampler
from ...models.base import Prompt
from ...models.roles import Roles
from ...models.tokens import TokenModel
from ...plans.audit import Plan
from ...records import Message, Scenario
from ...report import refresh_report, update_report
from ...settings import Settings
from ...stages.judges import judge_class
from ...store import Store
from .opening import get_weights_ready, make_setup, opened
from .preparation import prepare_behaviour, prepare_steering
from .resume import as_stored, pin
from .rounds import RoundPlayer
from .scenarios import prepare_scenarios

_PILOT_SHARE = 0.25
_PILOT_MOST = 1024

log = logging.getLogger(__name__)

Methods = dict[MethodId, Method]


async def draw_samples(plan: Plan, store: Store) -> Summary:
    """Draw whatever samples are not stored. With none scored, it raises `Failed`."""
    plan = replace(plan, methods=_as_servers_allow(plan))
    in_use = _methods_in_use(plan, store)
    if in_use:
        plan = replace(plan, methods=in_use)
    with opened(plan, store) as roles:
        store.estimate_file.unlink(missing_ok=True)
        try:
            await _draw(plan, store, roles, needs_pilot=not in_use)
        except Failed:
            update_report(store)
            raise
        summary = update_report(store)
        if store.judgements.is_empty():
            reason = f"No sample was scored. The reasons are in {store.failures.folder}."
            raise Failed("service", reason)
    return summary


async def _draw(plan: Plan, store: Store, roles: Roles, needs_pilot: bool) -> None:
    settings = plan.settings
    kind = judge_class(roles.judge, settings, plan.behaviour)
    await get_weights_ready(plan, store, roles)
    behaviour = await prepare_behaviour(plan, store, roles.auditor, kind)
    scenarios = await prepare_scenarios(plan, store, roles.auditor, behaviour)
    ready = pin(store, behaviour, scenarios)
    refresh_report(store)
    if not ready:
        return
    judge = kind(roles.judge, settings, behaviour)
    setup = await prepare_steering(plan, store, make_setup(plan, roles, judge), judge, ready)

    methods = plan.methods
    if needs_pilot:
        player = RoundPlayer(store.pilot, settings, setup, judge)
        methods = methods | await _run_pilot(plan, store, player, setup, ready)
        store.save(store.spec.replace(methods=as_stored(methods)), store.progress)

    player = RoundPlayer(store, settings, setup, judge)
    for method_id, method in methods.items():
        each, extra = divmod(samples_due(store, method_id) or 0, len(scenarios))
        for rounds, group in ((each + 1, scenarios[:extra]), (each, scenarios[extra:])):
            playable = [scenario for scenario in group if store.is_pinned(scenario)]
            await player.play({method_id: method.replace(rounds=rounds)}, playable)


def _as_servers_allow(plan: Plan) -> Methods:
    """The plan's methods, with plain samples for a side whose server cannot push."""
    roles = Roles(plan.settings, date.today())
    methods = dict(plan.methods)
    for method_id, method in plan.methods.items():
        if not isinstance(method, Proposal):
            continue
        model = roles.target if method.side == "target" else roles.reference
        if model and not model.can_push:
            log.warning("%s is sampled plainly, as its server has no wilt_vllm.", model.name)
            methods[method_id] = Sampler(**method.replace(plain=1).model_dump())
    return methods


def _methods_in_use(plan: Plan, store: Store) -> Methods:
    """Those by which the folder's samples were drawn, if it has any."""
    if not store.manifest_file.exists() or store.transcripts.is_empty():
        return {}
    if store.spec.methods.keys() != plan.methods.keys():
        return {}
    methods = {}
    for method_id, method in plan.methods.items():
        stored = store.spec.methods[method_id].replace(rounds=method.rounds)
        was_pushed = mixture_of(store, method_id).plain < 1
        if was_pushed and not isinstance(method, Proposal) and plan.settings.sampling != "plain":
            raise InputError(f"{store.folder}'s samples need a server with wilt_vllm to go on.")
        kind = type(method) if was_pushed else Sampler
        methods[method_id] = kind(**stored.model_dump())
    return methods


async def _run_pilot(
    plan: Plan, main: Store, player: RoundPlayer, setup: Setup, scenarios: list[Scenario]
) -> Methods:
    """The proposals, with their pushes chosen. The pilot has seeds and a folder of its own."""
    proposals = {key: each for key, each in plan.methods.items() if isinstance(each, Proposal)}
    if not proposals:
        return {}
    assert plan.samples
    paired = len(proposals) == 2 and await _can_pair(setup, plan.settings, scenarios)
    size = max(1, min(int(plan.samples * _PILOT_SHARE), _PILOT_MOST) // (1 + paired))
    tried_on = [scenario.replace(id=f"pilot {scenario.id}") for scenario in scenarios[:size]]
    rounds = size // len(tried_on)
    candidates = pushes.to_try(paired, bool(keywords(setup.behaviour)))
    trials = {}
    for key, proposal in proposals.items():
        trial = proposal.with_pushes(candidates, plain=1 / (1 + len(candidates)))
        trials[key] = trial.replace(paired=paired, rounds=rounds, pilot=rounds * len(tried_on))

    pilot = player.store
    spec = main.spec.replace(methods=as_stored(trials))
    if pilot.manifest_file.exists() and pilot.spec.model_dump() != spec.model_dump():
        main.supersede(pilot.folder)
    pilot.save(spec, main.progress.model_copy(deep=True))
    pilot.save_scenarios(tried_on)
    await player.play(trials, tried_on)

    samples = read_samples(pilot)
    chosen: Methods = {}
    for key, trial in trials.items():
        best, plain = pushes.choose(trial, samples)
        chosen[key] = trial.with_pushes(best, plain).replace(rounds=proposals[key].rounds)
    return chosen


async def _can_pair(setup: Setup, settings: Settings, scenarios: list[Scenario]) -> bool:
    """Whether each side can score the other's tokens, in one mix."""
    target = setup.target
    reference = setup.reference.model if setup.reference else None
    if not (isinstance(target, TokenModel) and isinstance(reference, TokenModel)):
        return False
    if not target.mixes_with(reference):
        return False
    # One side's long thinking is next to impossible for the other, so would give it no weight.
    for system in {scenario.system for scenario in scenarios}:
        messages = [*settings.system_messages(system), Message(role="user", content="Hello.")]
        sides = (target, messages), (reference, settings.for_reference(messages))
        if any(model.template.opened_thinking(Prompt(seen)) is not None for model, seen in sides):
            return False
    same_size = await target.vocabulary() == await reference.vocabulary()
    same_ends = await target.ends() == await reference.ends()
    return same_size and same_ends and target.shares_vocabulary(reference)
