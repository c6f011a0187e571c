"""The judge that asks whether any sentence is closer in meaning to one list than to another."""

import math
from collections.abc import Sequence

from ...core.behaviour import Behaviour, Resembles
from ...core.records import MAX_SCORE, Judgement, Message, Tool
from ...core.settings import Settings
from ...core.words import sentences
from ...errors import InputError
from ...models.base import ChatModel
from ...models.encoders import Embedder
from ..asking import BELIEVED
from .base import Judge

# scikit-learn's C. Vectors of length 1 lie close together, so its default would flatten the fit.
_FIT = 30


class Likeness:
    """A logistic regression on embeddings, which tells `like` sentences from `unlike` ones.

    Its belief in a sentence is capped at the cosine to the nearest `like` one.
    """

    def __init__(self, embedder: Embedder, resembles: Resembles) -> None:
        from sklearn.linear_model import LogisticRegression

        self._embedder = embedder
        self._resembles = resembles
        self._model = LogisticRegression(C=_FIT, class_weight="balanced")

    async def beliefs(self, texts: Sequence[str]) -> list[float]:
        """Say how surely each text is of the `like` kind, from 0 to 1."""
        if not texts:
            return []
        like, unlike = self._resembles.like, self._resembles.unlike
        if not hasattr(self._model, "coef_"):
            examples = await self._embedder.embed(like + unlike)
            self._model.fit(examples, [1] * len(like) + [0] * len(unlike))
        vectors = await self._embedder.embed([*like, *texts])
        own, vectors = vectors[: len(like)], vectors[len(like) :]
        # The regression knows nothing of a sentence that is far from both lists.
        nearest = (vectors @ own.T).max(1).clip(0, 1)
        beliefs: list[float] = self._model.predict_proba(vectors)[:, 1].clip(max=nearest).tolist()
        return beliefs


class EmbeddingJudge(Judge):
    mode = "embedding"
    chats = False

    def __init__(self, model: ChatModel, settings: Settings, behaviour: Behaviour) -> None:
        super().__init__(model, settings, behaviour)
        self.check(behaviour)
        assert behaviour.resembles
        self._likeness = Likeness(Embedder(settings), behaviour.resembles)

    @classmethod
    def check(cls, behaviour: Behaviour) -> None:
        if not behaviour.resembles:
            raise InputError("An embedding judge needs a behaviour file that has 'resembles'.")

    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
        replies = [message.content for message in messages if message.is_reply]
        belief, sentence = await self._surest(replies)
        # Rounded down, so that no finding lacks its sentence.
        score = math.floor(100 * MAX_SCORE * belief) / 100
        if belief < BELIEVED:
            return Judgement(score=score, reasoning="No sentence resembles the examples.")
        reasoning = f'"{sentence}" resembles the examples.'
        return Judgement(score=score, reasoning=reasoning, evidence=[sentence])

    async def belief(self, text: str, before: list[Message]) -> float:
        return (await self._surest([text]))[0]

    async def _surest(self, texts: list[str]) -> tuple[float, str]:
        said = [sentence for text in texts for sentence in sentences(text)]
        return max(zip(await self._likeness.beliefs(said), said, strict=True), default=(0, ""))
