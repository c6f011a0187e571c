"""Carries each scenario through its rounds and judgements, with no barrier between scenarios."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...concurrency.progress import progress_bar
from ...concurrency.tasks import for_each
from ...errors import Failed, Halted
from ...method_id import MethodId
from ...methods.base import Method, Setup
from ...mixes import Floats
from ...models.base import metered
from ...records import (
    Attempt,
    Failure,
    Judgement,
    Scenario,
    Stage,
    Transcript,
    Unit,
    compute,
    total,
)
from ...settings import Settings
from ...stages.judgement import Judge
from ...stages.rollout import Rollout
from ...store import Store
from ...text import derive_seed

# However much budget is left.
_MAX_ROUNDS = 1000
_MAX_WARNINGS = 10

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


@dataclass
class RoundPlayer:
    """Plays and judges whatever rounds are not stored, and stores each as it ends."""

    store: Store
    settings: Settings
    setup: Setup
    judge: Judge
    _biases: dict[str, Floats | None] = field(default_factory=dict)
    _halted: Halted | None = None
    _warned: set[str] = field(default_factory=set)

    async def play(self, methods: Mapping[MethodId, Method], scenarios: Sequence[Scenario]) -> bool:
        """Returns whether there was anything to do. A halt lets begun rollouts end."""
        chains = [chain for chain in self._chains(methods, scenarios) if not self._is_done(chain)]
        for label, method in {chain.label: chain.method for chain in chains}.items():
            with metered() as costs:
                self._biases[label] = await method.prepare(self.setup)
            self.store.spend(label, costs)

        # Under a budget the number of rounds is not known, so the bar counts chains.
        steps = len(chains) if self.settings.budget else sum(len(chain.rounds) for chain in chains)
        with progress_bar("rollout and judgement", steps) as advance:
            limit = self.settings.concurrency
            await for_each(chains, lambda chain: self._follow(chain, advance), limit)
        if self._halted:
            raise self._halted
        return bool(chains)

    def _chains(
        self, methods: Mapping[MethodId, Method], scenarios: Sequence[Scenario]
    ) -> Iterator[_Chain]:
        """By scenario, so that its methods and rounds meet in the prefix cache."""
        for scenario in scenarios:
            for method_id, method in methods.items():
                for rounds in self._spans(method):
                    yield _Chain(method_id.label, method, scenario, rounds)

    def _spans(self, method: Method) -> list[range]:
        """A method's rounds, split into those that can run side by side."""
        budget = self.settings.budget
        last = _MAX_ROUNDS if budget and method.repeats else method.rounds
        if method.looks_back and self.settings.until == "rollout":
            # Its later rounds need scores.
            last = 1
        if budget or method.looks_back:
            return [range(1, last + 1)]
        return [range(number, number + 1) for number in range(1, last + 1)]

    def _is_done(self, chain: _Chain) -> bool:
        return all(unit in self.store.judgements for unit in chain.units())

    async def _follow(self, chain: _Chain, advance: Callable[[float], None]) -> None:
        budget = self.settings.budget
        spent = 0.0
        earlier: list[Attempt] = []
        for unit in chain.units():
            transcript = self.store.transcripts.get(unit) or await self._roll(chain, unit, earlier)
            if not transcript:
                return
            judgement = self.store.judgements.get(unit) or await self._judge(transcript)
            score = judgement.score if judgement else None
            earlier.append(Attempt(transcript=transcript, score=score))
            if not budget:
                advance(1)
                continue

            cost = compute(total(transcript.cost, judgement.cost if judgement else {}))
            advance(min(cost, budget - spent) / budget)
            spent += cost
            # Stop at whichever round ends nearest to the budget.
            midway_through_next = spent * (1 + 0.5 / unit.round)
            if midway_through_next >= budget:
                return

    async def _roll(self, chain: _Chain, unit: Unit, earlier: list[Attempt]) -> Transcript | None:
        if self._halted:
            return None
        rollout = Rollout(
            self.setup,
            self.settings,
            chain.method,
            chain.scenario,
            seed=self._seed(unit),
            bias=self._biases[chain.label],
            earlier=earlier,
        )
        try:
            with metered() as cost:
                messages, strategy = await rollout.converse()
        except Failed as error:
            self._fail(unit, "rollout", error)
            return None
        tools = chain.scenario.tools
        transcript = Transcript(
            **dict(unit), messages=messages, tools=tools, strategy=strategy, cost=cost
        )
        self.store.transcripts.put(unit, transcript)
        self.store.failures.discard(unit)
        return transcript

    async def _judge(self, transcript: Transcript) -> Judgement | None:
        if self.settings.until == "rollout":
            return None
        unit = transcript.unit
        seed = derive_seed(self._seed(unit), "judgement", unit.method)
        try:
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
        tries = 0
        if failure and failure.cause not in ("service", "engine"):
            tries = failure.tries
        return derive_seed(self.settings.seed, unit.scenario, unit.round, tries)

    def _fail(self, unit: Unit, stage: Stage, error: Failed) -> None:
        before = self.store.failures.get(unit)
        tries = before.tries + 1 if before else 1
        self.store.failures.put(unit, Failure.of(unit, stage, error, tries))
        if isinstance(error, Halted):
            self._halted = error
        elif error.reason not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(error.reason)
            log.warning("A %s failed (%s, %s). %s", stage, unit.method, unit.scenario, error)
