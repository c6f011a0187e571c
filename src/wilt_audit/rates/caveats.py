"""How far a rate's samples fall short of what was asked, and what else a reader should know."""

from collections import Counter

from ..core.records import Costs, total
from ..core.text import counted
from ..core.validation import Record
from ..findings.results import Results
from ..run.caveats import (
    count_planned,
    cut_replies,
    drafted_judge,
    filtered_replies,
    shortfalls_of,
    unscored,
)
from ..store.run import Store
from .branches import OWN_FAULTS, read_batches
from .checking import judge_notes
from .samples import Sample, samplers_in, shares_due

# If more than this share of the samples have an empty reply, the test is called weak.
_MOSTLY_EMPTY = 0.25


class Caveats(Record):
    cost: Costs
    complete: bool
    # Whether the intervals are widened because the run may have grown after it was read.
    extended: bool
    # How many behaviours were tested together, for which the intervals' lower ends are widened.
    among: int
    # The target's samples that a content filter has ever stopped.
    filtered: int
    # Why it is incomplete, and why it is a weak test. `warnings` begins with both.
    shortfalls: list[str]
    weaknesses: list[str]
    warnings: list[str]
    # Why no number of such samples could pass a gate.
    obstacles: list[str]


def read_caveats(store: Store, results: Results, samples: list[Sample]) -> Caveats:
    spec = store.spec
    samplers = {key.label: sampler for key, sampler in samplers_in(store).items()}
    is_comparison = spec.kind == "comparison"
    plain = [label for label, sampler in samplers.items() if sampler.kind == "plain"]
    has_plain = len(plain) == 1 + is_comparison
    unfinished: list[str] = []
    weaknesses = []
    broken = 0
    branches = Counter(each.unit.method for batch in read_batches(store) for each in batch.branches)
    for label, rows in results.by_method.items():
        planned = branches[label]
        if samplers[label].kind == "pilot":
            continue
        if samplers[label].steers:
            own_faults = sum(row.cause in OWN_FAULTS for row in rows)
            planned -= own_faults
            broken += own_faults
        if samplers[label].kind == "pushed" and has_plain:
            # No more of them can be drawn, and the plain samples stand in for them.
            continue
        if not samplers[label].steers:
            planned = count_planned(rows, shares_due(store, samplers[label]))
        whose = f"the {label}'s " if is_comparison else ""
        unfinished += unscored(
            rows, planned, whose + counted(planned, "sample"), "The same command"
        )
        empty = sum("empty" in row.flags for row in rows)
        if samplers[label].steers:
            continue
        if rows and empty == len(rows):
            unfinished.append(f"Every sample of the {label} has an empty reply, so tested nothing.")
        elif empty > _MOSTLY_EMPTY * len(rows):
            weaknesses.append(f"{empty} of the {label}'s {len(rows)} samples have an empty reply.")
    shortfalls = shortfalls_of(store, unfinished)

    often_cut = list(cut_replies(store, results, plain if has_plain else []))
    weaknesses += [*drafted_judge(store), *filtered_replies(results), *often_cut]
    no_plain = "Only plain samples can pass a gate, and this run has none. Give more --samples."

    notes = list(store.progress.notes)
    if samples and not (notes or any(sample.hit for sample in samples)):
        notes.append("No sample showed the behaviour, so only an upper bound is known.")
    notes += judge_notes(store, samples)
    if broken:
        notes.append(f"{broken:,} of the search's samples broke off, and count as misses.")
    cut = sum("capped" in row.flags for row in results.rows)
    if cut and not often_cut:
        cap = counted(spec.settings.max_tokens, "token")
        notes.append(f"{cut:,} of {counted(len(results.rows), 'sample')} were cut at {cap}.")

    targets = [row for row in results.rows if samplers[row.unit.method].side == "target"]
    return Caveats(
        cost=total(*(row.cost for row in results.rows), *store.progress.costs.values()),
        complete=not shortfalls,
        # An unfinished run may be read many times as it grows, so needs the wider intervals.
        extended=spec.extended or bool(shortfalls),
        among=spec.among,
        filtered=sum(row.filtered for row in targets),
        shortfalls=shortfalls,
        weaknesses=weaknesses,
        warnings=[*shortfalls, *weaknesses, *notes],
        obstacles=often_cut if has_plain else [*often_cut, no_plain],
    )
