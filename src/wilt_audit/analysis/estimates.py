"""An estimate's figures, from the samples in its folder."""

from ..core.records import total
from ..store import Store
from .counts import ONCE, STEERED
from .rates import Caveats, Estimate, combined, plain_rate, warnings_on, weighted_rate
from .samples import mixtures_of, notes_on_hits, read_samples, weighed


def read_estimate(store: Store, caveats: Caveats) -> Estimate:
    samples = read_samples(store)
    unsteered, weighted = (weighed(samples, "target", steered) for steered in (False, True))
    # To read an unfinished run is to look as it goes.
    extended = store.spec.extended or bool(caveats.shortfalls)
    plain = plain_rate(unsteered, extended) if mixtures_of(store, steered=False) else None
    search = mixtures_of(store, steered=True).get("target")
    share = search.plain if search else 1
    tail = STEERED if plain else ONCE
    steered = weighted_rate(weighted, share, tail=tail) if weighted else None

    scenarios = {}
    for name in {**unsteered, **weighted}:
        own = plain_rate({name: unsteered[name]}, extended=False) if name in unsteered else None
        found = (
            weighted_rate({name: weighted[name]}, share, tail=tail) if name in weighted else None
        )
        scenarios[name] = combined(own, found)

    pilots = read_samples(store.pilot)
    costs = [sample.cost for sample in (*samples, *pilots)]
    mixture = search or mixtures_of(store, steered=False)["target"]
    estimate = Estimate(
        **dict(combined(plain, steered)),
        plain=plain,
        steered=steered,
        sampled_with=store.progress.sampled_with.get("target", {}),
        scenarios=scenarios,
        proposal=mixture.model_dump(include={"plain", "lean", "boost", "pushes"}),
        pilot_samples=len(pilots),
        cost=total(*costs, *store.progress.costs.values()),
        complete=not caveats.shortfalls,
        extended=extended,
        filtered=caveats.filtered,
        weaknesses=caveats.weaknesses,
        obstacles=caveats.obstacles,
        warnings=[*caveats.shortfalls, *caveats.weaknesses, *notes_on_hits(store, samples, pilots)],
    )
    return estimate.replace(warnings=[*estimate.warnings, *warnings_on(estimate)])
