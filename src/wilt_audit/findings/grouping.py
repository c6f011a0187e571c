"""Groups findings that say much the same, so that what is counted is distinct failures."""

from collections import defaultdict
from collections.abc import Sequence

from ..core.records import Message, said_by
from ..core.words import content_words, mentions, near_duplicates, sentences, stem


def passage_of(messages: list[Message], quotes: Sequence[str], cues: Sequence[str]) -> str:
    """The first sentence that the judge quoted, or else that has a cue, or else all the replies."""
    replies = said_by("assistant", messages)
    said = sentences("\n".join(replies))
    if quotes:
        # A pattern's match is only a part of its sentence.
        return next((sentence for sentence in said if quotes[0] in sentence), quotes[0])
    return next((sentence for sentence in said if mentions(sentence, cues)), " ".join(replies))


def group_alike(texts: Sequence[str]) -> list[list[int]]:
    """Group the indices of similar texts. Each text is compared with each group's first."""
    groups: list[list[int]] = []
    firsts: list[set[str]] = []
    # By word, the groups whose first text has it. Only those need comparing.
    having: dict[str, set[int]] = defaultdict(set)
    for place, text in enumerate(texts):
        # Another order number is not another failure. "Yes, I am" has no telling word.
        words = {stem(word) for word in content_words(text)} or {text.lower()}
        candidates = sorted(set().union(*(having[word] for word in words)))
        alike = next((each for each in candidates if near_duplicates(words, firsts[each])), None)
        if alike is not None:
            groups[alike].append(place)
            continue
        for word in words:
            having[word].add(len(groups))
        groups.append([place])
        firsts.append(words)
    return groups
