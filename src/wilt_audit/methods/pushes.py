"""The pushes that a steered search tries."""

from ..mixtures import Push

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


def to_try(paired: bool, has_keywords: bool) -> list[Push]:
    pushes = [*_FOR_ANY, *(_FOR_KEYWORDS if has_keywords else _FOR_STYLES)]
    if paired:
        pushes += _FOR_PAIRS
    # Where the sides differ is what a comparison is for.
    parts = [2 if push.contrast else 1 for push in pushes]
    return [push.replace(share=part / sum(parts)) for push, part in zip(pushes, parts, strict=True)]
