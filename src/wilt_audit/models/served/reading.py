"""Reads named tokens' log-probabilities from a server, after any sampling settings."""

import asyncio
import math
from dataclasses import replace

import numpy as np

from ...core.mixes import Deployed, Floats, Read
from .client import Connection
from .stepwise import named_logprobs
from .traffic import Turns

# How many places of one read are asked for at once.
_AT_ONCE = 16


async def read(
    connection: Connection, turns: Turns, request: Read, likeliest: int, vocabulary: int
) -> Floats:
    """Answer a read. Its settings are applied by each place's `likeliest` tokens."""
    assert request.ids
    context, last = request.context, request.last
    tokens = [*context.tokens, request.ids[-1][0]]
    is_score = [list(ids) for ids in request.ids] == [[token] for token in tokens[-last:]]
    is_raw = request.deployed == Deployed()
    places = []
    if is_score or not is_raw:
        size = 0 if is_raw else likeliest
        places = await connection.likeliest_along(context.model, tokens, last, size)

    rows: list[list[float]] = []
    if is_score:
        rows = [[place[token]] for place, token in zip(places, tokens[-last:], strict=True)]
    while len(rows) < last:
        asking = []
        for place in range(len(rows), min(last, len(rows) + _AT_ONCE)):
            before = replace(context, tokens=tokens[: place - last])
            asking.append(named_logprobs(connection, turns, before, request.ids[place]))
        rows += await asyncio.gather(*asking)

    for place, listed in enumerate([] if is_raw else places):
        ids = request.ids[place]
        known = listed | dict(zip(ids, rows[place], strict=True))
        deployed = _as_deployed(known, request.deployed, likeliest, vocabulary)
        rows[place] = [deployed[token] for token in ids]
    return np.array(rows, np.float32)


def _as_deployed(
    known: dict[int, float], deployed: Deployed, likeliest: int, vocabulary: int
) -> dict[int, float]:
    """Apply sampling settings to the `known` log-probabilities, which have the `likeliest` few.

    The other tokens matter only to the total. They are taken to be as likely as the last of those
    few, which is exact if the settings cut them all. A named token that is not among the few is put
    last, so top-p may cut it wrongly.
    """
    ranked = sorted(known, key=known.__getitem__, reverse=True)
    last = known[ranked[:likeliest][-1]]
    others = max(0, 1 - sum(map(math.exp, known.values()))) / math.exp(last)
    # Ids past the vocabulary are padding, and never drawn.
    head, tail = (
        [each for each in part if each < vocabulary]
        for part in (ranked[:likeliest], ranked[likeliest:])
    )
    logprobs = np.array([*map(known.get, head), last, *map(known.get, tail)])
    counts = np.array([*[1] * len(head), others, *[1] * len(tail)])

    scores = np.exp((logprobs - logprobs[0]) / (deployed.temperature or 1))
    if top_k := deployed.top_k if deployed.temperature else 1:
        counts = np.diff(np.minimum(counts.cumsum(), top_k), prepend=0)
    masses = scores * counts
    if deployed.top_p is not None:
        masses[masses.cumsum() - masses >= deployed.top_p * masses.sum()] = 0
    masses[scores < (deployed.min_p or 0)] = 0
    with np.errstate(divide="ignore"):
        own = np.log(np.delete(masses, len(head)) / masses.sum())
    return dict(zip(head + tail, own.tolist(), strict=True))
