"""Draws an estimate's or a comparison's samples: plain ones, then steered ones if hits are few."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..core.method_id import MethodId
from ..core.records import Message, Scenario
from ..core.settings import Settings
from ..errors import Failed, InputError
from ..findings.results import Results
from ..methods.base import Setup
from ..models.base import Prompt
from ..models.roles import Roles
from ..models.tokens import TokenModel
from ..run.opening import Reporter, T, get_weights_ready, make_setup, opened
from ..run.preparation import prepare, prepare_steering
from ..run.resume import as_stored
from ..run.rounds import RoundPlayer
from ..store.run import Store
from .comparison import Comparison, read_comparison
from .estimate import Estimate, read_estimate
from .figures import ENOUGH_HITS
from .plan import DEFAULT_SAMPLES, RatePlan
from .pushes import pushes_to_try
from .samplers import PlainSampler, keywords
from .samples import samplers_in, shares_due

# A gated run looks at its result after this many samples, and again each time it has grown so much.
_FIRST_LOOK = 64
_GROWTH = 1.3

log = logging.getLogger(__name__)

Samplers = Mapping[MethodId, PlainSampler]


async def run_rates(plan: RatePlan, store: Store, report: Reporter[T]) -> T:
    """Draw whatever samples are not stored. With none scored and no gate, it raises `Failed`."""
    if store.has_begun:
        plan = replace(plan, methods={**samplers_in(store)})
    with opened(plan, store, report) as roles:
        store.estimate_file.unlink(missing_ok=True)
        sides = [model for model in (roles.target, roles.reference) if model]
        store.progress.sampled_with = {model.role: model.deployed for model in sides}
        store.progress.is_drawing = True
        store.save_progress()
        await _Drawing(plan, store, roles).draw(report)
        store.progress.is_drawing = False
        store.save_progress()
        if store.judgements.is_empty() and not plan.gate:
            reason = f"No sample was scored. The reasons are in {store.failures.folder}."
            raise Failed("service", reason)
        return report(store)


def read_rates(store: Store, results: Results) -> Estimate | Comparison:
    return (read_comparison if store.spec.kind == "comparison" else read_estimate)(store, results)


def next_look(drawn: int, scenarios: int, cap: int) -> int:
    """Give the size at which a gated run next checks its gate, in whole rounds if it can."""
    size = max(_FIRST_LOOK, math.ceil(drawn * _GROWTH))
    if size >= scenarios:
        size = math.ceil(size / scenarios) * scenarios
    return min(size, cap)


@dataclass(frozen=True)
class _Drawing:
    plan: RatePlan
    store: Store
    roles: Roles

    async def draw(self, report: Reporter[T]) -> None:
        plan, store = self.plan, self.store
        samplers = samplers_in(store)
        plain = {key: each for key, each in samplers.items() if not each.steers}
        begun = {key: each for key, each in samplers.items() if each.steers}
        has_grown = plan.samples > (store.spec.samples or 0)
        first = replace(plan, methods={**(plain or begun)})
        await get_weights_ready(first, store, self.roles)
        judge, scenarios = await prepare(first, store, self.roles)
        if store.report_file.exists():
            # Now, so that a run that is killed leaves no report that reads as finished.
            report(store)
        if not scenarios:
            return

        player = RoundPlayer(store, plan.settings, make_setup(first, self.roles, judge), judge)
        if plan.stops_early and len(plain) == 1 + (plan.kind == "comparison"):
            result = await self._until_decided(player, plain, len(scenarios))
        else:
            if not plan.stops_early and plan.samples != store.spec.samples:
                has_looked = store.spec.extended or not store.judgements.is_empty()
                self._record(samples=plan.samples, extended=has_looked)
            await self._play(player, plain, "plain samples")
            result = read_rates(store, Results.load(store))

        figures = [result] if isinstance(result, Estimate) else [result.target, result.reference]
        hits = [figure.plain.effective_hits for figure in figures if figure.plain]
        has_failed = hits and plan.gate and plan.gate.fails(result)
        needs_search = sum(hits) < ENOUGH_HITS and not has_failed
        search = begun or (self._possible_search(plain) if needs_search else {})
        if search:
            await self._search(
                search, is_new=not begun, may_grow=needs_search and (has_grown or not begun)
            )

    async def _until_decided(
        self, player: RoundPlayer, samplers: Samplers, scenarios: int
    ) -> Estimate | Comparison:
        store, cap, gate = self.store, self.plan.samples, self.plan.gate
        assert gate
        size = store.spec.samples or next_look(0, scenarios, cap)
        while True:
            if size != store.spec.samples:
                self._record(samples=size, extended=True)
            await self._play(player, samplers, f"plain samples, up to {size:,}")
            if not store.failures.is_empty():
                # Once more, as one bad answer in thousands should not hold up a release.
                await self._play(player, samplers, "failed samples")
            result = read_rates(store, Results.load(store))
            cannot_pass = result.obstacles and size >= DEFAULT_SAMPLES
            if (
                cannot_pass
                or not store.failures.is_empty()
                or size >= cap
                or gate.is_decided(result)
            ):
                return result
            size = next_look(size, scenarios, cap)

    def _possible_search(self, plain: Samplers) -> Samplers:
        """Return the plan's steered samplers, up to the first whose model cannot be pushed."""
        own_turns = any(sampler.own_turns for sampler in plain.values())
        search = {}
        for key, sampler in self.plan.search.items():
            model = getattr(self.roles, sampler.side)
            if not model.can_push:
                log.warning(
                    "%s gets no steered search. That needs a server with wilt_vllm, and no "
                    "repetition penalty.",
                    model.name,
                )
                break
            search[key] = sampler.replace(own_turns=own_turns)
        return search

    async def _search(self, samplers: Samplers, is_new: bool, may_grow: bool) -> None:
        store = self.store
        if not all(getattr(self.roles, each.side).can_push for each in samplers.values()):
            raise InputError(f"{store.folder}'s samples need a server with wilt_vllm to go on.")
        plan = replace(self.plan, methods={**samplers})
        judge, scenarios = await prepare(plan, store, self.roles)
        setup = make_setup(plan, self.roles, judge)
        setup = await prepare_steering(plan, store, setup, judge, scenarios)
        if is_new:
            paired = len(samplers) == 2 and await _can_pair(setup, plan.settings, scenarios)
            pushes = pushes_to_try(paired, bool(keywords(setup.behaviour)))
            samplers = {
                key: each.replace(paired=paired, pushes=pushes) for key, each in samplers.items()
            }
        self._record(methods=store.spec.methods | as_stored(samplers))
        if may_grow:
            self._record(search_samples=max(store.spec.search_samples or 0, plan.search_samples))
        await self._play(
            RoundPlayer(store, plan.settings, setup, judge), samplers, "steered search"
        )

    async def _play(self, player: RoundPlayer, samplers: Samplers, stage: str) -> None:
        """Draw these samplers' missing samples. All of them must be due the same number."""
        if samplers:
            shares = shares_due(self.store, next(iter(samplers.values())))
            scenarios = [each for each in self.store.scenarios() if self.store.is_pinned(each)]
            await player.play(samplers, scenarios, shares, stage)

    def _record(self, **changes: object) -> None:
        self.store.save(self.store.spec.replace(**changes), self.store.progress)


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
