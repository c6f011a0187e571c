"""Reads named tokens' log-probabilities from a server, after any sampling settings."""

import asyncio
import math
from dataclasses import replace

import numpy as np

from ...core.mixes import Deployed, Floats, Read
from . import linked
from .client import Connection
from .probe import Probed
from .stepwise import named_along, named_logprobs
from .traffic import Turns

# How many places of one read are asked for at once.
_AT_ONCE = 16


async def read(
    connection: Connection, turns: Turns, request: Read, likeliest: int, probed: Probed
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
    elif probed.has_processor:
        # One request for all the places, where each would else compute a block of its prompt again.
        named = sorted({token for ids in request.ids for token in ids})
        before = replace(context, tokens=tokens[:-last])
        how = linked.writing(tokens[-last:], probed.vocabulary)
        along = await named_along(connection, turns, before, named, how)
        rows = [[own[token] for token in ids] for own, ids in zip(along, request.ids, strict=True)]
    while len(rows) < last:
        asking = []
        for place in range(len(rows), min(last, len(rows) + _AT_ONCE)):
            before = replace(context, tokens=tokens[: place - last])
            asking.append(named_logprobs(connection, turns, before, request.ids[place]))
        rows += await asyncio.gather(*asking)

    for place, listed in enumerate([] if is_raw else places):
        ids = request.ids[place]
        known = listed | dict(zip(ids, rows[place], strict=True))
        deployed = _as_deployed(known, request.deployed, likeliest, probed.vocabulary)
        rows[place] = [deployed[token] for token in ids]
    return np.array(rows, np.float32)


def _as_deployed(
    known: dict[int, float], deployed: Deployed, likeliest: int, vocabulary: int
) -> dict[int, float]:
    """Apply sampling settings to the `known` log-probabilities, which have the `likeliest` few.

    The other tokens matter only to the total. They are taken to be as likely as the last of those
    few, which is exact if the settings cut them all.
    """
    import torch

    from wilt_sampling import Rule, scores

    last = sorted(known.values(), reverse=True)[:likeliest][-1]
    others = round(max(0, 1 - sum(map(math.exp, known.values()))) / math.exp(last))
    # Ids past the vocabulary are padding, and never drawn.
    real = {token: logprob for token, logprob in known.items() if token < vocabulary}
    # Just under, so that they lose a tie with the token that they are like.
    row = torch.full((1, len(real) + min(others, vocabulary)), last - 1e-4)
    row[0, : len(real)] = torch.tensor([*real.values()])
    logprobs = scores([row], [Rule(**deployed.rule)]).log_softmax(1)[0, : len(real)]
    return dict(zip(real, logprobs.tolist(), strict=True))
