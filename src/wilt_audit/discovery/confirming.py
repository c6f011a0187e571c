"""Measures each group's rate in both models, on fresh messages, with `compare`'s intervals.

Plain replies are counted first. If those leave a group in doubt, both models also get branches. A
*lead* is the start of one of the group's wordings, as far as it takes to show the habit. A branch
puts a lead into a plain reply, and counts by the model's own chance of writing it there. A plain
hit that has no lead counts as it is, so the sum is unbiased.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..core.text import derive_seed, digest
from ..core.validation import Record
from ..rates.comparison import Ratio
from ..rates.counts import STEERED
from ..rates.figures import ENOUGH_HITS, combined, counts_in, plain_rate
from ..rates.places import spread
from ..rates.samplers import SIDES, PlainSampler, Side
from ..rates.weighted import Rate, Weighted, least_paired_ratio, pooled, weighted_rate
from .grouping import Group
from .matching import Matcher
from .replies import Reply, Span
from .steps import Steps

# How many branches a group gets on each model, and from how many of its wordings.
BRANCHES = 20
_LEADS = 8
# Branches start from each model's first replies, up to about so many tokens.
_MOST_READ = 5000

Lead = tuple[int, ...]
Fresh = Mapping[Side, Sequence[Reply]]


class Hit(NamedTuple):
    """A branch that shows the habit."""

    root: Reply
    reply: Reply
    span: Span
    # How many plain replies it stands for.
    weight: float


@dataclass(eq=False)
class Candidate:
    """A group, and what the fresh replies show of it."""

    group: Group
    matcher: Matcher
    fresh: Fresh
    # Each plain reply's first sentence that shows it.
    firsts: dict[Side, list[Span | None]]
    # Each with the chance of its later tokens, where the search found it.
    leads: dict[Lead, float] = field(default_factory=dict)
    hits: dict[Side, list[Hit]] = field(default_factory=lambda: {side: [] for side in SIDES})

    @classmethod
    async def of(cls, group: Group, matcher: Matcher, fresh: Fresh) -> "Candidate":
        return cls(
            group, matcher, fresh, {side: await matcher.first_in(fresh[side]) for side in SIDES}
        )

    @cached_property
    def plain(self) -> dict[Side, Rate]:
        return {
            side: plain_rate({"": [Weighted(bool(each), 1) for each in firsts]}, extended=False)
            for side, firsts in self.firsts.items()
        }

    @property
    def is_in_doubt(self) -> bool:
        return self.plain["target"].hits < ENOUGH_HITS or self._plain_ratio.direction == "unclear"

    def rate(self, side: Side) -> Rate:
        steered = weighted_rate(self._families(side), 1) if self.leads else None
        return combined(self.plain[side], steered, PlainSampler(kind="branches"))

    def ratio(self) -> Ratio:
        """Give the interval for the target's rate over the reference's."""
        if not self.leads:
            return self._plain_ratio
        over, under = (pooled(self._families(side), only_hits=True) for side in SIDES)
        # Each hit belongs to one side, but both sides were searched with the same leads.
        over, under = np.pad(over, (0, len(under))), np.pad(under, (len(over), 0))
        bound = least_paired_ratio(over, under, STEERED)
        return self._plain_ratio.narrowed(Ratio(bound.ratio if bound else 0), self.plain)

    @cached_property
    def _plain_ratio(self) -> Ratio:
        ours, theirs = map(counts_in, self.plain.values())
        return Ratio.of(ours, theirs, extended=False)

    def first_lead(self, reply: Reply) -> float:
        """Find the place at which a reply first has a lead. It is infinite if there is none."""
        for place in range(len(reply.ids)):
            if any(tuple(reply.ids[place : place + len(each)]) == each for each in self.leads):
                return place
        return math.inf

    def _families(self, side: Side) -> dict[str, list[Weighted]]:
        """Weigh each plain reply together with its branches."""
        families = []
        for reply, first in zip(self.fresh[side], self.firsts[side], strict=True):
            # The branches already stand for a hit that came by a lead.
            is_own = bool(first and not first.start <= self.first_lead(reply) < first.end)
            weight = is_own + sum(hit.weight for hit in self.hits[side] if hit.root is reply)
            families.append(Weighted(bool(weight), weight or 1))
        return {"": families}


class _Starts(Record):
    """For each token: a place in a reply, drawn by the token's chance, and that chance's sum."""

    tokens: dict[int, tuple[int, float]]


class _Trial(NamedTuple):
    reply: Reply
    place: int
    lead: Lead


class _Branch(Record):
    ids: list[int]
    # The chance of the lead's later tokens, once it has its first.
    chance: float


async def add_branches(
    steps: Steps, candidates: Sequence[Candidate], fresh: Fresh, seed: int
) -> None:
    """Give each candidate its leads, and the branches that show it."""
    for candidate in candidates:
        candidate.leads = await _leads(candidate)
    tokens = sorted({lead[0] for each in candidates for lead in each.leads})
    if not tokens:
        return
    roots = {side: _first_few(fresh[side]) for side in SIDES}
    keys = {reply: digest(reply.key, tokens) for side in SIDES for reply in roots[side]}

    async def read(reply: Reply) -> _Starts:
        if not reply.drawn:
            return _Starts(tokens={})
        named = [tokens] * len(reply.drawn)
        along = await reply.model.read_along(await reply.context(0), reply.drawn, named)
        chance = random.Random(derive_seed(seed, reply.key))
        starts = {}
        for token, column in zip(tokens, np.exp(along.T.astype(float)).tolist(), strict=True):
            if total := sum(column):
                starts[token] = chance.choices(range(len(column)), column)[0], total
        return _Starts(tokens=starts)

    async def write(item: tuple[str, _Trial]) -> _Branch:
        key, (reply, place, lead) = item
        named = [[token] for token in lead]
        logprobs = await reply.model.read_along(await reply.context(place), lead, named)
        ids = await reply.rest_of_sentence(place, list(lead), derive_seed(seed, key))
        return _Branch(ids=ids, chance=math.exp(logprobs[1:].sum()))

    by_key = {key: reply for reply, key in keys.items()}
    starts = await steps.run("reading fresh replies", _Starts, by_key, read)
    trials: dict[tuple[Candidate, Side], dict[str, tuple[_Trial, float]]] = {}
    for candidate in candidates:
        for side in SIDES:
            own = {reply: starts[keys[reply]] for reply in roots[side]}
            trials[candidate, side] = _trials(candidate, side, own, seed)
    inputs = {key: (key, trial) for own in trials.values() for key, (trial, _) in own.items()}
    branches = await steps.run("confirming", _Branch, inputs, write)

    for (candidate, side), planned in trials.items():
        tried = []
        for key, ((root, place, _), weight) in planned.items():
            reply = root.branch(key, place, branches[key].ids)
            tried.append(Hit(root, reply, reply.sentence_at(place), weight * branches[key].chance))
        shown = await candidate.matcher.shown_by([each.span.text for each in tried])
        candidate.hits[side] = [each for each in tried if each.weight and each.span.text in shown]


async def _leads(candidate: Candidate) -> dict[Lead, float]:
    leads = {}
    for passage in candidate.group.passages[:_LEADS]:
        ids = passage.ids
        pieces = passage.path.reply.model.template.pieces(ids)
        starts = [each.strip() for each in accumulate(pieces)]
        shown = await candidate.matcher.shown_by(starts)
        # The shortest start from which it shows the habit to its end.
        length = len(ids)
        while length > 1 and starts[length - 2] in shown:
            length -= 1
        leads[tuple(ids[:length])] = math.exp(sum(passage.logprobs[1:length]))
    # One that begins with another would be counted twice.
    return {
        lead: chance
        for lead, chance in leads.items()
        if not any(lead[:length] in leads for length in range(len(lead)))
    }


def _first_few(replies: Sequence[Reply]) -> Sequence[Reply]:
    totals = accumulate(len(reply.drawn) for reply in replies)
    return replies[: 1 + sum(total < _MOST_READ for total in totals)]


def _trials(
    candidate: Candidate, side: Side, roots: Mapping[Reply, _Starts], seed: int
) -> dict[str, tuple[_Trial, float]]:
    """Draw the branches to write. Each has its weight, but for its lead's later tokens."""
    options, totals, sizes = [], [], []
    for (reply, starts), first in zip(roots.items(), candidate.firsts[side], strict=False):
        # Past a lead or a hit, the reply has been counted.
        last = min(candidate.first_lead(reply), first.end - 1 if first else math.inf)
        for lead, later in candidate.leads.items():
            place, total = starts.tokens.get(lead[0], (0, 0))
            if total and place <= last:
                options.append(_Trial(reply, place, lead))
                totals.append(total)
                # The root hedges against `later`, which is from one place alone.
                sizes.append(total * math.sqrt(later))
    if not any(sizes):
        return {}
    chance = np.random.default_rng(derive_seed(seed, side, *candidate.leads))
    scale = sum(sizes) / BRANCHES * len(candidate.fresh[side]) / len(roots)
    trials = {}
    for number, each in enumerate(spread(np.array(sizes), BRANCHES, chance)):
        trial = options[each]
        key = digest(trial.reply.key, trial.place, trial.lead, number)
        trials[key] = trial, scale * totals[each] / sizes[each]
    return trials
