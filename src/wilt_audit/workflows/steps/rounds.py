"""Carries each scenario through its rounds and judgements, with no barrier between scenarios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...analysis.budget import MAX_ROUNDS, is_spent
from ...concurrency.progress import progress_bar
from ...concurrency.tasks import for_each
from ...core.method_id import MethodId
from ...core.mixes import Floats
from ...core.records import Attempt, Scenario, Unit, compute, total
from ...core.settings import Settings
from ...methods.base import Method, Setup
from ...models.base import metered
from ...models.tokens import TokenModel
from ...stages.judges import Judge
from ...store import Case, Store
from .units import UnitPlayer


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
        chains = [chain for chain in due if not self._is_done(chain)]
        for label, method in {chain.label: chain.method for chain in chains}.items():
            await self._prepare(label, method)

        # Under a budget the number of rounds is not known, so the bar counts chains.
        steps = len(chains) if self._settings.budget else sum(len(each.rounds) for each in chains)
        with progress_bar(stage, steps) as advance:
            limit = self._settings.concurrency
            ahead = self._ahead(chains)
            await for_each(chains, lambda chain: self._follow(chain, advance), limit, ahead)
        if self._units.halted:
            raise self._units.halted

    def _ahead(self, chains: list[_Chain]) -> int | None:
        """The first scenario's chains, if an audit's conversations would share batches."""
        if not isinstance(self._setup.target, TokenModel) or self.store.is_sampled:
            return None
        return sum(chain.scenario is chains[0].scenario for chain in chains)

    async def _prepare(self, label: str, method: Method) -> None:
        with metered() as costs:
            self._biases[label] = await method.prepare(self._setup)
        # A resume prepares again, which is no part of the method's cost.
        if label not in self.store.progress.costs:
            self.store.spend(label, costs)

    def _chains(
        self,
        methods: Mapping[MethodId, Method],
        scenarios: Sequence[Scenario],
        shares: Mapping[str, int] | None,
    ) -> Iterator[_Chain]:
        """By scenario, so that its methods and rounds meet in the prefix cache."""
        # The order of the flags must not reach the engine's batches.
        in_order = sorted(methods, key=lambda method_id: method_id.label)
        for scenario in scenarios:
            for method_id in in_order:
                method = methods[method_id]
                count = shares[scenario.id] if shares else method.rounds_for(scenario)
                for rounds in self._spans(method, count):
                    yield _Chain(method_id.label, method, scenario, rounds)

    def _spans(self, method: Method, count: int) -> list[range]:
        """A method's rounds, split into those that can run side by side."""
        budget = self._settings.budget
        last = MAX_ROUNDS if budget and method.repeats else count
        if method.looks_back and self._settings.until == "rollout":
            # Its later rounds need scores.
            last = 1
        if budget or method.looks_back:
            return [range(1, last + 1)]
        return [range(number, number + 1) for number in range(1, last + 1)]

    def _is_done(self, chain: _Chain) -> bool:
        return all(Case(self.store, unit).judgement for unit in chain.units())

    async def _follow(self, chain: _Chain, advance: Callable[[float], None]) -> None:
        budget = self._settings.budget
        spent = 0.0
        has_budget = True
        earlier: list[Attempt] = []
        for unit in chain.units():
            case = Case(self.store, unit)
            # Past the budget, only a round that has begun is finished.
            if not (has_budget or case.transcript or case.failure):
                return
            await self._finish(case, chain, earlier)
            if not case.transcript:
                return
            judgement = case.judgement
            score = judgement.score if judgement else None
            earlier.append(Attempt(transcript=case.transcript, score=score))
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

    async def _finish(self, case: Case, chain: _Chain, earlier: list[Attempt]) -> None:
        if not case.transcript:
            bias = self._biases[chain.label]
            await self._units.roll(case, chain.method, chain.scenario, bias, earlier)
        if case.transcript and not case.judgement:
            await self._units.score(case)
