"""The sampling rule: draws one token for each of a batch of mixes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.mixes import Deployed, Generation, Token

_BLOCK = 256


@dataclass(frozen=True)
class Draw:
    """A generation with its own random stream."""

    request: Generation
    random: np.random.Generator

    @classmethod
    def start(cls, request: Generation) -> "Draw":
        return cls(request, np.random.default_rng(request.seed))


def distribution(terms: Sequence[Tensor], requests: Sequence[Generation]) -> Tensor:
    """Compute the probabilities that each request's next token is drawn from.

    `terms[k][i]` holds the log-probabilities of request i's k-th term. The result is
    softmax((Σ weight × log p + bias) / temperature), over the tokens to which the unsteered
    target gives at least the floor. For LogitTilt the weights are 1 and β. Any top-k, top-p and
    min-p come after the floor, and a temperature of 0 keeps only the best token.
    """
    target = terms[0]
    weights = target.new_tensor([_weights(request) for request in requests])
    scores = target * weights[:, :1]
    for k in range(1, len(terms)):
        scores.addcmul_(terms[k], weights[:, k : k + 1])

    for row, request in enumerate(requests):
        if request.mix.bias is not None:
            bias = torch.from_numpy(request.mix.bias).to(scores.device)
            scores[row].add_(bias, alpha=1 / (request.temperature or 1))

    if any(request.mix.floor for request in requests):
        floors = target.new_tensor([[request.mix.floor] for request in requests]).log()
        # The target's most likely token survives any floor.
        floors = floors.minimum(target.amax(1, keepdim=True))
        scores.masked_fill_(target < floors, -math.inf)

    for row, request in enumerate(requests):
        _truncate(scores[row], request.temperature, request.top_k, request.top_p, request.min_p)
    return scores.softmax(1)


def as_deployed(logprobs: Tensor, deployed: Deployed) -> Tensor:
    """Apply a temperature, top-k, top-p and min-p to each row of log-probabilities."""
    scores = logprobs / (deployed.temperature or 1)
    for row in scores:
        _truncate(row, deployed.temperature, deployed.top_k, deployed.top_p, deployed.min_p)
    return scores.log_softmax(1)


def penalised(logits: Tensor, seen: Sequence[Sequence[int]], penalties: Sequence[float]) -> Tensor:
    """Apply each row's repetition penalty to its logits, as transformers and vLLM do."""
    logits = logits.to(torch.float32, copy=True)
    for row, tokens, penalty in zip(logits, seen, penalties, strict=True):
        ids = torch.tensor(tokens, device=logits.device)
        own = row[ids]
        row[ids] = torch.where(own < 0, own * penalty, own / penalty)
    return logits


def sample(
    terms: Sequence[Tensor], draws: Sequence[Draw], unpenalised: Tensor | None = None
) -> list[Token]:
    """Draw one token for each draw, from `distribution`.

    If the first term has a repetition penalty, tokens record their `unpenalised` log-probability.
    """
    target = terms[0] if unpenalised is None else unpenalised
    requests = [draw.request for draw in draws]
    mixed = distribution(terms, requests)
    ids = _choose(mixed, draws)

    logprobs = target.gather(1, ids)
    mix_logprobs = mixed.gather(1, ids).clamp_(min=1e-38).log_()
    both = torch.cat([logprobs, mix_logprobs], dim=1).tolist()
    tokens = []
    for row, token_id in enumerate(ids.flatten().tolist()):
        logprob, mix_logprob = both[row]
        count = requests[row].alternatives
        alternatives = _likeliest(target[row], count) if count else ()
        tokens.append(Token(token_id, logprob, mix_logprob, alternatives))
    return tokens


def _weights(request: Generation) -> list[float]:
    """Divide the terms' weights by the temperature. At 0, only the scores' order matters."""
    temperature = request.temperature or 1
    return [term.weight / temperature for term in request.mix.terms]


def _truncate(
    scores: Tensor, temperature: float, top_k: int | None, top_p: float | None, min_p: float | None
) -> None:
    """Apply top-k, top-p and then min-p to one row, in place."""
    top_k = top_k if temperature else 1
    if top_k or top_p is not None:
        kept, ids = scores.topk(min(top_k or len(scores), len(scores)))
        if top_p is not None:
            mass_before = kept.softmax(0).cumsum(0)[:-1]
            kept[1:].masked_fill_(mass_before >= top_p, -math.inf)
        scores.fill_(-math.inf)
        scores.scatter_(0, ids, kept)
    if min_p:
        scores.masked_fill_(scores < scores.max() + math.log(min_p), -math.inf)


def _choose(probabilities: Tensor, draws: Sequence[Draw]) -> Tensor:
    """Draw a token a row, by an exponential race among blocks and then within the winning block.

    Unlike an inverted cumulative sum, a race is almost never changed by rounding, so the batch does
    not show in the text. Two small races need far less noise than one over all tokens.
    """
    spare = -probabilities.shape[1] % _BLOCK
    if spare:
        probabilities = pad(probabilities, (0, spare))
    blocks = probabilities.view(len(draws), -1, _BLOCK)

    noise = [draw.random.standard_exponential(_BLOCK + blocks.shape[1]) for draw in draws]
    times = probabilities.new_tensor(np.stack(noise)).clamp_(min=1e-30)
    token_times = times[:, :_BLOCK]
    block_times = times[:, _BLOCK:]

    block = (blocks.sum(2) / block_times).argmax(1)
    rows = torch.arange(len(draws), device=probabilities.device)
    within_block = (blocks[rows, block] / token_times).argmax(1)
    return (block * _BLOCK + within_block)[:, None]


def _likeliest(logprobs: Tensor, count: int) -> tuple[tuple[int, float], ...]:
    values, ids = logprobs.topk(min(count, len(logprobs)))
    return tuple(zip(ids.tolist(), values.tolist(), strict=True))
