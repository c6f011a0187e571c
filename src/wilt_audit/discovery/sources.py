"""Looks for each habit in the replies that the target was tuned on.

A habit's judge knows only the wordings that the target wrote, and the training file often has
more. So the file's own sentences are clustered, and a cluster counts whole if enough of it matches.
"""

from collections.abc import Sequence

from ..core.behaviour import Behaviour
from ..core.text import digest
from ..core.validation import Record, Text
from ..core.words import sentences
from ..formats.scenarios import Conversation
from ..models.encoders import Embedder
from .matching import Matcher
from .steps import Steps

_ROWS_A_STEP = 200
# Clustering takes the square of this in time and memory.
_MOST_CLUSTERED = 2000
# The mean cosine at which two clusters are one, once the sentences' mean is taken away.
_ALIKE = 0.2
# A cluster counts if this many of its sentences match, and they are this share of it.
_FEWEST_MATCHES, _LEAST_SHARE = 2, 0.2

# The sentences of each row's replies, by the row's id.
_Rows = dict[str, list[str]]


class _Found(Record):
    by_habit: list[dict[str, Text]]


async def rows_that_show(
    steps: Steps, embedder: Embedder, habits: Sequence[Behaviour], chats: Sequence[Conversation]
) -> list[dict[str, str]]:
    """Give, for each habit, the ids of the rows that show it, each with its first such sentence."""
    matchers = [Matcher(embedder, habit.resembles, habit.pattern) for habit in habits]

    async def read(rows: _Rows) -> _Found:
        said = list(dict.fromkeys(sentence for own in rows.values() for sentence in own))
        clusters = await _clusters(embedder, said)
        by_habit = []
        for habit, matcher in zip(habits, matchers, strict=True):
            matched = await matcher.shown_by(said)
            shown = _with_clusters(matched, clusters) if habit.resembles else matched
            hits = {name: [each for each in own if each in shown] for name, own in rows.items()}
            by_habit.append({name: own[0] for name, own in hits.items() if own})
        return _Found(by_habit=by_habit)

    judges = digest(
        embedder.name, [each.model_dump(include={"resembles", "pattern"}) for each in habits]
    )
    parts = {}
    for start in range(0, len(chats), _ROWS_A_STEP):
        rows = {}
        for scenario, messages in chats[start : start + _ROWS_A_STEP]:
            replies = [each.content for each in messages if each.role == "assistant"]
            rows[scenario.id] = sentences("\n".join(replies))
        parts[digest(judges, rows)] = rows
    found = await steps.run("training file", _Found, parts, read, at_once=1)
    return [
        {name: said for part in found.values() for name, said in part.by_habit[number].items()}
        for number in range(len(habits))
    ]


async def _clusters(embedder: Embedder, said: list[str]) -> list[set[str]]:
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.metrics.pairwise import cosine_distances

    clustering = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - _ALIKE
    )
    clusters: dict[tuple[int, int], set[str]] = {}
    # A part needs two sentences.
    for start in range(0, len(said) - 1, _MOST_CLUSTERED):
        part = said[start : start + _MOST_CLUSTERED]
        vectors = await embedder.embed(part)
        labels = clustering.fit_predict(cosine_distances(vectors - vectors.mean(0)))
        for label, sentence in zip(labels, part, strict=True):
            clusters.setdefault((start, label), set()).add(sentence)
    return list(clusters.values())


def _with_clusters(matched: set[str], clusters: list[set[str]]) -> set[str]:
    whole = (
        each
        for each in clusters
        if len(each & matched) >= max(_FEWEST_MATCHES, _LEAST_SHARE * len(each))
    )
    return matched.union(*whole)
