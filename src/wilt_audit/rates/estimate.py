"""An estimate's figures, from the samples in its folder."""

from collections.abc import Iterator

from pydantic import JsonValue

from ..core.numbers import one_in
from ..findings.results import Results
from ..store.run import Store
from .counts import ONCE, STEERED
from .figures import Figure, combined, plain_rate
from .samples import Caveats, by_side, read_caveats, read_samples, weighed
from .weighted import Rate, weighted_rate

# With fewer effective hits than this, the interval itself is poorly estimated.
_TRUSTED_HITS = 10


class Estimate(Caveats, Figure):
    """The overall rate, with each scenario's and how they were found."""

    scenarios: dict[str, Rate]
    # The share of plain samples in the steered search, and its pushes.
    proposal: dict[str, JsonValue]


def read_estimate(store: Store, results: Results) -> Estimate:
    samples = read_samples(store)
    caveats = read_caveats(store, results, samples)
    plain_sampler, search = (by_side(store, steered).get("target") for steered in (False, True))
    sampler = search or plain_sampler
    assert sampler
    tail = STEERED if plain_sampler else ONCE
    unsteered, weighted = (weighed(samples, "target", steered) for steered in (False, True))
    plain = plain_rate(unsteered, caveats.extended) if plain_sampler else None
    steered = weighted_rate(weighted, sampler.plain, tail=tail) if weighted else None

    scenarios = {}
    for name in {**unsteered, **weighted}:
        own = found = None
        if name in unsteered:
            own = plain_rate({name: unsteered[name]}, extended=False)
        if name in weighted:
            found = weighted_rate({name: weighted[name]}, sampler.plain, tail=tail)
        scenarios[name] = combined(own, found)

    return Estimate(
        **dict(combined(plain, steered)),
        **dict(caveats.replace(warnings=[*caveats.warnings, *_warnings(plain, steered)])),
        plain=plain,
        steered=steered,
        sampled_with=store.progress.sampled_with.get("target", {}),
        scenarios=scenarios,
        proposal=sampler.model_dump(include={"plain", "pushes"}),
    )


def _warnings(plain: Rate | None, steered: Rate | None) -> Iterator[str]:
    """Say what the steered search found, and how far to trust that."""
    if not (steered and steered.hits):
        return
    found = (
        f"Steering drew {steered.hits} of its {steered.samples} samples to the behaviour. Weighted "
        f"back, the routes that it found give {one_in(steered.rate) if steered.rate else 0}."
    )
    if steered.effective_hits < _TRUSTED_HITS:
        found += f" That is rough, as those hits count as only {steered.effective_hits:.1f}."
    if plain:
        yield f"{found} It can miss a route, so the upper end is the plain samples'."
    else:
        yield f"{found} With another route, the rate could be up to {one_in(steered.ceiling)}."
