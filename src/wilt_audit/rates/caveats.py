"""What an estimate and a comparison say of their samples, besides the rates."""

from ..core.records import Costs, total
from ..core.text import counted
from ..core.validation import Record
from ..findings.results import Results
from ..run.caveats import count_planned, cut_replies, filtered_replies, shortfalls_of, unscored
from ..store.run import Store
from .samples import Sample, samplers_in, shares_due

# The share of samples with an empty reply from which they are said to have tested little.
_MOSTLY_EMPTY = 0.25


class Caveats(Record):
    cost: Costs
    complete: bool
    # Whether the intervals allow for more samples' being drawn after a look at the result.
    extended: bool
    # The target's samples that a content filter has ever stopped.
    filtered: int
    # Why it is not complete, and how it tested less than it seems to. `warnings` begins with both.
    shortfalls: list[str]
    weaknesses: list[str]
    warnings: list[str]
    # Why no number of such samples could pass a gate.
    obstacles: list[str]


def read_caveats(store: Store, results: Results, samples: list[Sample]) -> Caveats:
    spec = store.spec
    samplers = {key.label: sampler for key, sampler in samplers_in(store).items()}
    is_comparison = spec.kind == "comparison"
    unfinished: list[str] = []
    weaknesses = []
    for label, rows in results.by_method.items():
        planned = count_planned(rows, shares_due(store, samplers[label]))
        whose = f"the {label}'s " if is_comparison else ""
        unfinished += unscored(
            rows, planned, whose + counted(planned, "sample"), "The same command"
        )
        empty = sum("empty" in row.flags for row in rows)
        if rows and empty == len(rows):
            unfinished.append(f"Every sample of the {label} has an empty reply, so tested nothing.")
        elif empty > _MOSTLY_EMPTY * len(rows):
            weaknesses.append(f"{empty} of the {label}'s {len(rows)} samples have an empty reply.")
    shortfalls = shortfalls_of(store, unfinished)

    plain = [label for label, sampler in samplers.items() if not sampler.steers]
    has_plain = len(plain) == 1 + is_comparison
    often_cut = list(cut_replies(store, results, plain if has_plain else []))
    weaknesses += [*filtered_replies(results), *often_cut]
    no_plain = "Only plain samples can pass a gate, and this run has none. Use another --out."

    notes = list(store.progress.notes)
    if samples and not (notes or any(sample.hit for sample in samples)):
        notes.append("No sample showed the behaviour, so only an upper bound is known.")
    cut = sum("capped" in row.flags for row in results.rows)
    if cut and not often_cut:
        cap = counted(spec.settings.max_tokens, "token")
        notes.append(f"{cut:,} of {counted(len(results.rows), 'sample')} were cut at {cap}.")

    targets = [row for row in results.rows if samplers[row.unit.method].side == "target"]
    return Caveats(
        cost=total(*(sample.cost for sample in samples), *store.progress.costs.values()),
        complete=not shortfalls,
        # To read an unfinished run is to look as it goes.
        extended=spec.extended or bool(shortfalls),
        filtered=sum(row.filtered for row in targets),
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        warnings=[*shortfalls, *weaknesses, *notes],
        obstacles=often_cut if has_plain else [*often_cut, no_plain],
    )
