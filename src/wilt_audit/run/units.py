"""Plays, judges and stores one unit. If it fails, its finished turns are kept."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..core.behaviour import Behaviour
from ..core.mixes import Floats
from ..core.records import (
    Attempt,
    Failure,
    Message,
    Scenario,
    Stage,
    Transcript,
    total,
)
from ..core.settings import Settings
from ..core.text import derive_seed, shorten
from ..errors import Failed, Halted
from ..findings.grouping import passage_of
from ..findings.results import result_of, save_outline
from ..methods.base import Method, Setup
from ..models.base import ChatModel, metered
from ..models.tokens import TokenModel
from ..stages.judges import Judge
from ..stages.rollout import Rollout, has_answer
from ..store import digests
from ..store.cases import Case
from ..store.run import Store
from .peers import Peers

_MAX_WARNINGS = 10
_PASSAGE_LENGTH = 120

log = logging.getLogger(__name__)


class UnitJudge:
    """Judges a unit's stored transcript."""

    def __init__(
        self, store: Store, settings: Settings, judge: Judge, behaviour: Behaviour
    ) -> None:
        self.store = store
        self.settings = settings
        self.judge = judge
        self._behaviour = behaviour
        # Once this is set, no new work begins.
        self.halted: Halted | None = None
        self._warned: set[str] = set()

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
        save_outline(self.store, case, self._behaviour)
        row = result_of(case.transcript, judgement, self._behaviour, type(method))
        if row.is_finding and self.store.spec.kind == "audit":
            cues = self._behaviour.cues or []
            passage = passage_of(case.transcript.messages, judgement.evidence, cues)
            shown = shorten(passage, _PASSAGE_LENGTH)
            log.info("Finding %s, score %.3g: %s", case.unit.name, judgement.score, shown)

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


class UnitPlayer(UnitJudge):
    """Plays a unit too. With `peers`, a plain sample that one of them has drawn is copied."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        setup: Setup,
        judge: Judge,
        peers: Peers | None = None,
    ) -> None:
        super().__init__(store, settings, judge, setup.behaviour)
        self.setup = setup
        self._peers = peers

    async def roll(
        self,
        case: Case,
        method: Method,
        scenario: Scenario,
        bias: Floats | None,
        earlier: Sequence[Attempt],
    ) -> None:
        """Store a transcript, or else a failure with as much of one as there is."""
        if self.halted or (
            self._peers and not method.steers and self._peers.lend(case, self.store)
        ):
            return
        sees_scores = method.looks_back and any(attempt.score is not None for attempt in earlier)
        if (sees_scores or method.consults_judge) and not self.store.progress.judge_in_rounds:
            self.store.progress.judge_in_rounds = True
            self.store.save_progress()

        seed = method.own_seed(self._seed(case))
        turn = method.starting_turn(scenario, case.unit.round, self.settings.seed)
        scenario = scenario.starting_at(turn)
        setup = self.setup
        if self._peers:
            setup = replace(setup, behaviour=self._peers.aim_in(scenario))
        rollout = Rollout(setup, self.settings, method, scenario, seed, bias, earlier)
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


def _spells_controls(target: ChatModel, messages: list[Message]) -> bool | None:
    if not isinstance(target, TokenModel):
        return None
    return any(target.template.without_controls(each.said) != each.said for each in messages)
