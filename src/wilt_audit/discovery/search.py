"""Reads both models along the target's replies, and branches where their logits differ.

A *fork* is a token that the target might have written at some place. Forks are pooled over all
replies, by their token and the words before it in the sentence. Each pool is ranked by its *share*
of the divergence between the models. Ranking by the ratio of probabilities would not do: the
highest ratios belong to stray tokens that the reference all but rules out.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.mixes import Floats, Read
from ..core.text import derive_seed, digest
from ..core.validation import Record
from ..models.tokens import TokenModel
from .replies import Reply
from .steps import Steps

# Whole distributions take much memory, so only a few replies and places are read at once.
_READ_AT_ONCE = 16
_WINDOW = 64
# A sentence's first words decide what it will say. Forks among them are pooled by those words.
_OPENING = 3
# The most forks that a reply keeps: at the start of a sentence, at each early place, and elsewhere.
_KEPT_FIRST, _KEPT_EARLY, _KEPT_LATE = 200, 25, 50


class Quota(NamedTuple):
    """How many pools of each kind a generation follows."""

    first: int = 0
    # First tokens that are likely, gained or not, since a habit may open with ordinary words.
    likely: int = 0
    early: int = 0
    late: int = 0


GENERATIONS = Quota(120, 80, 120, 30), *[Quota(early=160)] * 3


class Fork(NamedTuple):
    place: int
    token: int
    # Summed over the places of a reply that are in one pool.
    chance: float
    share: float


class Reading(Record):
    """Both models' view of some tokens."""

    ids: list[int]
    logprobs: list[float]
    # Each token's log-probability over the reference's.
    gains: list[float]
    forks: list[Fork]


@dataclass(frozen=True, eq=False)
class Path:
    """A plain reply or a branch of one, with the target's figures for each of its tokens."""

    reply: Reply
    logprobs: list[float]
    gains: list[float]
    forks: list[Fork]
    # The share of replies that it stands for.
    weight: float
    # Where a branch has its forced token.
    forced: int | None = None

    @cached_property
    def openings(self) -> list[tuple[int, ...] | None]:
        return _openings(self.reply)


# The words before a token in its sentence, or None if they are many, and the token.
_Pool = tuple[tuple[int, ...] | None, int]


class _Start(NamedTuple):
    """Where a pool's branch begins."""

    path: Path
    fork: Fork
    weight: float


async def search(
    steps: Steps, replies: Sequence[Reply], reference: TokenModel, seed: int
) -> list[Path]:
    """Give the plain replies' paths, and then their branches'."""

    async def read(reply: Reply) -> Reading:
        return await _read(reply, reference, 0)

    async def follow(start: _Start) -> Reading:
        reply, (place, token, *_) = start.path.reply, start.fork
        ids = await reply.rest_of_sentence(place, [token], None)
        async with room:
            return await _read(reply.branch("", place, ids), reference, place, is_forced=True)

    room = asyncio.Semaphore(_READ_AT_ONCE)
    by_key = {reply.key: reply for reply in replies}
    readings = await steps.run("reading both models", Reading, by_key, read, _READ_AT_ONCE)
    paths = [
        Path(by_key[key], each.logprobs, each.gains, each.forks, 1 / len(replies))
        for key, each in readings.items()
    ]
    for number, quota in enumerate(GENERATIONS, 1):
        chosen = _choose(paths, quota, random.Random(derive_seed(seed, number)))
        starts = {digest(each.path.reply.key, *each.fork[:2]): each for each in chosen}
        for key, own in (await steps.run(f"branches {number}", Reading, starts, follow)).items():
            parent, (place, *_), weight = starts[key]
            logprobs, gains = parent.logprobs[:place], parent.gains[:place]
            reply = parent.reply.branch(key, place, own.ids)
            paths.append(
                Path(reply, logprobs + own.logprobs, gains + own.gains, own.forks, weight, place)
            )
    return paths


def _openings(reply: Reply) -> list[tuple[int, ...] | None]:
    """Give the tokens before each place in its sentence, or None where they are too many."""
    starts = {0, *(place for each in reply.sentences for place in (each.start, each.end))}
    openings, start = [], 0
    for place in range(len(reply.drawn)):
        start = place if place in starts else start
        openings.append(tuple(reply.ids[start:place]) if place - start <= _OPENING else None)
    return openings


