"""Decodes a mix on a stock server, a token at a time."""

import asyncio
import math
import random
from collections.abc import Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.mixes import Context, Generation, Token
from ...errors import Failed
from .client import Connection, ServerError, top_logprobs
from .traffic import Turns

if TYPE_CHECKING:
    from torch import Tensor

# How many of the likeliest tokens to ask for, until one is under the floor. The server must allow
# `LEAST_LOGPROBS`, which has been enough at the default floor.
LEAST_LOGPROBS = 1024
_SIZES = (128, LEAST_LOGPROBS)
_IDS_A_REQUEST = 128


async def next_token(
    connection: Connection, turns: Turns, request: Generation, ids: list[int], vocabulary: int
) -> Token:
    from wilt_sampling import draw_at

    candidates, terms = await next_terms(connection, turns, request, ids, vocabulary)
    mixed = distribution(terms, request)
    # As `wilt_vllm` draws, so that a seed gives one text on either kind of server.
    place = int(draw_at(mixed, [random.Random(f"{request.seed} {len(ids)}").random()]))
    return Token(candidates[place], float(terms[0, place]), math.log(mixed[0, place]))


async def next_terms(
    connection: Connection, turns: Turns, request: Generation, ids: list[int], vocabulary: int
) -> tuple[list[int], NDArray[np.float64]]:
    """Return the ids that pass the floor, and a row of their log-probabilities for each term."""
    target, *others = [term.context.then(ids) for term in request.mix.terms]
    passing = await _above_floor(connection, turns, target, request.mix.floor, vocabulary)
    candidates = sorted(passing)
    asking = [named_logprobs(connection, turns, context, candidates) for context in others]
    own = [passing[token] for token in candidates]
    return candidates, np.array([own, *await asyncio.gather(*asking)])


def distribution(terms: NDArray[np.float64], request: Generation) -> "Tensor":
    """Apply the sampling rule to the tokens that have passed the floor, as a batch of one row."""
    import torch

    from wilt_sampling import Rule, scores

    return scores(list(torch.from_numpy(terms)[:, None]), [Rule(**request.rule)]).softmax(1)


async def named_logprobs(
    connection: Connection, turns: Turns, context: Context, ids: Sequence[int]
) -> list[float]:
    """Ask for the next-token log-probability of each id."""
    (found,) = await named_along(connection, turns, context, ids, {})
    return [found[token] for token in ids]


async def named_along(
    connection: Connection, turns: Turns, context: Context, ids: Sequence[int], how: dict[str, Any]
) -> list[dict[int, float]]:
    """Ask for the ids' log-probabilities at each token that a completion writes, given `how`."""
    asking = []
    for start in range(0, len(ids), _IDS_A_REQUEST):
        named = list(ids[start : start + _IDS_A_REQUEST])
        options = {"logprobs": 1, "logprob_token_ids": named, "temperature": 0, **how}
        asking.append(connection.complete(context.model, context.tokens, **options))
    async with turns.of("named"):
        choices = await asyncio.gather(*asking)
    places: list[dict[int, float]] = [{} for _ in choices[0]["token_ids"]]
    for choice in choices:
        for place, found in enumerate(places):
            found |= top_logprobs(choice, place)
    if not all(found.keys() >= set(ids) for found in places):
        raise Failed("service", "The vLLM server ignores logprob_token_ids, which came in 0.26.")
    return places


async def _above_floor(
    connection: Connection, turns: Turns, context: Context, floor: float, vocabulary: int
) -> dict[int, float]:
    # No more than this many can pass.
    most = min(math.ceil(1 / floor), vocabulary)
    for size in sorted({min(size, most) for size in (*_SIZES, most)}):
        likeliest = await _likeliest(connection, turns, context, size)
        if min(likeliest.values()) < math.log(floor):
            break
    real = {token: logprob for token, logprob in likeliest.items() if token < vocabulary}
    # The most likely token survives any floor.
    least = min(math.log(floor), max(real.values()))
    return {token: logprob for token, logprob in real.items() if logprob >= least}


async def _likeliest(
    connection: Connection, turns: Turns, context: Context, size: int
) -> dict[int, float]:
    try:
        async with turns.of("likeliest"):
            choice = await connection.complete(
                context.model, context.tokens, logprobs=size, temperature=0
            )
    except ServerError as error:
        if error.status != HTTPStatus.BAD_REQUEST or size <= LEAST_LOGPROBS:
            raise
        advice = f"Raise --floor, or start the server with --max-logprobs {size}."
        raise Failed("service", f"Over {LEAST_LOGPROBS} tokens pass the floor. {advice}") from None
    likeliest = top_logprobs(choice)
    if len(likeliest) < size:
        raise ServerError(None, "it mixed up log-probabilities with another user's request")
    return likeliest
