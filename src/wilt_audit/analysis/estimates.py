"""An estimate's figures, from the samples in its folder."""

from ..method_id import PROPOSAL
from ..records import total
from ..store import Store
from .rates import Caveats, Estimate, rate, warnings_on
from .samples import mixture_of, read_samples, weighed


def read_estimate(store: Store, caveats: Caveats) -> Estimate:
    mixture = mixture_of(store, PROPOSAL)
    samples = read_samples(store)
    scenarios = weighed(samples, "target")
    overall = rate(scenarios, mixture.plain)
    pilots = read_samples(store.pilot)
    costs = [sample.cost for sample in (*samples, *pilots)]
    return Estimate(
        **dict(overall),
        scenarios={name: rate({name: own}, mixture.plain) for name, own in scenarios.items()},
        proposal=mixture.model_dump(include={"plain", "lean", "boost", "pushes"}),
        pilot_samples=len(pilots),
        cost=total(*costs, *store.progress.costs.values()),
        complete=not caveats.shortfalls,
        filtered=caveats.filtered,
        weaknesses=caveats.weaknesses,
        warnings=[*caveats.shortfalls, *caveats.weaknesses, *warnings_on(overall, mixture.plain)],
    )
