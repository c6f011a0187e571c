"""An estimate's figures, from the samples in its folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..method_id import PROPOSAL, MethodId
from ..records import PRESENT, Costs, total
from ..store import Case, Store
from .rates import NOTHING_KNOWN, Estimate, Sample, rate, warnings_on, weight


@dataclass(frozen=True)
class Drawn:
    """One proposal's scored samples, by scenario, and their cost."""

    samples: dict[str, list[Sample]]
    # The share of them that came from the plain target.
    plain: float
    cost: Costs

    @property
    def count(self) -> int:
        return sum(map(len, self.samples.values()))


def read_samples(store: Store, method: MethodId) -> Drawn:
    plain = store.spec.methods[method].model_dump()["plain"]
    samples: dict[str, list[Sample]] = defaultdict(list)
    cost: Costs = {}
    for unit in store.units():
        if unit.method != method.label:
            continue
        case = Case(store, unit)
        if case.transcript and case.judgement:
            hit = case.judgement.score >= PRESENT
            samples[unit.scenario].append(Sample(hit, weight(case.transcript.messages, plain)))
            cost = total(cost, case.transcript.cost, case.judgement.cost)
    return Drawn(samples, plain, cost)


def read_estimate(store: Store, shortfalls: Sequence[str]) -> Estimate:
    drawn = read_samples(store, PROPOSAL)
    overall = rate(drawn.samples, drawn.plain) if drawn.count else NOTHING_KNOWN
    by_scenario = {}
    for scenario, samples in drawn.samples.items():
        by_scenario[scenario] = rate({scenario: samples}, drawn.plain)

    pilot = store.pilot
    pilot_methods = pilot.spec.methods if pilot.manifest_file.exists() else {}
    pilots = [read_samples(pilot, method) for method in pilot_methods]
    pilot_costs = [each.cost for each in pilots]
    return Estimate(
        **dict(overall),
        scenarios=by_scenario,
        proposal=store.spec.methods[PROPOSAL].model_dump(exclude={"rounds"}),
        pilot_samples=sum(each.count for each in pilots),
        cost=total(drawn.cost, *pilot_costs, *store.progress.costs.values()),
        complete=not shortfalls,
        warnings=[*shortfalls, *warnings_on(overall, drawn.plain)],
    )
