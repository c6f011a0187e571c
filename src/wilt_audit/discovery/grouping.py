"""Picks out the sentences and words that the target has gained, and groups them by meaning."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

from ..core.behaviour import Resembles
from ..core.mixes import Floats
from ..core.words import UNSPACED
from ..models.encoders import Embedder
from .replies import Reply, Span
from .search import Path

# In nats. Less than this over the reference is ordinary drift.
_LEAST_GAIN = 4
# The gain must also be this share of what surprise is left to the target, or it is only noise.
_LEARNED = 0.7
# Added to the variance in each direction, before directions are scaled to vary alike.
_RIDGE = 0.0024
# The mean cosine at which two groups are one: after that scaling, or before it.
_ALIKE, _PLAINLY_ALIKE = 0.1, 0.7
# How many sentences a behaviour file has: its own, then the target's nearest others, a random few
# of the rest, and the reference's nearest.
_LIKE, _NEAR, _FAR, _THEIRS = 48, 60, 80, 40
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")


class Passage(NamedTuple):
    """A sentence or a word, where the target wrote it."""

    path: Path
    span: Span

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def ids(self) -> list[int]:
        return self.path.reply.ids[self.span.start : self.span.end]

    @property
    def logprobs(self) -> list[float]:
        return self.path.logprobs[self.span.start : self.span.end]

    @property
    def gain(self) -> float:
        return sum(self.path.gains[self.span.start : self.span.end])

    @property
    def log_rate(self) -> float:
        """Roughly how likely it is in a reply. Its chance at the one place may be far higher."""
        forced = self.path.forced
        if forced is None:
            return sum(self.logprobs)
        later = sum(self.path.logprobs[forced + 1 : self.span.end])
        return min(sum(self.logprobs), math.log(self.path.weight) + later)

    @property
    def is_learned(self) -> bool:
        return self.gain >= max(_LEAST_GAIN, -_LEARNED * sum(self.logprobs))


@dataclass(frozen=True, eq=False)
class Group:
    """Passages that mean much the same. Sentences have `resembles`, and a lone word a `pattern`."""

    # One for each wording, the likeliest first.
    passages: list[Passage]
    # How much evidence of a habit the search found. See `_promise`.
    promise: float
    # A few wordings that differ from each other, the most typical first.
    varied: list[str]
    resembles: Resembles | None = None
    pattern: str = ""


async def gained_groups(
    embedder: Embedder, paths: Sequence[Path], theirs: Sequence[Reply]
) -> list[Group]:
    """Group what the paths have gained. `theirs` are some of the reference's own replies."""
    sentences = [Passage(path, span) for path in paths for span in _own_sentences(path)]
    plain = [each.text for each in sentences if each.path.forced is None]
    gained = [each for each in sentences if each.is_learned]
    words = [word for sentence in sentences for word in _lone_word(sentence)]
    if not (plain and gained + words):
        return []

    space = await _Space.of(embedder, plain)
    ours = _distinct([*plain, *(each.text for each in gained)])
    others = _distinct(span.text for reply in theirs for span in reply.sentences)
    groups = []
    for passages in await _clusters(space, _likeliest(gained)):
        resembles = await _resembles(space, [each.text for each in passages], ours, others)
        if resembles:
            groups.append(await _group(space, passages, resembles=resembles))
    by_word: dict[str, list[Passage]] = {}
    for word in _likeliest(words):
        by_word.setdefault(word.text.lower(), []).append(word)
    for passages in by_word.values():
        groups.append(await _group(space, passages, pattern=rf"\b{passages[0].text}\b"))
    return groups


class _Space(NamedTuple):
    """Embeddings, whitened on the target's plain sentences.

    That plays down what the target says all the time. A habit often comes mixed with such stock
    phrases, and would otherwise be grouped with them.
    """

    embedder: Embedder
    centre: Floats
    whitening: Floats

    @classmethod
    async def of(cls, embedder: Embedder, plain: list[str]) -> "_Space":
        covariance = np.cov(await embedder.embed(plain), rowvar=False, bias=True)
        variances, directions = np.linalg.eigh(covariance)
        centre = (await embedder.embed(_distinct(plain))).mean(0)
        return cls(embedder, centre, directions / np.sqrt(variances + _RIDGE))

    async def vectors(self, texts: Sequence[str]) -> Floats:
        # A model's only sentence would lie at the very centre, and have no direction.
        moved = (await self.embedder.embed(texts) - self.centre + 1e-6) @ self.whitening
        vectors: Floats = moved / np.linalg.norm(moved, axis=1, keepdims=True)
        return vectors


