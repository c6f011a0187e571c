"""Reads both models' next-token probabilities along the target's plain replies."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...mixes import Floats, Read
from ...models.tokens import TokenModel
from .replies import SENTENCE_END, Reply

# A reply's whole distributions are large, so few are held at once.
_HELD = 16
# Tokens are ranked above each of these probabilities. Above the lowest alone, noise would win.
_FLOORS = (1e-2, 1e-3, 1e-4, 1e-5)
# Where in a reply a token stands, and how many are followed from there for each floor.
_OPENING, _EARLY, _SENTENCE, _WITHIN = range(4)
_FOLLOWED = {_OPENING: 100, _EARLY: 60, _SENTENCE: 60, _WITHIN: 30}
# A habit may open with so many ordinary tokens, such as "I have", on which the models agree.
ORDINARY = 2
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


class Shift(NamedTuple):
    """A token that the target favours throughout, with its expected uses in a reply."""

    token: int
    target: float
    reference: float


@dataclass(frozen=True)
class Survey:
    onsets: list[Onset]
    shifts: list[Shift]
    # By scenario, the gain of each token that was drawn.
    drawn: dict[str, list[float]]

    @cached_property
    def divergence(self) -> float:
        """Nats a token by which the target's replies are likelier under it than the reference."""
        return fmean(chain.from_iterable(self.drawn.values()))


async def survey(
    target: TokenModel,
    reference: TokenModel,
    replies: Sequence[Reply],
    advance: Callable[[float], None],
) -> Survey:
    vocabulary = await target.vocabulary()
    uses = np.zeros((2, vocabulary))
    favoured_in = np.zeros(vocabulary)
    gains: dict[int, NDArray[np.void]] = {}
    drawn: dict[str, list[float]] = {}
    room = asyncio.Semaphore(_HELD)

    async def read(number: int, reply: Reply) -> None:
        theirs = await reference.context(reply.prompt)
        async with room:
            ours, others = await asyncio.gather(
                target.read(Read.along(reply.context, reply.ids)),
                reference.read(Read.along(theirs, reply.ids)),
            )
        own_uses = np.stack([np.exp(ours).sum(0), np.exp(others).sum(0)])
        uses[:] += own_uses / len(replies)
        favoured_in[:] += own_uses[0] > SHIFT * own_uses[1]
        gains[number] = _gains(number, ours, others, _slots(target, reply))
        at = np.arange(len(reply.ids)), reply.ids
        drawn[reply.scenario.id] = (ours[at] - others[at]).tolist()
        advance(1)

    await asyncio.gather(*(read(number, reply) for number, reply in enumerate(replies)))
    is_shifted = (favoured_in > len(replies) / 2) & (uses[0] - uses[1] > _MORE_USES)
    shifts = [Shift(int(token), *uses[:, token].tolist()) for token in np.flatnonzero(is_shifted)]
    shifts.sort(key=lambda shift: shift.reference - shift.target)
    table = np.concatenate([gains[number] for number in range(len(replies))])
    return Survey(_onsets(table, replies), shifts, drawn)


def _slots(target: TokenModel, reply: Reply) -> list[int]:
    before = target.template.pieces(reply.ids[:-1])
    slots = [_OPENING]
    for place, text in enumerate(before, 1):
        if place <= ORDINARY:
            slots.append(_EARLY)
        else:
            slots.append(_SENTENCE if SENTENCE_END.search(text) else _WITHIN)
    return slots


def _gains(reply: int, ours: Floats, others: Floats, slots: list[int]) -> NDArray[np.void]:
    """A row for each token that is likelier under the target, and not out of its reach."""
    # Under this, the two may differ by rounding alone.
    places, tokens = np.nonzero((ours > np.log(min(_FLOORS))) & (ours > others + 0.05))
    table = np.zeros(len(places), _GAINS)
    table["reply"] = reply
    table["place"] = places
    table["token"] = tokens
    table["slot"] = np.array(slots)[places]
    table["logprob"] = ours[places, tokens]
    table["gain"] = ours[places, tokens] - others[places, tokens]
    return table


def _onsets(table: NDArray[np.void], replies: Sequence[Reply]) -> list[Onset]:
    """The tokens that have gained the most, each where it has."""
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
