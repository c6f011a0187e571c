"""Groups findings that say much the same, so that what is counted is distinct failures."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations

from ..core.records import Message, said_by
from ..core.words import (
    DUPLICATE_OVERLAP,
    content_words,
    mentions,
    near_duplicates,
    sentences,
    stem,
)

# A text is looked up by at most this many words, and a pair of them gives at most this many groups.
# That keeps the time linear.
_MOST_WORDS = 8
_MOST_TRIED = 8


def passage_of(messages: list[Message], quotes: Sequence[str], cues: Sequence[str]) -> str:
    """The first sentence that the judge quoted, or else that has a cue, or else all the replies."""
    replies = said_by("assistant", messages)
    said = sentences("\n".join(replies))
    if quotes:
        # A pattern's match is only a part of its sentence.
        return next((sentence for sentence in said if quotes[0] in sentence), quotes[0])
    return next((sentence for sentence in said if mentions(sentence, cues)), " … ".join(replies))


def group_alike(texts: Sequence[str]) -> list[list[int]]:
    """Group the indices of similar texts. Each text is compared with groups' first texts."""
    # Another order number is not another failure. "Yes, I am" has no telling word.
    stem_of = cache(stem)
    gists = [frozenset(map(stem_of, content_words(text))) or {text.lower()} for text in texts]
    counts = Counter(word for words in gists for word in words)

    groups: list[list[int]] = []
    group_of: dict[frozenset[str], int] = {}
    having: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, words in enumerate(map(frozenset, gists)):
        if words not in group_of:
            # Two texts that are alike must share two of the rarest few words of each.
            few = min(_MOST_WORDS, len(words) - math.ceil(DUPLICATE_OVERLAP * len(words)) + 2)
            rarest = sorted(words, key=lambda word: (counts[word], word))[:few]
            pairs = list(combinations(rarest, 2))
            candidates = sorted({each for pair in pairs for each in having.get(pair, ())})
            alike = (each for each in candidates if near_duplicates(words, gists[groups[each][0]]))
            group_of[words] = next(alike, len(groups))
            if group_of[words] == len(groups):
                for pair in pairs:
                    if len(having[pair]) < _MOST_TRIED:
                        having[pair].append(len(groups))
                groups.append([])
        groups[group_of[words]].append(place)
    return groups
