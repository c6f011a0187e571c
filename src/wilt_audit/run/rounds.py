"""Works through each scenario's rounds, in order where one depends on another."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..core.method_id import MethodId
from ..core.mixes import Floats
from ..core.records import (
    Attempt,
    Judgement,
    Scenario,
    Transcript,
    Unit,
    compute,
    total,
)
from ..core.settings import Settings
from ..findings.results import read_outlines, result_of
from ..methods.base import Method, Setup
from ..models.base import metered
from ..models.tokens import TokenModel
from ..stages.judges import Judge
from ..store.run import Store
from .peers import Peers
from .progress import progress_bar
from .tasks import for_each
from .units import UnitPlayer

# The most rounds that a budget buys.
MAX_ROUNDS = 1000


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

    def __init__(
        self,
        store: Store,
        settings: Settings,
        setup: Setup,
        judge: Judge,
        peers: Peers | None = None,
    ) -> None:
        self.store = store
        self._settings = settings
        self._setup = setup
        self._units = UnitPlayer(store, settings, setup, judge, peers)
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

        # Run an audit's first scenario ahead of the batch, so that a result shows early. A server
        # would stand nearly idle for that long.
        ahead, target = None, self._setup.target
        if isinstance(target, TokenModel) and not target.room and self.store.spec.kind == "audit":
            ahead = sum(chain.scenario is chains[0].scenario for chain in chains)

        # Under a budget the number of rounds is not known, so the bar counts chains.
        steps = len(chains) if self._settings.budget else sum(len(each.rounds) for each in chains)
        with progress_bar(stage, steps) as advance:
            limit = self._setup.at_once(self._settings, scenarios)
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
