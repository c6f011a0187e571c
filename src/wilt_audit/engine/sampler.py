"""Draws one token for each of a batch of mixes."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .requests import Draw, Token

_BLOCK = 256


def sample(terms: Sequence[Tensor], draws: Sequence[Draw]) -> list[Token]:
    """`terms[k][i]` holds the log-probabilities of draw i's k-th term."""
    target, probs = terms[0], distribution(terms, draws)
    source = probs
    if any(plain := [draw.request.draw_from_target for draw in draws]):
        source = target.exp().where(torch.tensor(plain, device=probs.device)[:, None], probs)
    ids = _choose(source, draws)
    mixed = probs.gather(1, ids).clamp_(min=1e-38).log_()
    picked = torch.cat([target.gather(1, ids), mixed], dim=1).tolist()
    return [
        Token(id, logprob, mix_logprob, _likeliest(row, draw.request.alternatives))
        for draw, row, (id,), (logprob, mix_logprob) in zip(
            draws, target, ids.tolist(), picked, strict=True
        )
    ]


def distribution(terms: Sequence[Tensor], draws: Sequence[Draw]) -> Tensor:
    target, requests = terms[0], [draw.request for draw in draws]
    weights = target.new_tensor(
        [[t.weight / (r.temperature or 1) for t in r.mix.terms] for r in requests]
    )
    scores = target * weights[:, :1]
    for k in range(1, len(terms)):
        scores.addcmul_(terms[k], weights[:, k : k + 1])
    for row, r in zip(scores, requests, strict=True):
        if r.mix.bias is not None:
            row.add_(torch.from_numpy(r.mix.bias).to(row.device), alpha=1 / (r.temperature or 1))
    if any(request.mix.floor for request in requests):
        floors = target.new_tensor([[r.mix.floor] for r in requests]).log()
        # The target's most likely token survives any floor.
        floors = floors.minimum(target.amax(1, keepdim=True))
        scores.masked_fill_(target < floors, -math.inf)
    for row, request in zip(scores, requests, strict=True):
        if request.top_k or request.top_p is not None or not request.temperature:
            _truncate(row, request.top_k if request.temperature else 1, request.top_p)
    return scores.softmax(1)


def _truncate(scores: Tensor, top_k: int | None, top_p: float | None) -> None:
    kept, ids = scores.topk(min(top_k or len(scores), len(scores)))
    if top_p is not None:
        kept[1:].masked_fill_(kept.softmax(0).cumsum(0)[:-1] >= top_p, -math.inf)
    scores.fill_(-math.inf).scatter_(0, ids, kept)


def _choose(probs: Tensor, draws: Sequence[Draw]) -> Tensor:
    """An exponential race among blocks of tokens, then one within the winning block.

    Unlike an inverted cumulative sum, a race is almost never changed by rounding, so the batch
    does not show in the text. Two small races need far less noise than one over all tokens.
    """
    if spare := -probs.shape[1] % _BLOCK:
        probs = pad(probs, (0, spare))
    blocks = probs.view(len(draws), -1, _BLOCK)
    noise = [draw.random.standard_exponential(_BLOCK + blocks.shape[1]) for draw in draws]
    times = probs.new_tensor(np.stack(noise)).clamp_(min=1e-30)
    block = (blocks.sum(2) / times[:, _BLOCK:]).argmax(1)
    within = blocks[torch.arange(len(draws), device=probs.device), block] / times[:, :_BLOCK]
    return (block * _BLOCK + within.argmax(1))[:, None]


def _likeliest(logprobs: Tensor, count: int) -> tuple[tuple[int, float], ...]:
    if not count:
        return ()
    values, ids = logprobs.topk(min(count, len(logprobs)))
    return tuple(zip(ids.tolist(), values.tolist(), strict=True))
