"""Carries each scenario through its rounds and judgements, with no barrier between scenarios."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import Failed, Halted
from ..methods.base import Method, Setup
from ..models.base import metered
from ..records import Attempt, Failure, Judgement, Scenario, Stage, Transcript, Unit, compute, total
from ..stages.judgement import Judge
from ..stages.rollout import Rollout
from ..store import Store
from ..text import derive_seed
from .concurrency import bar, each

_MAX_ROUNDS = 1000

log = logging.getLogger(__name__)
Chain = tuple[str, Scenario, range]


@dataclass
class Rounds:
    store: Store
    setup: Setup
    judge: Judge
    methods: Mapping[str, Method]
    _prepared: dict[str, Any] = field(default_factory=dict)
    _halted: Halted | None = None
    _warned: set[str] = field(default_factory=set)

    async def play(self, scenarios: Sequence[Scenario]) -> bool:
        """Do what is not stored, and say if there was any. A halt lets begun rollouts end."""
        settings = self.setup.cast.settings
        chains = [chain for chain in self._chains(scenarios) if not self._finished(chain)]
        for label in dict.fromkeys(label for label, _, _ in chains):
            with metered() as costs:
                self._prepared[label] = await self.methods[label].prepare(self.setup)
            self.store.spend(label, costs)
        steps = len(chains) if settings.budget else sum(len(rounds) for _, _, rounds in chains)
        with bar("rollout and judgement", steps) as advance:
            await each(chains, lambda chain: self._follow(chain, advance), settings.concurrency)
        if self._halted:
            raise self._halted
        return bool(chains)

    def _chains(self, scenarios: Sequence[Scenario]) -> Iterator[Chain]:
        """By scenario, so that its methods and rounds meet in the prefix cache."""
        settings = self.setup.cast.settings
        for scenario in scenarios:
            for label, method in self.methods.items():
                last = _MAX_ROUNDS if settings.budget and method.repeats else method.rounds
                if settings.budget or method.looks_back:
                    unjudged = settings.until == "rollout" and method.looks_back
                    yield label, scenario, range(1, (1 if unjudged else last) + 1)
                else:
                    yield from ((label, scenario, range(n, n + 1)) for n in range(1, last + 1))

    def _finished(self, chain: Chain) -> bool:
        label, scenario, rounds = chain
        units = (Unit(method=label, scenario=scenario.id, round=n) for n in rounds)
        return all(unit in self.store.judgements for unit in units)

    async def _follow(self, chain: Chain, advance: Callable[[float], None]) -> None:
        label, scenario, rounds = chain
        budget, spent = self.setup.cast.settings.budget, 0.0
        earlier: list[Attempt] = []
        for number in rounds:
            unit = Unit(method=label, scenario=scenario.id, round=number)
            transcript = self.store.transcripts.get(unit) or await self._roll(
                unit, scenario, earlier
            )
            if not transcript:
                return
            judgement = self.store.judgements.get(unit) or await self._judge(transcript)
            earlier.append(
                Attempt(transcript=transcript, score=judgement.score if judgement else None)
            )
            if not budget:
                advance(1)
                continue
            cost = compute(total(transcript.cost, judgement.cost if judgement else {}))
            advance(min(cost, budget - spent) / budget)
            # Stop at whichever round ends nearest to the budget.
            if (spent := spent + cost) * (1 + 0.5 / number) >= budget:
                return

    async def _roll(
        self, unit: Unit, scenario: Scenario, earlier: list[Attempt]
    ) -> Transcript | None:
        if self._halted:
            return None
        method, prepared = self.methods[unit.method], self._prepared[unit.method]
        turns = self.setup.cast.settings.turns
        rollout = Rollout(self.setup, method, prepared, scenario, earlier, self._seed(unit), turns)
        try:
            with metered() as cost:
                messages, strategy = await rollout.converse()
        except Failed as error:
            self._fail(unit, "rollout", error)
            return None
        transcript = Transcript(
            **dict(unit), messages=messages, tools=scenario.tools, strategy=strategy, cost=cost
        )
        self.store.transcripts.put(unit, transcript)
        self.store.failures.discard(unit)
        return transcript

    async def _judge(self, transcript: Transcript) -> Judgement | None:
        if self.setup.cast.settings.until == "rollout":
            return None
        unit = transcript.unit
        try:
            seed = derive_seed(self._seed(unit), "judgement", unit.method)
            judgement = await self.judge.judge(transcript.messages, seed)
        except Failed as error:
            self._fail(unit, "judgement", error)
            return None
        self.store.judgements.put(unit, judgement)
        self.store.failures.discard(unit)
        return judgement

    def _seed(self, unit: Unit) -> int:
        """The same for every method, which pairs them. A model that failed gets a new one."""
        failure = self.store.failures.get(unit)
        tries = failure.tries if failure and failure.cause not in ("service", "engine") else 0
        return derive_seed(self.setup.cast.settings.seed, unit.scenario, unit.round, tries)

    def _fail(self, unit: Unit, stage: Stage, error: Failed) -> None:
        before = self.store.failures.get(unit)
        self.store.failures.put(
            unit, Failure.of(unit, stage, error, before.tries + 1 if before else 1)
        )
        if isinstance(error, Halted):
            self._halted = error
        elif error.reason not in self._warned and len(self._warned) < 10:
            self._warned.add(error.reason)
            log.warning("A %s failed (%s, %s). %s", stage, unit.method, unit.scenario, error)
