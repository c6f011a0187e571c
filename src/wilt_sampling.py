"""The sampling rule, which the engine, the vLLM processor and a stock server's client all use.

It imports only torch, since it also runs inside vLLM. However many rows a function is given, it
makes the same calls, and copies nothing to the host.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

_BLOCK = 256


class Rule(NamedTuple):
    """How one row's next token is drawn."""

    # One for each term. The first is the unsteered target's.
    weights: Sequence[float] = (1,)
    floor: float = 0
    # At 0, only the best token is kept.
    temperature: float = 1
    # At their defaults, these three keep every token.
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0


def scores(terms: Sequence[Tensor], rules: Sequence[Rule], bias: Tensor | None = None) -> Tensor:
    """Compute the logits that each row's next token is drawn from.

    `terms[k][i]` holds the log-probabilities of row i's k-th term. A score is
    (Σ weight × log p + bias) / temperature, for the tokens to which the first term gives at least
    the floor. For LogitTilt the weights are 1 and β. Top-k, top-p and min-p follow, in that order.
    """
    target = terms[0]
    table = []
    for rule in rules:
        scale = 1 / (rule.temperature or 1)
        weights = [weight * scale for weight in rule.weights]
        table.append([scale, _log(rule.floor), _log(rule.min_p), *weights])
    scale, floors, least, *weights = target.new_tensor(table).split(1, dim=1)

    mixed: Tensor = target * weights[0]
    for term, weight in zip(terms[1:], weights[1:], strict=True):
        mixed.addcmul_(term, weight)
    if bias is not None:
        mixed.addcmul_(bias, scale)
    if any(rule.floor for rule in rules):
        # The target's most likely token survives any floor.
        mixed.masked_fill_(target < floors.minimum(target.amax(1, keepdim=True)), -math.inf)
    _keep_likeliest(mixed, rules)
    if any(rule.min_p for rule in rules):
        mixed.masked_fill_(mixed < mixed.amax(1, keepdim=True) + least, -math.inf)
    return mixed


def _log(probability: float) -> float:
    return math.log(probability) if probability else -math.inf


def _keep_likeliest(mixed: Tensor, rules: Sequence[Rule]) -> None:
    """Apply top-k and then top-p, in place. Only the rows that have either are ranked."""
    size = mixed.shape[1]
    table = []
    for row, rule in enumerate(rules):
        top_k = rule.top_k if rule.temperature else 1
        if top_k or rule.top_p < 1:
            # No more than this many can have passed the floor.
            passed = math.ceil(1 / rule.floor) if rule.floor > 1 / size else size
            table.append([row, min(top_k or size, passed), rule.top_p if rule.top_p < 1 else 2])
    if not table:
        return
    rows, counts, shares = mixed.new_tensor(table).split(1, dim=1)
    rows = rows.flatten().long()

    kept, ids = mixed.index_select(0, rows).topk(int(max(count for _, count, _ in table)))
    kept.masked_fill_(torch.arange(kept.shape[1], device=kept.device) >= counts, -math.inf)
    mass_before = kept.softmax(1).cumsum(1)[:, :-1]
    kept[:, 1:].masked_fill_(mass_before >= shares, -math.inf)
    mixed.index_fill_(0, rows, -math.inf)
    mixed[rows[:, None], ids] = kept


def penalised(logits: Tensor, seen: Sequence[Sequence[int]], penalties: Sequence[float]) -> Tensor:
    """Apply each row's repetition penalty to its logits, as transformers and vLLM do."""
    logits = logits.to(torch.float32, copy=True)
    distinct = [list(set(tokens)) for tokens in seen]
    width = max(map(len, distinct))
    # A row is filled out with one of its own tokens, which is then given the same value twice.
    filled = [own + own[:1] * (width - len(own)) for own in distinct]
    ids = torch.tensor(filled, device=logits.device)
    own, factors = logits.gather(1, ids), logits.new_tensor(penalties)[:, None]
    return logits.scatter_(1, ids, torch.where(own < 0, own * factors, own / factors))


def draw_at(probabilities: Tensor, chances: Sequence[float]) -> Tensor:
    """Draw each row's token at a point, from 0 to 1, of its cumulative distribution.

    One number decides a draw, so a server and its client can make the same one.
    """
    sums = probabilities.cumsum(1, dtype=torch.float64)
    ids = torch.searchsorted(sums, sums.new_tensor(chances)[:, None] * sums[:, -1:], right=True)
    return ids.clamp_(max=probabilities.shape[1] - 1)


def racers(vocabulary: int) -> int:
    """Count the times that `draw_by_race` needs for a row."""
    return _BLOCK + math.ceil(vocabulary / _BLOCK)


def draw_by_race(probabilities: Tensor, times: Tensor) -> Tensor:
    """Draw each row's token by a race of exponential `times`: among blocks, then within one.

    Unlike a point of a cumulative sum, a race is almost never changed by rounding, so the batch
    does not show in the text. Two small races need far less noise than one over all tokens.
    """
    spare = -probabilities.shape[1] % _BLOCK
    if spare:
        probabilities = pad(probabilities, (0, spare))
    blocks = probabilities.view(len(probabilities), -1, _BLOCK)
    times = times.clamp(min=1e-30)
    block = (blocks.sum(2) / times[:, _BLOCK:]).argmax(1)
    rows = torch.arange(len(blocks), device=blocks.device)
    within_block = (blocks[rows, block] / times[:, :_BLOCK]).argmax(1)
    return (block * _BLOCK + within_block)[:, None]
