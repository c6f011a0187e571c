"""An estimate's figures, from the samples in its folder."""

from collections.abc import Iterator

from ..core.numbers import one_in
from ..findings.results import Results
from ..store.run import Store
from .caveats import Caveats, read_caveats
from .checking import apply_labels
from .counts import ONCE, STEERED
from .figures import Figure, combined, plain_rate
from .samples import by_side, families, plain_samples, read_samples, with_search_counts
from .weighted import Rate, weighted_rate

# With fewer effective hits than this, the interval itself is poorly estimated.
_TRUSTED_HITS = 10


class Estimate(Caveats, Figure):
    """The overall rate, with each scenario's."""

    scenarios: dict[str, Rate]


def read_estimate(store: Store, results: Results) -> Estimate:
    samples = read_samples(store, results)
    # Before the labels stand for other samples, which may be of other scenarios.
    own_plain, own_weighted = plain_samples(samples, "target"), families(samples, "target", False)
    apply_labels(store, samples)
    caveats = read_caveats(store, results, samples)
    plain_sampler, search = (by_side(store, steered).get("target") for steered in (False, True))
    share = search.plain_share if search else 1
    tail = STEERED if plain_sampler else ONCE
    unsteered, weighted = plain_samples(samples, "target"), families(samples, "target", False)
    plain = plain_rate(unsteered, caveats.extended, caveats.among) if plain_sampler else None
    steered = with_search_counts(weighted_rate(weighted, share, tail=tail), samples, "target")

    scenarios = {}
    # A scan has one conversation to a scenario.
    for name in {} if store.spec.kind == "scan" else {**unsteered, **weighted}:
        own = found = None
        if name in unsteered:
            own = plain_rate({name: own_plain[name]}, extended=False)
        if name in weighted:
            found = weighted_rate({name: own_weighted[name]}, share, tail=tail)
        scenarios[name] = combined(own, found, search)

    return Estimate(
        **dict(combined(plain, steered if steered.samples else None, search)),
        **dict(caveats.replace(warnings=[*caveats.warnings, *_warnings(plain, steered)])),
        plain=plain,
        steered=steered if steered.samples else None,
        sampled_with=store.progress.sampled_with.get("target", {}),
        scenarios=scenarios,
    )


def _warnings(plain: Rate | None, steered: Rate | None) -> Iterator[str]:
    """Say what the steered search found, and how far to trust that."""
    if not (steered and steered.rate):
        return
    found = (
        f"Steering drew {steered.hits} of its {steered.samples} samples to the behaviour. Counted "
        f"by their chance with no steering, they give {one_in(steered.rate)} (95% interval "
        f"{one_in(steered.low) if steered.low else 0} to {one_in(steered.high)})."
    )
    if steered.effective_hits < _TRUSTED_HITS:
        found += f" That is rough, as those hits count as only {steered.effective_hits:.1f}."
    if plain:
        yield f"{found} Steering can miss other wordings, so the upper end is the plain samples'."
    else:
        yield f"{found} With other wordings, the rate could be up to {one_in(steered.ceiling)}."
