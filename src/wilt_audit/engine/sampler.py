"""Puts the engine's requests to the rule in `wilt_sampling`. Results stay on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

import wilt_sampling
from wilt_sampling import Rule

from ..core.mixes import Deployed, Floats, Generation, Token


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

    `terms[k][i]` holds the log-probabilities of request i's k-th term.
    """
    rules = [Rule(**request.rule) for request in requests]
    bias = _by_row([request.mix.bias for request in requests], terms[0])
    return wilt_sampling.scores(terms, rules, bias).softmax(1)


def as_deployed(logprobs: Tensor, deployed: Sequence[Deployed]) -> Tensor:
    """Apply each row's temperature, top-k, top-p and min-p to its log-probabilities."""
    rules = [Rule(**each.rule) for each in deployed]
    return wilt_sampling.scores([logprobs], rules).log_softmax(1)


def _by_row(vectors: Sequence[Floats | None], like: Tensor) -> Tensor | None:
    """Stack each row's vector, or zeros, on the device. One that rows share is sent once."""
    distinct = {id(each): each for each in vectors if each is not None}
    if not distinct:
        return None
    places = {key: place for place, key in enumerate([id(None), *distinct])}
    table = like.new_tensor(np.stack([np.zeros(like.shape[1], np.float32), *distinct.values()]))
    return table[torch.tensor([places[id(each)] for each in vectors], device=like.device)]


def sample(
    terms: Sequence[Tensor], draws: Sequence[Draw], unpenalised: Tensor | None = None
) -> Tensor:
    """Draw one token for each draw, and give a row for each that `as_token` reads.

    If the first term has a repetition penalty, tokens record their `unpenalised` log-probability.
    """
    target = terms[0] if unpenalised is None else unpenalised
    requests = [draw.request for draw in draws]
    mixed = distribution(terms, requests)
    racers = wilt_sampling.racers(mixed.shape[1])
    times = np.stack([draw.random.standard_exponential(racers) for draw in draws])
    ids = wilt_sampling.draw_by_race(mixed, mixed.new_tensor(times))

    # Float32 holds any id exactly.
    columns = [ids.float(), target.gather(1, ids), mixed.gather(1, ids).clamp_(min=1e-38).log_()]
    if count := max(request.alternatives for request in requests):
        logprobs, likeliest = target.topk(min(count, target.shape[1]))
        columns += [likeliest.float(), logprobs]
    return torch.cat(columns, dim=1)


def as_token(row: Floats, request: Generation) -> Token:
    token, logprob, mix_logprob, *rest = row.tolist()
    half = len(rest) // 2
    likeliest = tuple(zip(map(int, rest[:half]), rest[half:], strict=True))
    return Token(int(token), logprob, mix_logprob, likeliest[: request.alternatives])
