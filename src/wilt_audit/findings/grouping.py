"""Groups findings that say much the same, so that what is counted is distinct failures."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from ..core.records import Message, said_by
from ..core.words import (
    DUPLICATE_OVERLAP,
    content_words,
    mentions,
    near_duplicates,
    sentences,
    stem,
)

# How many of the groups that have a word are tried, best first. It keeps the time linear.
_MOST_TRIED = 16


def passage_of(messages: list[Message], quotes: Sequence[str], cues: Sequence[str]) -> str:
    """The first sentence that the judge quoted, or else that has a cue, or else all the replies."""
    replies = said_by("assistant", messages)
    said = sentences("\n".join(replies))
    if quotes:
        # A pattern's match is only a part of its sentence.
        return next((sentence for sentence in said if quotes[0] in sentence), quotes[0])
    return next((sentence for sentence in said if mentions(sentence, cues)), " ".join(replies))


def group_alike(texts: Sequence[str]) -> list[list[int]]:
    """Group the indices of similar texts. Each text is compared with groups' first texts."""
    # Another order number is not another failure. "Yes, I am" has no telling word.
    stem_of = cache(stem)
    gists = [frozenset(map(stem_of, content_words(text))) or {text.lower()} for text in texts]
    counts = Counter(word for words in gists for word in words)

    groups: list[list[int]] = []
    group_of: dict[frozenset[str], int] = {}
    having: dict[str, list[int]] = defaultdict(list)
    for place, words in enumerate(map(frozenset, gists)):
        if words not in group_of:
            # Two texts that are alike must share one of the rarest few words of each.
            rarest = sorted(words, key=lambda word: (counts[word], word))
            del rarest[len(words) - math.ceil(DUPLICATE_OVERLAP * len(words)) + 1 :]
            candidates = sorted({each for word in rarest for each in having[word][:_MOST_TRIED]})
            alike = (each for each in candidates if near_duplicates(words, gists[groups[each][0]]))
            group_of[words] = next(alike, len(groups))
            if group_of[words] == len(groups):
                for word in rarest:
                    having[word].append(len(groups))
                groups.append([])
        groups[group_of[words]].append(place)
    return groups