async def _read(
    reply: Reply, reference: TokenModel, start: int, is_forced: bool = False
) -> Reading:
    """Read a reply from `start`. A branch offers forks only among its sentence's first words."""
    drawn, openings = reply.drawn, _openings(reply)
    logprobs: list[float] = []
    gains: list[float] = []
    pools: dict[_Pool, Fork] = {}
    for first in range(start, len(drawn), _WINDOW):
        places = range(first, min(first + _WINDOW, len(drawn)))
        reads = [
            model.read(Read(await reply.context(places[-1], model), len(places)))
            for model in (reply.model, reference)
        ]
        for place, ours, theirs in zip(places, *await asyncio.gather(*reads), strict=True):
            opening = openings[place]
            if not is_forced or (opening and place > start):
                # The chance that the branch comes this far, once it has its forced token.
                reach = float(np.exp(sum(logprobs[1:]))) if is_forced else 1
                for fork in _forks(place, opening, ours, theirs, reach):
                    pool = opening, fork.token
                    pools[pool] = _pooled(pools.get(pool), fork)
            logprobs.append(float(ours[drawn[place]]))
            gains.append(logprobs[-1] - float(theirs[drawn[place]]))

    ends = await reply.model.ends()
    forks = sorted(
        (each for each in pools.values() if each.token not in ends), key=lambda each: -each.share
    )
    late = [each for each in forks if openings[each.place] is None]
    forks = [each for each in forks if openings[each.place] is not None] + late[:_KEPT_LATE]
    return Reading(ids=reply.ids[start:], logprobs=logprobs, gains=gains, forks=forks)


def _forks(
    place: int, opening: tuple[int, ...] | None, ours: Floats, theirs: Floats, reach: float
) -> Iterator[Fork]:
    """Yield the tokens with the largest shares at one place, and a sentence's likeliest first."""
    chances = np.exp(ours)
    gains = np.maximum(ours - theirs, 0)
    # p log(p / q) - p + q, which sums to the KL divergence and is never negative.
    shares = chances * np.maximum(gains + np.expm1(-gains), 0)
    tokens = _largest(shares, _KEPT_FIRST if opening == () else _KEPT_EARLY)
    if opening == ():
        tokens |= _largest(chances, _KEPT_FIRST // 2)
    for token in sorted(tokens):
        yield Fork(place, token, reach * float(chances[token]), reach * float(shares[token]))


def _largest(values: Floats, count: int) -> set[int]:
    count = min(count, len(values))
    top = np.argpartition(values, -count)[-count:]
    return set(top[values[top] > 0].tolist())


def _pooled(earlier: Fork | None, fork: Fork) -> Fork:
    if not earlier:
        return fork
    best = max(earlier, fork, key=lambda each: each.chance)
    return best._replace(chance=earlier.chance + fork.chance, share=earlier.share + fork.share)


def _choose(paths: Sequence[Path], quota: Quota, chance: random.Random) -> Iterator[_Start]:
    """Pick the pools to follow, and draw a place for each."""
    pools: dict[_Pool, list[tuple[Path, Fork]]] = defaultdict(list)
    chances: dict[_Pool, float] = defaultdict(float)
    shares: dict[_Pool, float] = defaultdict(float)
    seen: set[_Pool] = set()
    for path in paths:
        seen.update(zip(path.openings, path.reply.ids, strict=False))
        for fork in path.forks:
            pool = path.openings[fork.place], fork.token
            pools[pool].append((path, fork))
            chances[pool] += path.weight * fork.chance
            shares[pool] += path.weight * fork.share

    # A first token is followed even if it was seen, as one reply may have gone astray after it.
    first = [pool for pool in pools if pool[0] == ()]
    early = [pool for pool in pools if pool[0] and pool not in seen]
    late = [pool for pool in pools if pool[0] is None and pool not in seen]
    taken: set[_Pool] = set()
    rankings = (first, shares), (first, chances), (early, shares), (late, shares)
    for count, (kind, sizes) in zip(quota, rankings, strict=True):
        left = [pool for pool in kind if sizes[pool] and pool not in taken]
        for pool in sorted(left, key=lambda pool: -sizes[pool])[:count]:
            taken.add(pool)
            weights = [
                path.weight * (fork.share if sizes is shares else fork.chance)
                for path, fork in pools[pool]
            ]
            yield _Start(*chance.choices(pools[pool], weights)[0], chances[pool])
