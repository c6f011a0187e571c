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
from ..models.roles import Roles, Session
from ..models.tokens import TokenModel
from ..run.opening import Reporter, T, get_weights_ready, make_setup, opened
from ..run.peers import Peers
from ..run.preparation import prepare, prepare_steering
from ..run.resume import as_stored
from ..run.rounds import RoundPlayer
from ..run.units import UnitPlayer
from ..store.run import Store
from .branches import Batch, read_batches
from .comparison import Comparison, read_comparison
from .estimate import Estimate, read_estimate
from .figures import ENOUGH_HITS, ENOUGH_TO_COMPARE
from .plan import DEFAULT_SAMPLES, RatePlan
from .samplers import PlainSampler
from .samples import samplers_in, shares_due
from .search import Search

# A gated run looks at its result after this many samples, and again each time it has grown so much.
_FIRST_LOOK = 64
_GROWTH = 1.3
# Above about this rate, more plain samples tell as much as a search for the same cost.
_COMMON = 0.03

log = logging.getLogger(__name__)

Samplers = Mapping[MethodId, PlainSampler]


async def run_rates(
    plan: RatePlan,
    store: Store,
    report: Reporter[T],
    session: Session | None = None,
    peers: Peers | None = None,
) -> T:
    """Draw whatever samples are not stored. With none scored and no gate, it raises `Failed`."""
    if store.has_begun:
        plan = replace(plan, methods={**samplers_in(store)})
    with opened(plan, store, report, session) as roles:
        store.estimate_file.unlink(missing_ok=True)
        sides = [model for model in (roles.target, roles.reference) if model]
        store.progress.sampled_with = {model.role: model.deployed for model in sides}
        store.progress.is_drawing = True
        store.save_progress()
        await _Drawing(plan, store, roles, peers).draw(report)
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
    peers: Peers | None

    async def draw(self, report: Reporter[T]) -> None:
        plan, store = self.plan, self.store
        samplers = samplers_in(store)
        plain = {key: each for key, each in samplers.items() if not each.steers}
        first = replace(plan, methods={**plain})
        await get_weights_ready(first, store, self.roles)
        judge, scenarios = await prepare(first, store, self.roles)
        if store.report_file.exists():
            # Now, so that a run that is killed leaves no report that reads as finished.
            report(store)
        if not scenarios:
            return

        setup = make_setup(first, self.roles, judge)
        player = RoundPlayer(store, plan.settings, setup, judge, self.peers)
        is_pushed = any(each.kind == "pushed" for each in plain.values())
        if is_pushed:
            plain = await self._beside_pushed(UnitPlayer(store, plan.settings, setup, judge))
            if not plain:
                return
        if plan.stops_early:
            result = await self._until_decided(player, plain, len(scenarios))
        else:
            if plan.samples != store.spec.samples:
                has_looked = store.spec.extended or not store.judgements.is_empty()
                self._record(samples=plan.samples, extended=has_looked)
            await self._play(player, plain, "plain samples")
            result = read_rates(store, Results.load(store))

        has_failed = plan.gate and plan.gate.fails(result)
        batches = read_batches(store)
        samplers = {key: each for key, each in samplers.items() if each.steers}
        wants_more = _has_few_hits(result) and not (has_failed or is_pushed)
        if batches and not all(getattr(self.roles, each).can_branch for each in batches[0].sides):
            raise InputError(f"{store.folder}'s search needs a server that names tokens, to go on.")
        if batches or wants_more:
            await self._search(self._possible_search(plain) | samplers, batches, wants_more)

    async def _beside_pushed(self, player: UnitPlayer) -> dict[MethodId, PlainSampler]:
        """Judge an older format's steered samples, and give it plain samplers if it needs more."""
        store = self.store
        samplers = samplers_in(store)
        by_label = {key.label: each for key, each in samplers.items()}
        for case in map(store.case, store.units()):
            if case.transcript and not case.judgement:
                await player.score(case, by_label[case.unit.method])
        plain = {key: each for key, each in samplers.items() if each.kind == "plain"}
        scored = sum(row.score is not None for row in Results.load(store).rows)
        due = sum(sum(shares_due(store, each).values()) for each in samplers.values())
        has_grown = self.plan.samples > (store.spec.samples or 0)
        if not (plain or has_grown) and scored >= due:
            return {}
        for key, each in samplers.items():
            if each.side not in {own.side for own in plain.values()}:
                fresh = each.replace(kind="plain", paired=False, shares=[1])
                plain[MethodId(f"{key.name}-plain")] = fresh
        self._record(methods=store.spec.methods | as_stored(plain))
        return plain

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

    def _possible_search(self, plain: Samplers) -> dict[MethodId, PlainSampler]:
        """Return the plan's steered samplers, up to the first whose model cannot branch."""
        own_turns = any(sampler.own_turns for sampler in plain.values())
        search: dict[MethodId, PlainSampler] = {}
        for key, sampler in self.plan.search.items():
            model = getattr(self.roles, sampler.side)
            if not model.can_branch:
                log.warning(
                    "%s gets no steered search. That needs vLLM 0.26 or later, no repetition "
                    "penalty, and a top_k of at most 20, or of 128 with --max-logprobs 10000.",
                    model.name,
                )
                break
            search[key] = sampler.replace(own_turns=own_turns)
        return search

    async def _search(self, samplers: Samplers, batches: list[Batch], may_grow: bool) -> None:
        """Finish the stored batches, and add one if the search has yet to reach its size."""
        if not samplers:
            return
        store = self.store
        plan = replace(self.plan, methods={**samplers})
        judge, scenarios = await prepare(plan, store, self.roles)
        setup = make_setup(plan, self.roles, judge)
        setup = await prepare_steering(plan, store, setup, judge, scenarios)
        sides = list(dict.fromkeys(each.side for each in samplers.values()))
        paired = len(sides) > 1 and await _can_pair(setup, plan.settings, scenarios)
        if batches:
            paired = len(batches[0].sides) > 1
        samplers = {key: each.replace(paired=paired) for key, each in samplers.items()}
        self._record(methods=store.spec.methods | as_stored(samplers))

        player = UnitPlayer(store, plan.settings, setup, judge, self.peers)
        for batch in batches:
            await Search(player, batches, batch).run()
        shares = shares_due(store, PlainSampler())
        for group in [sides] if paired else [[side] for side in sides]:
            earlier = [batch for batch in batches if batch.sides == group]
            size = plan.search_samples * len(group) // len(sides)
            size -= sum(batch.size for batch in earlier)
            rounds = {}
            for name, share in shares.items():
                taken = [each.rounds.get(name, (0, 0))[1] for each in earlier if each.boosts]
                if share > max(taken, default=0):
                    rounds[name] = max(taken, default=0), share
            if may_grow and size > 0 and rounds and all(batch.finished for batch in batches):
                self._record(search_samples=plan.search_samples)
                batches.append(Batch(sides=group, rounds=rounds, size=size))
                await Search(player, batches, batches[-1]).run()

    async def _play(self, player: RoundPlayer, samplers: Samplers, stage: str) -> None:
        """Draw these samplers' missing samples. All of them must be due the same number."""
        if samplers:
            shares = shares_due(self.store, next(iter(samplers.values())))
            scenarios = [each for each in self.store.scenarios() if self.store.is_pinned(each)]
            await player.play(samplers, scenarios, shares, stage)

    def _record(self, **changes: object) -> None:
        self.store.save(self.store.spec.replace(**changes), self.store.progress)


def _has_few_hits(result: Estimate | Comparison) -> bool:
    """Whether the plain samples have too few hits to give a rate, or to tell two apart."""
    if isinstance(result, Estimate):
        plain = result.plain
        return bool(plain and plain.hits < min(ENOUGH_HITS, 1 + _COMMON * plain.samples))
    hits = sum(side.plain.hits for side in (result.target, result.reference) if side.plain)
    return hits < (ENOUGH_TO_COMPARE if result.verdict == "unclear" else ENOUGH_HITS)


async def _can_pair(setup: Setup, settings: Settings, scenarios: list[Scenario]) -> bool:
    """Whether each side can score the other's tokens."""
    target = setup.target
    reference = setup.reference.model if setup.reference else None
    if not (isinstance(target, TokenModel) and isinstance(reference, TokenModel)):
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
