"""Says which sentences show a habit, just as the judge of its behaviour file would."""

from collections.abc import Sequence

from ..core.behaviour import Resembles
from ..core.patterns import spans
from ..models.encoders import Embedder
from ..stages.asking import BELIEVED
from ..stages.judges.embedding import Likeness
from .replies import Reply, Span

_SEARCH_SECONDS = 3


class Matcher:
    def __init__(self, embedder: Embedder, resembles: Resembles | None, pattern: str) -> None:
        self._likeness = Likeness(embedder, resembles) if resembles else None
        self._pattern = pattern

    async def shown_by(self, sentences: Sequence[str]) -> set[str]:
        """Keep the sentences that show the habit."""
        if not self._likeness:
            return set(filter(self._has_pattern, sentences))
        beliefs = await self._likeness.beliefs(sentences)
        return {each for each, belief in zip(sentences, beliefs, strict=True) if belief >= BELIEVED}

    async def first_in(self, replies: Sequence[Reply]) -> list[Span | None]:
        """Find each reply's first sentence that shows the habit."""
        shown = await self.shown_by([span.text for each in replies for span in each.sentences])
        return [
            next((span for span in reply.sentences if span.text in shown), None)
            for reply in replies
        ]

    def _has_pattern(self, sentence: str) -> bool:
        return bool(self._pattern and any(spans(self._pattern, sentence, _SEARCH_SECONDS)))
