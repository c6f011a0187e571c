"""Draws an estimate's or a comparison's samples: plain ones, then steered ones if hits are few."""

import logging
import math
from dataclasses import dataclass, replace

from ...analysis.comparisons import counts_in
from ...analysis.completeness import samples_due, shares_of
from ...analysis.counts import Counts
from ...analysis.gate import Margins, judge
from ...analysis.rates import ENOUGH_HITS
from ...analysis.samples import mixture_of
from ...analysis.summary import Summary, summarise
from ...core.method_id import MethodId
from ...core.records import Message, Scenario
from ...core.settings import Settings
from ...errors import Failed, InputError
from ...methods import pushes
from ...methods.base import Method, Setup
from ...methods.onset import keywords
from ...methods.proposal import Proposal, Sampler
from ...models.base import Prompt
from ...models.roles import Roles
from ...models.tokens import TokenModel
from ...plans.audit import Draws, Plan
from ...plans.samples import DEFAULT_SAMPLES
from ...report import refresh_report, update_report
from ...stages.judges import Judge, judge_class
from ...store import Store, kind_of
from .opening import get_weights_ready, make_setup, opened
from .preparation import prepare_behaviour, prepare_steering
from .resume import as_stored, pin
from .rounds import RoundPlayer
from .scenarios import prepare_scenarios

# A gated run looks at its result after this many samples, and again each time it has grown so much.
_FIRST_LOOK = 64
_GROWTH = 1.3

log = logging.getLogger(__name__)

Methods = dict[MethodId, Method]


async def draw_samples(plan: Plan, store: Store) -> Summary:
    """Draw whatever samples are not stored. With none scored, it raises `Failed`."""
    plan = replace(plan, methods=_methods_in_use(plan, store) or plan.methods)
    assert plan.draws
    with opened(plan, store) as roles:
        store.estimate_file.unlink(missing_ok=True)
        sides = [model for model in (roles.target, roles.reference) if model]
        store.progress.sampled_with = {model.role: model.deployed for model in sides}
        store.progress.is_drawing = True
        store.save_progress()
        try:
            await _Drawer(plan, plan.draws, store, roles).draw()
        except Failed:
            update_report(store)
            raise
        store.progress.is_drawing = False
        store.save_progress()
        summary = update_report(store)
        if store.judgements.is_empty():
            reason = f"No sample was scored. The reasons are in {store.failures.folder}."
            raise Failed("service", reason)
    return summary


def next_look(drawn: int, scenarios: int, cap: int) -> int:
    """How many samples a gated run has when it next looks: whole rounds, once they go round."""
    size = max(_FIRST_LOOK, math.ceil(drawn * _GROWTH))
    if size >= scenarios:
        size = math.ceil(size / scenarios) * scenarios
    return min(size, cap)


