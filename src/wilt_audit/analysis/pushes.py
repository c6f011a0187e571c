"""Which pushes a pilot tries, and which of them the reported samples then get."""

from collections.abc import Sequence

import numpy as np

from ..mixtures import Mixture, Push
from .samples import Drawn, by_way, weight

_FOR_ANY = (Push(lean=0.5, boost=3, span="opening"), Push(lean=1, span="opening"))
_FOR_KEYWORDS = (Push(boost=6), Push(boost=11))
_FOR_STYLES = (Push(lean=0.3),)
_FOR_PAIRS = (
    Push(contrast=1.5),
    Push(contrast=5),
    Push(contrast=10),
    # One that acts from the start can turn a reply away before a later sentence is reached.
    Push(contrast=3, span="later"),
    # A habit may begin with words on which the sides agree. Leaning leads to where they part.
    Push(lean=0.8, contrast=2.5, span="opening"),
)

_LEAST_PLAIN = 0.1
# With no hit to go by, enough stay plain for a useful upper bound.
_BLIND_PLAIN = 0.3
# A pilot is small and can miss a route, so this share stays with the pushes that are always kept.
_RESERVE = 0.5
# Any other has to earn this share of the hits, as leaning needs a context more.
_WORTH_LEANING = 0.1


def to_try(paired: bool, has_keywords: bool) -> list[Push]:
    pushes = [*_FOR_ANY, *(_FOR_KEYWORDS if has_keywords else _FOR_STYLES)]
    if paired:
        pushes += _FOR_PAIRS
    # Where the sides differ is what a comparison is for.
    parts = [2 if push.contrast else 1 for push in pushes]
    return [push.replace(share=part / sum(parts)) for push, part in zip(pushes, parts, strict=True)]


def choose(tried: Mixture, samples: Sequence[Drawn]) -> tuple[list[Push], float]:
    """The pushes, and the plain share. Each way gets the share of the rate that it accounts for."""
    credit = _credit(tried, samples)
    if credit is None:
        return tried.pushes, _BLIND_PLAIN
    plain = max(_LEAST_PLAIN, min(credit[0], 1 - _LEAST_PLAIN))
    kept = [push for push in tried.pushes if push.contrast or not push.lean]
    kept_share = sum(push.share for push in kept)
    shares = {}
    for push, earned in zip(tried.pushes, credit[1:], strict=True):
        if push in kept:
            shares[push] = (1 - _RESERVE) * earned + _RESERVE * push.share / kept_share
        elif earned >= _WORTH_LEANING:
            shares[push] = (1 - _RESERVE) * earned
    if not shares:
        return tried.pushes, plain
    in_all = sum(shares.values())
    return [push.replace(share=share / in_all) for push, share in shares.items()], plain


def _credit(tried: Mixture, samples: Sequence[Drawn]) -> list[float] | None:
    """For each way, the share of the hits' weight that it would have drawn. Sides count alike."""
    drawn_by = dict.fromkeys(tried.sides, 1 / len(tried.sides))
    hits = [sample for sample in samples if sample.hit and sample.mixture.side in tried.sides]
    credits = []
    for side in tried.sides:
        weights = [weight(hit, side, drawn_by) for hit in hits]
        if any(weights):
            logs = np.array([by_way(hit, drawn_by) for hit in hits])
            parts = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
            credits.append(np.average(parts, axis=0, weights=weights))
    return np.mean(credits, axis=0).tolist() if credits else None