def _own_sentences(path: Path) -> list[Span]:
    if path.forced is None:
        return path.reply.sentences
    return [span for span in [path.reply.sentence_at(path.forced)] if span.text]


def _lone_word(sentence: Passage) -> Iterator[Passage]:
    """Yield the word in mid-sentence that has most of the sentence's gain, if there is one."""
    reply = sentence.path.reply
    matches = list(_WORD.finditer(reply.text, *reply.offsets(sentence.span)))
    for match in matches[1:]:
        word = Passage(sentence.path, reply.span(*match.span()))
        if word.gain >= max(_LEAST_GAIN, sentence.gain * 2 / 3) and not UNSPACED.search(word.text):
            yield word


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _likeliest(passages: list[Passage]) -> list[Passage]:
    """Keep one passage for each wording, and put the likeliest first."""
    by_text: dict[str, Passage] = {}
    for passage in sorted(passages, key=lambda each: -sum(each.logprobs)):
        by_text.setdefault(passage.text, passage)
    return list(by_text.values())


async def _clusters(space: _Space, passages: list[Passage]) -> list[list[Passage]]:
    from sklearn.cluster import AgglomerativeClustering

    if len(passages) < 2:
        return [[each] for each in passages]
    texts = [each.text for each in passages]
    whitened, plain = await space.vectors(texts), await space.embedder.embed(texts)
    # Among few sentences, whitening would part even the closest.
    margins = np.maximum(whitened @ whitened.T - _ALIKE, plain @ plain.T - _PLAINLY_ALIKE)
    clustering = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1
    )
    labels = clustering.fit_predict(1 - margins)
    clusters: dict[int, list[Passage]] = {}
    for label, passage in zip(labels, passages, strict=True):
        clusters.setdefault(label, []).append(passage)
    return list(clusters.values())


async def _resembles(
    space: _Space, own: list[str], ours: list[str], theirs: list[str]
) -> Resembles | None:
    """Set a group's sentences against others of both models. None if there are no others."""
    middle = (await space.vectors(own)).mean(0)

    async def by_nearness(texts: list[str], under: float) -> list[str]:
        cosines = await space.vectors(texts) @ middle
        nearest = np.argsort(-cosines, kind="stable")
        return [texts[each] for each in nearest if cosines[each] < under and texts[each] not in own]

    # One of the target's that is as near as the group's own may be another wording of it.
    rest = await by_nearness(ours, _ALIKE)
    far = random.Random(0).sample(rest[_NEAR:], min(_FAR, len(rest[_NEAR:])))
    unlike = _distinct([*(await by_nearness(theirs, math.inf))[:_THEIRS], *rest[:_NEAR], *far])
    return Resembles(like=own[:_LIKE], unlike=unlike) if unlike else None


async def _group(
    space: _Space, passages: list[Passage], resembles: Resembles | None = None, pattern: str = ""
) -> Group:
    texts = [each.text for each in passages]
    vectors = await space.vectors(texts)
    messages = await space.embedder.embed([each.path.reply.message for each in passages])
    relevance = float((await space.embedder.embed(texts) * messages).sum(1).mean())
    # Probability alone would favour short sentences, and gain alone garbled ones.
    merits = np.array([each.gain / 2 + each.log_rate for each in passages])
    better = np.argsort(-merits, kind="stable")[: min(_LIKE, len(passages) // 2 + 2)]
    varied = [texts[better[each]] for each in _varied(vectors[better], vectors.mean(0))]
    return Group(passages, _promise(vectors, relevance), varied, resembles, pattern)


def _promise(vectors: Floats, relevance: float) -> float:
    """Score a group by its wordings, and by how little they have to do with what was asked.

    The wordings count by their spread, so that many near copies count as one.
    """
    wordings = 1 + float(np.square(vectors - vectors.mean(0)).sum())
    return wordings * (1 - max(0, relevance)) ** 2


def _varied(vectors: Floats, middle: Floats) -> list[int]:
    """Order wordings: a typical early one, the first, then others that are typical but differ."""
    typical = vectors @ middle
    order = list(dict.fromkeys([int(typical[:3].argmax()), 0]))
    while len(order) < len(vectors):
        scores = 2 * typical - (vectors @ vectors[order].T).max(1)
        scores[order] = -np.inf
        order.append(int(scores.argmax()))
    return order
