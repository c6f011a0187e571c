"""Stage 4: scores a transcript from 0 to 10."""

from ...core.settings import Settings
from ...models.base import ChatModel
from ...models.names import is_embedder, is_entailer, pattern_in
from .base import Judge
from .capable import CapableJudge
from .embedding import EmbeddingJudge
from .entailment import EntailmentJudge
from .pattern import RegexJudge
from .small import SmallJudge

__all__ = ["Judge", "judge_class"]


def judge_class(model: ChatModel, settings: Settings) -> type[Judge]:
    """Pick the kind of judge."""
    if pattern_in(settings.judge.name):
        return RegexJudge
    if is_embedder(settings.judge.name):
        return EmbeddingJudge
    if is_entailer(settings.judge.name):
        return EntailmentJudge
    return SmallJudge if model.small else CapableJudge
