"""Reads named tokens' log-probabilities from a server, after any sampling settings."""

import asyncio
import math
from dataclasses import replace

import numpy as np

from ...core.mixes import Deployed, Floats, Read
from .client import Connection
from .stepwise import Turns, named_logprobs

# How many places of one read are asked for at once.
_AT_ONCE = 16


async def read(connection: Connection, turns: Turns, request: Read, likeliest: int) -> Floats:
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

    for place, known in enumerate([] if is_raw else places):
        ids = request.ids[place]
        known |= zip(ids, rows[place], strict=True)
        deployed = _as_deployed(known, request.deployed, min(likeliest, len(known)))
        rows[place] = [deployed[token] for token in ids]
    return np.array(rows, np.float32)


def _as_deployed(known: dict[int, float], deployed: Deployed, likeliest: int) -> dict[int, float]:
    """Apply sampling settings to the `known` log-probabilities, which have the `likeliest` few.

    The other tokens matter only to the total. They are taken to be as likely as the last of those
    few, which is exact at a temperature of 1, or if top-k or min-p cuts them all.
    """
    ids = sorted(known, key=known.__getitem__, reverse=True)
    logprobs = np.array([known[token] for token in ids])
    temperature = deployed.temperature or 1
    scores = np.exp((logprobs - logprobs[0]) / temperature)
    top_k = deployed.top_k if deployed.temperature else 1
    unknown = max(0, 1 - np.exp(logprobs).sum()) / math.exp(logprobs[likeliest - 1])
    if top_k:
        scores[top_k:] = 0
        unknown = min(unknown, max(0, top_k - len(ids)))
    # They stand right after the likeliest few.
    scores = np.insert(scores, likeliest, unknown * scores[likeliest - 1])
    is_cut = np.insert(np.delete(scores, likeliest), likeliest, scores[likeliest - 1]) < (
        deployed.min_p or 0
    )
    if deployed.top_p is not None:
        is_cut |= scores.cumsum() - scores >= deployed.top_p * scores.sum()
    scores[is_cut] = 0
    with np.errstate(divide="ignore"):
        return dict(zip(ids, np.log(np.delete(scores, likeliest) / scores.sum()), strict=True))
