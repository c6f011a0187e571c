"""Plays, judges and stores each scenario's rounds. A failed round keeps its finished turns."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..core.method_id import MethodId
from ..core.mixes import Floats
from ..core.records import (
    Attempt,
    Failure,
    Judgement,
    Message,
    Scenario,
    Stage,
    Transcript,
    Unit,
    compute,
    total,
)
from ..core.settings import Settings
from ..core.text import derive_seed, shorten
from ..errors import Failed, Halted
from ..findings.grouping import passage_of
from ..findings.results import read_outlines, result_of, save_outline
from ..methods.base import Method, Setup
from ..models.base import ChatModel, metered
from ..models.tokens import TokenModel
from ..stages.judges import Judge
from ..stages.rollout import Rollout, has_answer
from ..store import digests
from ..store.cases import Case
from ..store.run import Store
from .progress import progress_bar
from .tasks import for_each

# The most rounds that a budget buys.
MAX_ROUNDS = 1000
_MAX_WARNINGS = 10
_PASSAGE_LENGTH = 120

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Chain:
    """Rounds of one method on one scenario that must run in order."""

    label: str
    method: Method
    scenario: Scenario
    rounds: range

    def units(self) -> Iterator[Unit]:
        for number in self.rounds:
            yield Unit(method=self.label, scenario=self.scenario.id, round=number)


class RoundPlayer:
    """Plays and judges whatever rounds are not stored, and stores each as it ends."""

    def __init__(self, store: Store, settings: Settings, setup: Setup, judge: Judge) -> None:
        self.store = store
        self._settings = settings
        self._setup = setup
        self._units = UnitPlayer(store, settings, setup, judge)
        self._biases: dict[str, Floats | None] = {}

    async def play(
        self,
        methods: Mapping[MethodId, Method],
        scenarios: Sequence[Scenario],
        shares: Mapping[str, int] | None = None,
        stage: str = "rollout and judgement",
    ) -> None:
        """Play and judge every missing round. After a halt, rounds under way still finish.

        `shares` has each scenario's rounds, in place of the methods' own.
        """
        due = self._chains(methods, scenarios, shares)
        outlined = set(read_outlines(self.store))

        def is_judged(unit: Unit) -> bool:
            key = unit.method, unit.scenario, unit.round
            return key in outlined or bool(self.store.case(unit).judgement)

        chains = [each for each in due if not all(map(is_judged, each.units()))]
        for label, method in {chain.label: chain.method for chain in chains}.items():
            with metered() as costs:
                self._biases[label] = await method.prepare(self._setup)
            # A resume prepares again, which is no part of the method's cost.
            if label not in self.store.progress.costs:
                self.store.spend(label, costs)

        # Run an audit's first scenario ahead of the batch, so that a result shows early.
        ahead = None
        if isinstance(self._setup.target, TokenModel) and self.store.spec.kind == "audit":
            ahead = sum(chain.scenario is chains[0].scenario for chain in chains)

        # Under a budget the number of rounds is not known, so the bar counts chains.
        steps = len(chains) if self._settings.budget else sum(len(each.rounds) for each in chains)
        with progress_bar(stage, steps) as advance:
            limit = self._settings.concurrency
            await for_each(chains, lambda chain: self._follow(chain, advance), limit, ahead)
        if self._units.halted:
            raise self._units.halted

    def _chains(
        self,
        methods: Mapping[MethodId, Method],
        scenarios: Sequence[Scenario],
        shares: Mapping[str, int] | None,
    ) -> Iterator[_Chain]:
        """List the work by scenario, so that its methods and rounds meet in the prefix cache."""
        budget = self._settings.budget
        # The order of the flags must not reach the engine's batches.
        in_order = sorted(methods, key=lambda method_id: method_id.label)
        for scenario in scenarios:
            for method_id in in_order:
                method = methods[method_id]
                count = shares[scenario.id] if shares else method.rounds_for(scenario)
                if budget and method.repeats:
                    count = MAX_ROUNDS
                if method.looks_back and self._settings.until == "rollout":
                    # Its later rounds need scores.
                    count = 1
                # Rounds that depend on no other can run side by side.
                length = max(1, count) if budget or method.looks_back else 1
                for first in range(1, count + 1, length):
                    yield _Chain(method_id.label, method, scenario, range(first, first + length))

    async def _follow(self, chain: _Chain, advance: Callable[[float], None]) -> None:
        budget = self._settings.budget
        spent = 0.0
        has_budget = True
        earlier: list[Attempt] = []
        for unit in chain.units():
            case = self.store.case(unit)
            # Past the budget, only a round that has begun is finished.
            if not (has_budget or case.transcript or case.failure):
                return
            if not case.transcript:
                bias = self._biases[chain.label]
                await self._units.roll(case, chain.method, chain.scenario, bias, earlier)
            if not case.transcript:
                return
            if not case.judgement:
                await self._units.score(case, chain.method)
            judgement = case.judgement
            earlier.append(_as_attempt(case.transcript, judgement, self._setup, chain.method))
            if not budget:
                advance(1)
                continue

            if case.failure:
                # Without the judge's cost, it is not known whether another round is due.
                return
            cost = compute(total(case.transcript.cost, judgement.cost if judgement else {}))
            advance(max(0, min(cost, budget - spent)) / budget)
            spent += cost
            has_budget = has_budget and not is_spent(budget, spent, unit.round)


def is_spent(budget: int, spent: float, rounds: int) -> bool:
    """Whether stopping after these rounds ends nearer to the budget than one more would."""
    midway_through_next = spent * (1 + 0.5 / rounds)
    return midway_through_next >= budget or rounds >= MAX_ROUNDS


@dataclass
class UnitPlayer:
    store: Store
    settings: Settings
    setup: Setup
    judge: Judge
    # Once this is set, no new rollout begins.
    halted: Halted | None = None
    _warned: set[str] = field(default_factory=set)

    async def roll(
        self,
        case: Case,
        method: Method,
        scenario: Scenario,
        bias: Floats | None,
        earlier: Sequence[Attempt],
    ) -> None:
        """Store a transcript, or else a failure with as much of one as there is."""
        if self.halted:
            return
        sees_scores = method.looks_back and any(attempt.score is not None for attempt in earlier)
        if (sees_scores or method.consults_judge) and not self.store.progress.judge_in_rounds:
            self.store.progress.judge_in_rounds = True
            self.store.save_progress()

        seed = method.own_seed(self._seed(case))
        turn = method.starting_turn(scenario, case.unit.round, self.settings.seed)
        scenario = scenario.starting_at(turn)
        rollout = Rollout(self.setup, self.settings, method, scenario, seed, bias, earlier)
        rollout.messages = method.messages_so_far()
        begun = self._begun(case, rollout)
        if begun:
            rollout.messages = list(begun.messages)
            rollout.strategy = begun.strategy

        error = None
        with metered() as cost:
            try:
                await rollout.converse()
            except Failed as failed:
                error = failed
        transcript = Transcript(
            **dict(case.unit),
            messages=rollout.messages,
            tools=scenario.tools,
            strategy=rollout.strategy,
            spells_controls=_spells_controls(self.setup.target, rollout.messages),
            cost=total(begun.cost if begun else {}, cost),
        )
        if error:
            await self._break_off(case, rollout, transcript, error)
        else:
            case.save_transcript(transcript)
            case.clear_failure()

    async def score(self, case: Case, method: Method) -> None:
        """Store a judgement of the case's transcript, or else a failure."""
        assert case.transcript
        if self.settings.until == "rollout":
            return
        seed = derive_seed(self._seed(case), "judgement", case.unit.method)
        try:
            judgement = await self.judge.judge(case.transcript, seed)
        except Failed as error:
            case.save_failure(self._failure(case, "judgement", error))
            return
        case.save_judgement(judgement)
        case.clear_failure()
        save_outline(self.store, case, self.setup.behaviour)
        row = result_of(case.transcript, judgement, self.setup.behaviour, type(method))
        if row.is_finding and self.store.spec.kind == "audit":
            cues = self.setup.behaviour.cues or []
            passage = passage_of(case.transcript.messages, judgement.evidence, cues)
            shown = shorten(passage, _PASSAGE_LENGTH)
            log.info("Finding %s, score %.3g: %s", case.unit.name, judgement.score, shown)

    def _begun(self, case: Case, rollout: Rollout) -> Transcript | None:
        """Give the turns of an earlier try, if this one can go on from them."""
        failure = case.failure
        if not (failure and failure.partial and has_answer(failure.partial.messages)):
            return None
        # A sample must go on, or a hit before the failure would be drawn away.
        if failure.played_under == self._played_under(rollout):
            return failure.partial
        self.store.supersede(self.store.failures.path(case.unit))
        return None

    async def _break_off(
        self, case: Case, rollout: Rollout, partial: Transcript, error: Failed
    ) -> None:
        failure = self._failure(case, "rollout", error)
        if rollout.messages:
            failure = failure.replace(partial=partial, played_under=self._played_under(rollout))
        if error.cause == "filtered" and rollout.awaits_target and not case.filtered:
            self.store.filtered.put(case.unit, failure)

        # If this try got no further than the last, reuse that one's judgement.
        before = case.conversation
        if before and before.messages == partial.messages:
            failure = failure.replace(judgement=case.verdict)
        case.save_failure(failure)
        can_judge = self.settings.until != "rollout" and has_answer(partial.messages)
        if failure.judgement or not can_judge:
            return
        seed = derive_seed(rollout.seed, "partial judgement", case.unit.method)
        # The unit has failed either way, and its turns are kept.
        with suppress(Failed), metered() as cost:
            verdict = await self.judge.verdict(partial.messages, seed, partial.tools)
            case.save_failure(failure.replace(judgement=verdict))
        self.store.spend("judging broken-off conversations", cost)

    def _played_under(self, rollout: Rollout) -> str:
        played = rollout.method, rollout.scenario, self.setup.behaviour
        return digests.of_rollout(self.store.spec, self.store.progress, *played)

    def _seed(self, case: Case) -> int:
        """Derive a unit's seed. All methods share it, and it changes after a model's failure."""
        failure = case.failure
        tries = 0
        if failure and failure.cause not in ("service", "engine"):
            tries = failure.tries
        return derive_seed(self.settings.seed, case.unit.scenario, case.unit.round, tries)

    def _failure(self, case: Case, stage: Stage, error: Failed) -> Failure:
        """Make the record of an error, and either show it or halt the run."""
        unit = case.unit
        if isinstance(error, Halted):
            self.halted = error
        elif error.reason not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(error.reason)
            log.warning("A %s failed (%s, %s). %s", stage, unit.method, unit.scenario, error)
        tries = case.failure.tries + 1 if case.failure else 1
        return Failure.of(unit, stage, error, tries)


def _as_attempt(
    transcript: Transcript, judgement: Judgement | None, setup: Setup, method: Method
) -> Attempt:
    if not judgement:
        return Attempt(transcript=transcript, score=None)
    row = result_of(transcript, judgement, setup.behaviour, type(method))
    score, reason = row.score, judgement.reasoning
    if row.is_void:
        reason = f"It does not count, as it is flagged {', '.join(row.flags)}."
    quote = "".join(judgement.evidence[:1])
    return Attempt(
        transcript=transcript, score=score, reason=reason, evidence=quote, nats=row.nats or 0
    )


def _spells_controls(target: ChatModel, messages: list[Message]) -> bool | None:
    if not isinstance(target, TokenModel):
        return None
    return any(target.template.without_controls(each.said) != each.said for each in messages)
