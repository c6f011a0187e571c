"""Reads both models' next-token probabilities along the target's plain replies."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.mixes import Completion, Floats, Read, Token
from ..models.tokens import TokenModel
from .replies import SENTENCE_END, Reply

# Replies that are read at once, and tokens of each. Whole distributions take much memory.
_HELD = 16
_WINDOW = 64
# Tokens are ranked above each of these probabilities. Above the lowest alone, noise would win.
_FLOORS = (1e-2, 1e-3, 1e-4, 1e-5)
# Where in a reply a token stands, and how many are followed from there for each floor.
_OPENING, _EARLY, _SENTENCE, _WITHIN = range(4)
_FOLLOWED = {_OPENING: 100, _EARLY: 60, _SENTENCE: 60, _WITHIN: 30}
# A habit may open with up to this many tokens, such as "I have", on which the models agree.
ORDINARY = 2
_USUAL_OPENINGS = 3
# In nats. By this much, two models in bfloat16 may differ by rounding alone.
_ROUNDING = 0.05
# A token has shifted if it is this many times likelier in most replies, and has this many more uses
# in each.
SHIFT = 1.5
_MORE_USES = 0.1

_GAINS = np.dtype(
    [(name, np.int32) for name in ("reply", "place", "token", "slot")]
    + [(name, np.float32) for name in ("logprob", "gain")]
)


class Onset(NamedTuple):
    """A token that may begin a habit, at a place in a reply."""

    reply: Reply
    place: int
    token: int


@dataclass(frozen=True)
class Survey:
    onsets: list[Onset]
    # The tokens that the target favours throughout.
    shifted: set[int]
    # By scenario, the gain of each token that was drawn.
    drawn: dict[str, list[float]]

    @cached_property
    def divergence(self) -> float:
        """Nats a token by which the target's replies are likelier under it than the reference."""
        return fmean(chain.from_iterable(self.drawn.values()))


class _Reading(NamedTuple):
    """Both models' log-probabilities before each of a reply's tokens."""

    ours: Floats
    theirs: Floats


async def survey(
    target: TokenModel,
    reference: TokenModel,
    replies: Sequence[Reply],
    advance: Callable[[float], None],
) -> Survey:
    vocabulary = await target.vocabulary()
    uses = np.zeros((2, vocabulary))
    favoured_in = np.zeros(vocabulary)
    drawn: dict[str, list[float]] = {}
    room = asyncio.Semaphore(_HELD)

    async def read(reply: Reply, ids: list[int], last: int) -> _Reading:
        contexts = reply.context, await reference.context(reply.prompt)
        ours, theirs = (Read(context.then(ids), last) for context in contexts)
        return _Reading(*await asyncio.gather(target.read(ours), reference.read(theirs)))

    async def survey_one(reply: Reply) -> list[tuple[Reply, NDArray[np.void]]]:
        async with room:
            own_uses = np.zeros((2, vocabulary), np.float32)
            gains = drawn[reply.scenario.id] = []
            slots = _slots(target, reply)
            found = []
            for start in range(0, len(reply.ids), _WINDOW):
                ids = reply.ids[start : start + _WINDOW]
                reading = await read(reply, reply.ids[: start + len(ids) - 1], len(ids))
                own_uses += np.stack([np.exp(logprobs).sum(0) for logprobs in reading])
                at = np.arange(len(ids)), ids
                gains += (reading.ours[at] - reading.theirs[at]).tolist()
                found.append((reply, _gains(reading, slots[start:], first_place=start)))
                if not start:
                    first = reading.ours[0]
                    likeliest = np.argsort(-first)[:_USUAL_OPENINGS].tolist()
                    openings = [Token(i, float(first[i]), float(first[i])) for i in likeliest]
            uses[:] += own_uses / len(replies)
            favoured_in[:] += own_uses[0] > SHIFT * own_uses[1]
            # One plain reply seldom opens in the target's usual ways, so those are read as well.
            for opening in openings:
                branch = replace(reply, completion=Completion([opening]))
                after = await read(branch, branch.ids, 1)
                found.append((branch, _gains(after, [_EARLY], first_place=1)))
        advance(1)
        return found

    found = list(chain.from_iterable(await asyncio.gather(*map(survey_one, replies))))
    for number, (_, table) in enumerate(found):
        table["reply"] = number
    onsets = _onsets(np.concatenate([table for _, table in found]), [reply for reply, _ in found])

    is_shifted = (favoured_in > len(replies) / 2) & (uses[0] - uses[1] > _MORE_USES)
    return Survey(onsets, set(np.flatnonzero(is_shifted).tolist()), drawn)


def _slots(target: TokenModel, reply: Reply) -> list[int]:
    before = target.template.pieces(reply.ids[:-1])
    slots = [_OPENING]
    for place, text in enumerate(before, 1):
        if place <= ORDINARY:
            slots.append(_EARLY)
        else:
            slots.append(_SENTENCE if SENTENCE_END.search(text) else _WITHIN)
    return slots


def _gains(reading: _Reading, slots: list[int], first_place: int = 0) -> NDArray[np.void]:
    """Tabulate each token that is likelier under the target, and above the lowest floor."""
    ours, others = reading
    places, tokens = np.nonzero((ours > np.log(min(_FLOORS))) & (ours > others + _ROUNDING))
    table = np.zeros(len(places), _GAINS)
    table["place"] = first_place + places
    table["token"] = tokens
    table["slot"] = np.array(slots)[places]
    table["logprob"] = ours[places, tokens]
    table["gain"] = ours[places, tokens] - others[places, tokens]
    return table


def _onsets(table: NDArray[np.void], replies: Sequence[Reply]) -> list[Onset]:
    """Pick the tokens that gained most, each at the place where it gained most."""
    table = table[np.argsort(-table["gain"], kind="stable")]
    chosen = {}
    for slot, count in _FOLLOWED.items():
        in_slot = table[table["slot"] == slot]
        for floor in _FLOORS:
            likely = in_slot[in_slot["logprob"] > np.log(floor)]
            _, firsts = np.unique(likely["token"], return_index=True)
            for reply, place, token, *_ in likely[np.sort(firsts)[:count]].tolist():
                chosen[reply, place, token] = Onset(replies[reply], place, token)
    return list(chosen.values())