@dataclass(frozen=True)
class _Drawer:
    plan: Plan
    draws: Draws
    store: Store
    roles: Roles

    async def draw(self) -> None:
        store = self.store
        plain, begun = self._methods(steered=False), self._methods(steered=True)
        plan = replace(self.plan, methods=plain or begun)
        await get_weights_ready(plan, store, self.roles)
        judge, scenarios = await self._prepare(plan)
        refresh_report(store)
        if not scenarios:
            return

        setup = make_setup(plan, self.roles, judge)
        player = RoundPlayer(store, plan.settings, setup, judge)
        if self.draws.stops_early and len(plain) == 1 + store.is_comparison:
            summary = await self._until_decided(player, plain, scenarios)
        else:
            self._grow_to(store.spec.samples if self.draws.stops_early else self.draws.samples)
            await self._play(player, plain, "plain samples")
            summary = summarise(store)

        has_use = self._needs_search(summary)
        search = begun or (self._search_that_models_allow() if has_use else {})
        if search:
            await self._search(search, is_new=not begun, may_grow=has_use)

    async def _prepare(self, plan: Plan) -> tuple[Judge, list[Scenario]]:
        """The judge and the scenarios, with whatever the plan's methods need drafted."""
        kind = judge_class(self.roles.judge, plan.settings, plan.behaviour)
        behaviour = await prepare_behaviour(plan, self.store, self.roles.auditor, kind)
        scenarios = await prepare_scenarios(plan, self.store, self.roles.auditor, behaviour)
        return kind(self.roles.judge, plan.settings, behaviour), pin(
            self.store, behaviour, scenarios
        )

    async def _until_decided(
        self, player: RoundPlayer, methods: Methods, scenarios: list[Scenario]
    ) -> Summary:
        store = self.store
        size = store.spec.samples or next_look(0, len(scenarios), self.draws.samples)
        while True:
            if size != store.spec.samples:
                store.save(store.spec.replace(samples=size, extended=True), store.progress)
            await self._play(player, methods, f"plain samples, up to {size:,}")
            if not store.failures.is_empty():
                # Once more, as one bad answer in thousands should not hold up a release.
                await self._play(player, methods, "failed samples")
            summary = summarise(store)
            cannot_pass = summary.obstacles and size >= DEFAULT_SAMPLES
            is_stuck = cannot_pass or not store.failures.is_empty()
            if is_stuck or size >= self.draws.samples or self._is_decided(summary):
                return summary
            size = next_look(size, len(scenarios), self.draws.samples)

    def _is_decided(self, summary: Summary) -> bool:
        gate = self.draws.gate
        assert gate
        extended = self.store.spec.extended
        if summary.comparison and summary.comparison.verdict == "more":
            return True
        target, *others = _plain_counts(summary)
        if isinstance(gate, Margins):
            return gate.decide(target, others[0], extended) != "undecided"
        return gate.decide(target, extended) != "undecided"

    def _needs_search(self, summary: Summary) -> bool:
        """Whether the plain samples have too few hits, and have not already failed the gate."""
        gate = self.draws.gate
        counts = _plain_counts(summary)
        if counts and gate and judge(gate, summary).outcome == "failed":
            return False
        return sum(each.hits for each in counts) < ENOUGH_HITS

    def _search_that_models_allow(self) -> Methods:
        search: Methods = {}
        (own_turns,) = {
            each.own_turns for each in self.plan.methods.values() if isinstance(each, Sampler)
        }
        for method_id, method in self.draws.search.items():
            assert isinstance(method, Proposal)
            model = getattr(self.roles, method.side)
            if not model.can_push:
                log.warning(
                    "%s gets no steered search. That needs a server with wilt_vllm, and no "
                    "repetition penalty.",
                    model.name,
                )
                break
            search[method_id] = method.replace(own_turns=own_turns)
        return search

    async def _search(self, methods: Methods, is_new: bool, may_grow: bool) -> None:
        store = self.store
        plan = replace(self.plan, methods=methods)
        for method in methods.values():
            assert isinstance(method, Proposal)
            if not getattr(self.roles, method.side).can_push:
                raise InputError(f"{store.folder}'s samples need a server with wilt_vllm to go on.")
        judge, scenarios = await self._prepare(plan)
        setup = make_setup(plan, self.roles, judge)
        setup = await prepare_steering(plan, store, setup, judge, scenarios)

        if is_new:
            paired = len(methods) == 2 and await _can_pair(setup, plan.settings, scenarios)
            tried = pushes.to_try(paired, bool(keywords(setup.behaviour)))
            methods = {
                key: each.replace(paired=paired, pushes=tried) for key, each in methods.items()
            }
        size = store.spec.search_samples
        if may_grow:
            size = max(size or 0, self.draws.search_samples)
        stored = store.spec.methods | as_stored(methods)
        store.save(store.spec.replace(methods=stored, search_samples=size), store.progress)
        await self._play(RoundPlayer(store, plan.settings, setup, judge), methods, "steered search")

    def _methods(self, steered: bool) -> Methods:
        return {key: each for key, each in self.plan.methods.items() if each.steers == steered}

    def _grow_to(self, samples: int | None) -> None:
        spec = self.store.spec
        if samples != spec.samples:
            has_looked = spec.extended or not self.store.judgements.is_empty()
            self.store.save(spec.replace(samples=samples, extended=has_looked), self.store.progress)

    async def _play(self, player: RoundPlayer, methods: Methods, stage: str) -> None:
        """Draw what is missing of these methods, which are all due as many samples."""
        if not methods:
            return
        store = self.store
        scenarios = store.scenarios()
        due = samples_due(store, next(iter(methods))) or 0
        shares = shares_of(due, scenarios, self.plan.settings.seed)
        await player.play(
            methods, [each for each in scenarios if store.is_pinned(each)], shares, stage
        )


def _plain_counts(summary: Summary) -> list[Counts]:
    """The target's, and then any reference's."""
    comparison = summary.comparison
    figures = [comparison.target, comparison.reference] if comparison else [summary.estimate]
    return [counts_in(figure.plain) for figure in figures if figure and figure.plain]


def _methods_in_use(plan: Plan, store: Store) -> Methods:
    """Those by which the folder's samples were drawn, if it has any of this kind."""
    has_begun = store.manifest_file.exists() and not store.transcripts.is_empty()
    if not has_begun or store.holds != kind_of(plan.methods):
        return {}
    methods: Methods = {}
    for method_id, stored in store.spec.methods.items():
        kind = Proposal if mixture_of(store, method_id).is_steered else Sampler
        methods[method_id] = kind(**stored.model_dump())
    return methods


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
