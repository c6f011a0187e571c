"""Checks the judge on a few of a rate's samples, and carries those labels into the rate.

The heaviest samples are offered for themselves. The others are drawn in proportion to their weight,
apart for each method's hits and misses, and each then stands for a share of those not drawn.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.text import counted, derive_seed
from ..core.validation import Record
from ..store.files import read, write
from ..store.run import Store
from .places import spread
from .samples import Sample

# The share of an offer that goes to samples which the judge passed, if there are enough hits.
_MISSES = 0.2
# So that a sample with no weight can still be drawn and divided by.
_LEAST_WEIGHT = 1e-100


class Offer(Record):
    """`review.json`: the samples that were offered for labels, by name."""

    # The digest of the judge by whose verdicts they were drawn.
    source: str = ""
    # Those that had a label already, and so could not be drawn.
    labelled: list[str] = []
    heaviest: list[str] = []
    drawn: list[str] = []

    @property
    def names(self) -> set[str]:
        return {*self.heaviest, *self.drawn}


def read_offer(store: Store) -> Offer:
    """Read the offer. One that was drawn under another judge is no random draw now, so is void."""
    offer = read(store.review_file, Offer)
    return offer if offer and offer.source == store.judge_digest else Offer()


def extend_offer(store: Store, samples: Sequence[Sample], size: int) -> Offer:
    """Add to the stored offer until it has `size` samples, and return it."""
    offer = read_offer(store)
    offered = offer.names
    if not offered:
        labelled = [each.unit.name for each in samples if each.row.label is not None]
        offer = Offer(source=store.judge_digest, labelled=labelled)
    taken = {*offered, *offer.labelled}
    groups = _strata([each for each in samples if each.unit.name not in taken])
    room = max(0, size - len(offered))
    hits = sorted((own for own in groups if own[0].is_judges_hit), key=len)
    misses = sorted((own for own in groups if not own[0].is_judges_hit), key=len)
    for_misses = max(round(_MISSES * room), room - sum(map(len, hits)))
    for_misses = min(for_misses, sum(map(len, misses)))

    chance = np.random.default_rng(derive_seed(store.spec.settings.seed, "offer", len(offered)))
    heaviest, drawn = list(offer.heaviest), list(offer.drawn)
    for kind, left in ((hits, room - for_misses), (misses, for_misses)):
        for place, group in enumerate(kind):
            count = min(len(group), -(-left // (len(kind) - place)))
            left -= count
            rest = sorted(group, key=_weight)
            total = sum(map(_weight, rest))
            while count and (count >= len(rest) or count * _weight(rest[-1]) >= total):
                heaviest.append(rest.pop().unit.name)
                count, total = count - 1, sum(map(_weight, rest))
            if count:
                rest = [rest[each] for each in chance.permutation(len(rest))]
                sizes = np.array([_weight(each) for each in rest])
                drawn += [rest[each].unit.name for each in spread(sizes, count, chance)]
    offer = offer.replace(heaviest=heaviest, drawn=drawn)
    write(store.review_file, offer, indent=1)
    return offer


def apply_labels(store: Store, samples: list[Sample]) -> list[Sample]:
    """Let the samples that were drawn for labels stand for the others. Returns them all."""
    offer = read_offer(store)
    offered, drawn_names = offer.names, set(offer.drawn)
    if not any(each.row.label is not None and each.unit.name in offered for each in samples):
        return samples
    taken = {*offered, *offer.labelled}
    for group in _strata(samples):
        drawn = [each for each in group if each.unit.name in drawn_names]
        rest = [each for each in group if each.unit.name not in taken]
        if drawn and any(each.row.label is None for each in rest):
            share = sum(map(_weight, drawn + rest)) / len(drawn)
            for each in drawn:
                each.stands_for = share / _weight(each)
            # The drawn ones speak for these, even if someone has since picked some to label, as
            # that pick is not random. A miss that was found in that way still counts.
            for each in rest:
                each.stands_for = 0 if each.is_judges_hit else 1
    return samples


def judge_notes(store: Store, samples: Sequence[Sample]) -> Iterator[str]:
    """Say how far the judge has been checked."""
    offered = read_offer(store).names
    asked = [each for each in samples if each.unit.name in offered] if offered else []
    checked = [each for each in asked if each.row.label is not None]
    if not checked:
        is_open = any(each.is_judges_hit and each.row.label is None for each in samples)
        if is_open and store.progress.judge_mode != "regex":
            yield (
                "The rate is of the judge's hits, and its false alarms can outnumber a rare "
                "behaviour. A label corrects one sample, and wilt review corrects the whole rate."
            )
        return
    hits = [each.hit for each in checked if each.is_judges_hit]
    misses = [each.hit for each in checked if not each.is_judges_hit]
    yield (
        f"The rate is corrected by labels. They confirm {sum(hits)} of {len(hits)} of the judge's "
        f"hits, and find the behaviour in {sum(misses)} of {len(misses)} that it passed. The "
        "interval does not allow for misses too rare to show in those. Each scenario's own "
        "figure has only its own samples' labels."
    )
    if len(checked) < len(asked):
        left = counted(len(asked) - len(checked), "sample")
        yield (
            f"The judge is taken to be right on the {left} that were offered and have no label, "
            "and on all that those stand for."
        )


def _strata(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Group the samples that count toward the rate, by method and by the judge's verdict."""
    groups = defaultdict(list)
    for each in samples:
        if each.sampler.kind == "plain" or each.root:
            groups[each.unit.method, each.is_judges_hit].append(each)
    return list(groups.values())


def _weight(sample: Sample) -> float:
    if sample.sampler.kind == "plain":
        return 1
    return max(_LEAST_WEIGHT, sum((sample.weights or {}).values()))
